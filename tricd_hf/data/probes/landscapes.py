"""Backgrounds: dull, so that the shapes stand out, and irregular, so that a pan shows."""

from random import Random

from tricd_hf.data.probes.canvas import Canvas, Color
from tricd_hf.data.probes.scenes import Scene

DAY_SKY, NIGHT_SKY = (208, 226, 240), (14, 16, 34)
WHITE = (252, 252, 252)
HORIZON = 0.93
LEFT, RIGHT = -0.5, 1.5  # beyond all that a camera sees


def draw_landscape(canvas: Canvas, scene: Scene) -> None:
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
    for dx, rise, radius in (
        (-0.15, 0.5, 0.18),
        (0.15, 0.52, 0.19),
        (0, 0.62, 0.2),
        (0, 0.82, 0.16),
    ):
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


_GRASS: Color = (96, 116, 84)
_PLACES = {  # how to draw a landmark, the mean distance between two, and the ground's colour
    "a forest": (_tree, 0.14, _GRASS),
    "a city": (_tower, 0.14, (72, 72, 78)),
    "mountains": (_mountain, 0.33, (110, 100, 88)),
}
