"""Frames to a video file that browsers play."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from os import PathLike
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from tricd_hf.files import replacing

# One thread, because x264's output depends on their number.
X264_OPTIONS = {"crf": "18", "preset": "veryfast", "threads": "1"}


def write_video(path: str | PathLike[str], frames: Iterable[np.ndarray], fps: float) -> None:
    """Write uint8 RGB frames of one size as H.264 in MP4. The file appears whole or not at all.

    Browsers need even sides, so an odd one gains a copy of its last row or column.
    """
    frames = iter(frames)
    first = next(frames)
    height, width = first.shape[:2]
    padding = ((0, height % 2), (0, width % 2), (0, 0))
    with (
        replacing(Path(path).resolve()) as scratch,
        av.open(str(scratch), "w", format="mp4", options={"movflags": "+faststart"}) as container,
    ):
        stream = container.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), options=X264_OPTIONS
        )
        encoder = stream.codec_context
        encoder.width, encoder.height = width + width % 2, height + height % 2
        encoder.pix_fmt = "yuv420p"
        # Untagged, a player guesses the colour matrix from the frame's size.
        encoder.colorspace, encoder.color_range = Colorspace.ITU709, ColorRange.MPEG
        for frame in chain([first], frames):
            picture = av.VideoFrame.from_ndarray(np.pad(frame, padding, "edge"), "rgb24").reformat(
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
