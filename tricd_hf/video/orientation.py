"""How a stored picture becomes the one that a player shows: stretched, turned and mirrored."""

from dataclasses import dataclass

import av
import numpy as np


@dataclass(frozen=True)
class Orientation:
    displayed_size: tuple[int, int]
    transposed: bool
    mirror_x: bool
    mirror_y: bool

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_shape: float) -> "Orientation":
        width, height = max(1, round(frame.width * pixel_shape)), frame.height
        matrix = frame.side_data.get("DISPLAYMATRIX")
        # A stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32)[:5]
        if abs(b) > abs(a):
            return cls((height, width), True, c < 0, b < 0)
        return cls((width, height), False, a < 0, d < 0)

    @property
    def mirrored(self) -> bool:
        """Whether no rotation alone makes the picture upright."""
        return self.transposed ^ self.mirror_x ^ self.mirror_y

    def stored_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """The size to scale a stored picture to, so that it has `size` when upright."""
        return size[::-1] if self.transposed else size

    def upright(self, picture: np.ndarray) -> np.ndarray:
        if self.transposed:
            picture = picture.swapaxes(0, 1)
        return picture[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]
