"""The videos that are timed."""

from pathlib import Path

import av
import cv2
import numpy as np

from tricd_hf.bench.cases import CLIP_FPS, CLIP_SECONDS
from tricd_hf.video.writing import write_video


def panning_clip(folder: Path, height: int = 360, minutes: int = 0) -> Path:
    """Ten seconds of a pan over a texture, or that repeated for `minutes`. Each is drawn once."""
    path, width = folder / f"{height}p-{minutes}.mp4", height * 16 // 9
    if path.exists():
        return path
    if minutes:
        _repeat(panning_clip(folder, height), path, minutes * 60 // CLIP_SECONDS)
        return path
    count = CLIP_SECONDS * CLIP_FPS
    coarse = np.random.default_rng(0).integers(256, size=(height // 8, (width + count) // 8, 3))
    texture = cv2.resize(coarse.astype(np.uint8), (width + count, height))
    write_video(path, (texture[:, shift : shift + width] for shift in range(count)), CLIP_FPS)
    return path


def _repeat(source: Path, target: Path, repeats: int) -> None:
    """Copies packets, which is far quicker than encoding."""
    playlist = target.with_suffix(".ffconcat")
    playlist.write_text("ffconcat version 1.0\n" + f"file {source.name}\n" * repeats)
    clips = av.open(str(playlist), options={"auto_convert": "0"})
    with clips, av.open(str(target), "w") as output:
        stream = output.add_stream_from_template(clips.streams.video[0])
        for packet in clips.demux(video=0):
            if packet.dts is not None:  # The last one only marks the end.
                packet.stream = stream
                output.mux(packet)
