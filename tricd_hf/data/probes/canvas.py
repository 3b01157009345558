"""A frame to draw on. Points are in the scene's units: a still camera sees 0..1, y downwards."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

Color = tuple[int, int, int]

SIDE = 384
SUBPIXEL_BITS = 4


class Canvas:
    def __init__(self, background: Color, pan: float, zoom: float) -> None:
        self.pixels = np.empty((SIDE, SIDE, 3), np.uint8)
        cv2.rectangle(self.pixels, (0, 0), (SIDE, SIDE), background, cv2.FILLED)
        self._centre, self._zoom = np.array([0.5 + pan, 0.5]), zoom

    def polygon(self, corners: ArrayLike, color: Color, outline: Color | None = None) -> None:
        seen = ((np.asarray(corners) - self._centre) * self._zoom + 0.5) * SIDE
        points = [np.rint(seen * 2**SUBPIXEL_BITS).astype(np.int32)]
        cv2.fillPoly(self.pixels, points, color, cv2.LINE_AA, SUBPIXEL_BITS)
        if outline:
            cv2.polylines(self.pixels, points, True, outline, 3, cv2.LINE_AA, SUBPIXEL_BITS)

    def box(self, left: float, top: float, right: float, bottom: float, color: Color) -> None:
        self.polygon([(left, top), (right, top), (right, bottom), (left, bottom)], color)

    def disc(self, x: float, y: float, radius: float, color: Color) -> None:
        self.polygon(regular_polygon(24) * radius + (x, y), color)


def regular_polygon(corners: int) -> np.ndarray:
    """On the unit circle, with a corner at the top."""
    angles = np.arange(corners) * 2 * np.pi / corners
    return np.stack([np.sin(angles), -np.cos(angles)], axis=1)
