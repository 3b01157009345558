"""A scene's frames. Points are in the scene's units: a still camera sees 0..1, y downwards."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tricd_hf.data.probes.scenes import APPEAR, DISAPPEAR, Scene, Thing
from tricd_hf.video.writing import write_video

Color = tuple[int, int, int]


def regular_polygon(corners: int) -> np.ndarray:
    """On the unit circle, with a corner at the top."""
    angles = np.arange(corners) * 2 * np.pi / corners
    return np.stack([np.sin(angles), -np.cos(angles)], axis=1)


SIDE = 384
SUBPIXEL_BITS = 4
FPS = 8
FRAMES = 25  # so that 2, 3 and 4 even samples all fall on frames
PAINTS = {
    "red": (228, 26, 28), "green": (20, 184, 48), "blue": (24, 84, 240), "yellow": (255, 220, 0),
}  # fmt: skip
OUTLINES = {
    "circle": regular_polygon(64),
    "square": np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * 0.9,
    "triangle": np.array([(0, -1), (1.1, 0.9), (-1.1, 0.9)]),
}
RADIUS = 0.135
CENTRE = np.array([0.5, 0.45])
SIDE_BY_SIDE, STACKED = np.array([0.225, 0]), np.array([0, 0.2])  # from the centre to a shape
DAY_SKY, NIGHT_SKY = (208, 226, 240), (14, 16, 34)
WHITE = (252, 252, 252)
HORIZON = 0.93
LEFT, RIGHT = -0.5, 1.5  # beyond all that a camera sees

# Each goes from its first value to its second.
PAN = {"pan left": (0.11, -0.11), "pan right": (-0.11, 0.11)}
ZOOM = {"zoom in": (0.62, 1.05), "zoom out": (1.05, 0.62)}
SIZE = {"grow": (0.5, 1.35), "shrink": (1.35, 0.5)}
SHIFT_X = {"move left": (0.32, -0.32), "move right": (-0.32, 0.32)}
SHIFT_Y = {"move up": (0.3, -0.28), "move down": (-0.28, 0.3)}


class Canvas:
    """A frame to draw on, as the camera sees the scene at a time from 0 to 1."""

    def __init__(self, scene: Scene, time: float) -> None:
        self.pixels = np.empty((SIDE, SIDE, 3), np.uint8)
        sky = NIGHT_SKY if scene.night else DAY_SKY
        cv2.rectangle(self.pixels, (0, 0), (SIDE, SIDE), sky, cv2.FILLED)
        self._centre = np.array([0.5 + _at(time, PAN.get(scene.camera, (0, 0))), 0.5])
        self._zoom = _at(time, ZOOM.get(scene.camera, (1, 1)))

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


def write_clip(path: Path, scene: Scene) -> None:
    write_video(path, draw_frames(scene), FPS)


def draw_frames(scene: Scene) -> Iterator[np.ndarray]:
    for time in np.linspace(0, 1, FRAMES):
        canvas = Canvas(scene, time)
        _draw_landscape(canvas, scene)
        offset = STACKED if scene.stacked else SIDE_BY_SIDE
        for thing, home in zip(scene.things, (CENTRE - offset, CENTRE + offset), strict=True):
            _draw_thing(canvas, scene, thing, home, time)
        yield canvas.pixels


def _draw_thing(canvas: Canvas, scene: Scene, thing: Thing, home: np.ndarray, time: float) -> None:
    # The event and the action each have a half of the clip, so four frames show their order.
    happened = time > (0.22 if scene.event_first else 0.78)
    if thing.event == (DISAPPEAR if happened else APPEAR):
        return
    progress = 2 * time - scene.event_first if scene.changer else time
    shift = [_at(progress, axis.get(thing.action, (0, 0))) for axis in (SHIFT_X, SHIFT_Y)]
    radius = RADIUS * _at(progress, SIZE.get(thing.action, (1, 1)))
    canvas.polygon(
        OUTLINES[thing.shape] * radius + home + shift,
        PAINTS[thing.last_color if happened else thing.color],
        outline=WHITE if scene.night else (20, 20, 20),
    )


def _at(progress: float, ends: tuple[float, float]) -> float:
    return float(np.interp(progress, (0, 1), ends))


def _draw_landscape(canvas: Canvas, scene: Scene) -> None:
    """It is dull, so that the shapes stand out, and irregular, so that a pan shows."""
    rng = Random(scene.landscape_seed)
    x = rng.choice((0.2, 0.8))
    if scene.night:
        canvas.disc(x, 0.095, 0.07, (240, 238, 220))
        canvas.disc(x + 0.035, 0.08, 0.062, NIGHT_SKY)
    else:
        for dx, y, radius in ((-0.06, 0.1, 0.035), (0, 0.08, 0.055), (0.06, 0.1, 0.035)):
            canvas.disc(x + dx, y, radius, WHITE)
        canvas.box(x - 0.06, 0.1, x + 0.06, 0.135, WHITE)
    draw_landmark, spacing, ground = _PLACES[scene.place]
    x = LEFT
    while x < RIGHT:
        draw_landmark(canvas, x, rng.uniform(0.15, 0.3))
        x += spacing * rng.uniform(0.7, 1.4)
    canvas.box(LEFT, HORIZON, RIGHT, 2, ground)


def _tree(canvas: Canvas, x: float, height: float) -> None:
    canvas.box(x - 0.011, HORIZON - height * 0.6, x + 0.011, HORIZON, (104, 78, 56))
    crown = ((-0.15, 0.5, 0.18), (0.15, 0.52, 0.19), (0, 0.62, 0.2), (0, 0.82, 0.16))
    for dx, rise, radius in crown:
        canvas.disc(x + dx * height, HORIZON - rise * height, radius * height, (70, 104, 74))


def _tower(canvas: Canvas, x: float, height: float) -> None:
    top = HORIZON - height
    canvas.box(x - 0.045, top, x + 0.045, HORIZON, (112, 114, 124))
    for floor in range(int(height / 0.042)):
        y = top + 0.012 + floor * 0.04
        for dx in (-0.026, 0, 0.026):
            canvas.box(x + dx - 0.005, y, x + dx + 0.005, y + 0.02, (226, 226, 214))


def _mountain(canvas: Canvas, x: float, height: float) -> None:
    def outline(*points: tuple[float, float]) -> list[tuple[float, float]]:
        return [(x + across * height, HORIZON - up * height) for across, up in points]

    peak = ((-0.33, 0.68), (-0.2, 0.86), (-0.13, 0.82), (0, 1), (0.2, 0.76), (0.3, 0.7))
    slopes = ((0.42, 0.48), (0.56, 0.52), (1.2, 0), (-1.1, 0), (-0.62, 0.42), (-0.5, 0.44))
    canvas.polygon(outline(*peak, *slopes), (124, 116, 112))
    canvas.polygon(outline(*peak, (0.14, 0.58), (0.02, 0.68), (-0.14, 0.56)), WHITE)


_PLACES = {  # how to draw a landmark, the mean distance between two, and the ground's colour
    "a forest": (_tree, 0.14, (96, 116, 84)),
    "a city": (_tower, 0.14, (72, 72, 78)),
    "mountains": (_mountain, 0.33, (110, 100, 88)),
}
