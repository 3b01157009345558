"""What happens in a clip: two shapes before a landscape, one motion and at most one event."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from random import Random
from typing import TypeVar

T = TypeVar("T")

SHAPES = ("circle", "square", "triangle")
COLORS = ("red", "green", "blue", "yellow")
PLACES = ("a forest", "a city", "mountains")
SIDEWAYS, UPRIGHT = ("move left", "move right"), ("move up", "move down")
MOVES = SIDEWAYS + UPRIGHT
RESIZES = ("grow", "shrink")
PANS, ZOOMS = ("pan left", "pan right"), ("zoom in", "zoom out")
APPEAR, DISAPPEAR, RECOLOR = EVENTS = ("suddenly appear", "disappear", "change color")
STILL = "stay still"


@dataclass(frozen=True)
class Thing:
    shape: str
    color: str
    last_color: str
    action: str = STILL
    event: str | None = None

    @property
    def always_there(self) -> bool:
        return self.event not in (APPEAR, DISAPPEAR)


@dataclass(frozen=True)
class Scene:
    things: tuple[Thing, ...]
    """Two: the left one first, or the upper one if `stacked`."""
    stacked: bool = False
    camera: str = STILL
    place: str = PLACES[0]
    night: bool = False
    event_first: bool = False
    """Whether the event comes in the first half and the action in the second, or the reverse."""
    landscape_seed: int = 0

    def the(self, shape: str) -> Thing | None:
        return next((thing for thing in self.things if thing.shape == shape), None)

    @property
    def actor(self) -> Thing | None:
        return next((thing for thing in self.things if thing.action != STILL), None)

    @property
    def mover(self) -> Thing | None:
        return next((thing for thing in self.things if thing.action in MOVES), None)

    @property
    def changer(self) -> Thing | None:
        """The thing that the event happens to."""
        return next((thing for thing in self.things if thing.event), None)


def make_scenes(rng: Random) -> Iterator[Scene]:
    """Endless scenes. Every property is dealt from a deck, so that even a few scenes are varied."""
    motions = deal(rng, 2 * (MOVES + PANS) + RESIZES + ZOOMS)
    events = deal(rng, (*EVENTS, RECOLOR, None, None, None))
    shape_pairs = [deal(rng, list(permutations(SHAPES, 2))) for _ in ("side by side", "stacked")]
    palettes = deal(rng, list(permutations(COLORS, 3)))
    places = deal(rng, PLACES)
    layouts, nights, orders = (deal(rng, (False, True)) for _ in range(3))
    for motion in motions:
        # A shape moves across the line to the other, so that it stays on its side of it.
        stacked = motion in SIDEWAYS if motion in MOVES else next(layouts)
        camera, action = (motion, STILL) if motion in PANS + ZOOMS else (STILL, motion)
        event = next(events)
        color, other_color, new_color = next(palettes)
        shapes, step = next(shape_pairs[stacked]), rng.choice((1, -1))
        shape, other_shape = shapes[::step]
        last_color = new_color if event == RECOLOR else other_color
        things = (
            Thing(shape, color, color, action=action),
            Thing(other_shape, other_color, last_color, event=event),
        )
        yield Scene(
            things=things[::step],
            stacked=stacked,
            camera=camera,
            place=next(places),
            night=next(nights),
            event_first=next(orders) if event and action in MOVES else rng.random() < 0.5,
            landscape_seed=rng.getrandbits(32),
        )


def deal(rng: Random, deck: Sequence[T]) -> Iterator[T]:
    """The whole deck in a random order, again and again."""
    while True:
        yield from rng.sample(deck, len(deck))
