"""From a decoded frame to the upright sRGB picture that a player shows."""

import threading
from functools import lru_cache
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, VideoReformatter

UNTAGGED = 2  # FFmpeg's AVCOL_SPC_UNSPECIFIED
_HDR_LOCK = threading.Lock()


def is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)  # PQ and HLG


def is_untagged_hd(frame: av.VideoFrame) -> bool:
    """Whether players take the colour matrix to be BT.709, where FFmpeg would take BT.601."""
    short, long = sorted((frame.width, frame.height))
    is_yuv = not frame.format.is_rgb and len(frame.format.components) >= 3
    is_hd = short >= 720 or (long >= 1280 and short >= 480)  # Films are cropped, as to 1280x536.
    return frame.colorspace == UNTAGGED and is_yuv and is_hd


def converted(
    frame: av.VideoFrame, size: tuple[int, int], layout: str, reformatter: VideoReformatter
) -> np.ndarray:
    """The frame scaled and in sRGB, both through FFmpeg. `reformatter` serves a whole video."""
    options: dict[str, Any] = {"interpolation": "BICUBIC", "threads": 1}
    if is_untagged_hd(frame):
        options["src_colorspace"] = Colorspace.ITU709
    if not is_hdr(frame):
        return reformatter.reformat(frame, *size, layout, **options).to_ndarray()
    options["dst_color_trc"] = ColorTrc.IEC61966_2_1  # sRGB
    options["dst_color_primaries"] = ColorPrimaries.BT709
    with _HDR_LOCK:
        reformatter = _hdr_reformatter(frame.color_trc, frame.width, frame.height, size, layout)
        return reformatter.reformat(frame, *size, layout, **options).to_ndarray()


@lru_cache(maxsize=4)
def _hdr_reformatter(*_kind: object) -> VideoReformatter:
    """One for each kind of HDR video, since FFmpeg takes seconds to build its colour table."""
    return VideoReformatter()


class Orientation:
    """How the frames of a video are stretched, turned and mirrored, as its first frame says."""

    def __init__(self, frame: av.VideoFrame, pixel_shape: float) -> None:
        matrix = frame.side_data.get("DISPLAYMATRIX")
        # A stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32)[:5]
        self._transposed = abs(b) > abs(a)
        self._flip_x, self._flip_y = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        # If it is mirrored, no rotation alone makes the picture upright.
        self.is_mirrored = self._transposed ^ self._flip_x ^ self._flip_y
        self.displayed_size = self.turned((max(1, round(frame.width * pixel_shape)), frame.height))

    def turned(self, size: tuple[int, int]) -> tuple[int, int]:
        """The upright size of a stored picture, or the stored size of an upright one."""
        return size[::-1] if self._transposed else size

    def upright(self, picture: np.ndarray) -> np.ndarray:
        if self._transposed:
            picture = picture.swapaxes(0, 1)
        return picture[:: -1 if self._flip_y else 1, :: -1 if self._flip_x else 1]
