"""What spatial and motion saliency share: small frames in, maps from 0 to 1 out."""

import cv2
import numpy as np

from tricd_hf.errors import TriCDError

MAX_SIDE = 224


def shrink(frames: np.ndarray, multiple: int = 1) -> np.ndarray:
    """The whole frames, with sides of at most `MAX_SIDE` that are multiples of `multiple`."""
    if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
        raise TriCDError(
            f"frames must be uint8 [T, H, W, 3], not {frames.dtype} {list(frames.shape)}."
        )
    height, width = frames.shape[1:3]
    scale = min(1, MAX_SIDE / max(height, width))
    size = [
        multiple * min(max(1, round(side * scale / multiple)), MAX_SIDE // multiple)
        for side in (width, height)
    ]
    return np.stack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames])


def unit_range(maps: np.ndarray) -> np.ndarray:
    """Scale each of [T, h, w] to 0..1. A map that is flat but for rounding becomes zeros."""
    low, high = maps.min((1, 2), keepdims=True), maps.max((1, 2), keepdims=True)
    has_range = high - low > 1e-5 * high
    return np.divide(maps - low, high - low, out=np.zeros_like(maps), where=has_range)
