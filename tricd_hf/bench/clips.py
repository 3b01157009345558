"""The videos that are timed."""

from pathlib import Path

import av
import cv2
import numpy as np

from tricd_hf.bench.cases import CLIP_FPS, CLIP_FRAMES, CLIP_SECONDS
from tricd_hf.video.writing import write_video


def panning_clip(path: Path, height: int, width: int, repeats: int = 1) -> Path:
    """Ten seconds of a pan over a texture, `repeats` times over."""
    count = CLIP_FRAMES
    coarse = np.random.default_rng(0).integers(256, size=(height // 8, (width + count) // 8, 3))
    texture = cv2.resize(coarse.astype(np.uint8), (width + count, height))
    once = path.with_stem(f"{path.stem}-once") if repeats > 1 else path
    write_video(once, (texture[:, shift : shift + width] for shift in range(count)), CLIP_FPS)
    if repeats > 1:
        _repeat(once, path, repeats)
    return path


def _repeat(source: Path, target: Path, repeats: int) -> None:
    """Copies packets, which is far quicker than encoding."""
    with av.open(str(target), "w") as output:
        stream = None
        for repeat in range(repeats):
            with av.open(str(source)) as clip:
                stream = stream or output.add_stream_from_template(clip.streams.video[0])
                for packet in clip.demux(video=0):
                    if packet.dts is None or packet.pts is None or packet.time_base is None:
                        continue
                    shift = round(repeat * CLIP_SECONDS / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    output.mux(packet)
