"""A scene's frames."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tricd_hf.data.probes.canvas import Canvas, regular_polygon
from tricd_hf.data.probes.landscapes import DAY_SKY, NIGHT_SKY, WHITE, draw_landscape
from tricd_hf.data.probes.scenes import APPEAR, DISAPPEAR, Scene, Thing
from tricd_hf.video.writing import write_video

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

# Each goes from its first value to its second.
PAN = {"pan left": (0.11, -0.11), "pan right": (-0.11, 0.11)}
ZOOM = {"zoom in": (0.62, 1.05), "zoom out": (1.05, 0.62)}
SIZE = {"grow": (0.5, 1.35), "shrink": (1.35, 0.5)}
SHIFT_X = {"move left": (0.32, -0.32), "move right": (-0.32, 0.32)}
SHIFT_Y = {"move up": (0.3, -0.28), "move down": (-0.28, 0.3)}


def write_clip(path: Path, scene: Scene) -> None:
    write_video(path, draw_frames(scene), FPS)


def draw_frames(scene: Scene) -> Iterator[np.ndarray]:
    for time in np.linspace(0, 1, FRAMES):
        canvas = Canvas(
            NIGHT_SKY if scene.night else DAY_SKY,
            pan=_at(time, PAN.get(scene.camera, (0, 0))),
            zoom=_at(time, ZOOM.get(scene.camera, (1, 1))),
        )
        draw_landscape(canvas, scene)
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
