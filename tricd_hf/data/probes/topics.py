"""What is asked of a scene, in which words, and what makes it true.

Each topic is a function that says whether a claim holds in a scene. None means that it cannot
fairly be asked of that scene. The parameters after `scene` are the slots of the topic's wordings.
Each `_asked` adds one form of question, whose last wording is kept for the test split.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from tricd_hf.data.probes import scenes
from tricd_hf.data.probes.scenes import APPEAR, DISAPPEAR, MOVES, RECOLOR, RESIZES, STILL, Scene

SIDES = ("to the left of", "to the right of", "above", "below")
SPANS = {"only at first": DISAPPEAR, "only later": APPEAR, "the whole time": None}
START, END = MOMENTS = ("at the start", "at the end")
MOVINGS = {move.replace("move", "moves"): move for move in MOVES}
HAPPENINGS = {"suddenly appears": APPEAR, "disappears": DISAPPEAR, "changes color": RECOLOR}
# What a shape can do, and the camera move that has the same effect on it in the picture.
LOOKALIKES = {
    "move left": "pan right", "move right": "pan left", "grow": "zoom in", "shrink": "zoom out",
}  # fmt: skip
CAUSES = {
    "the camera pans left": "pan left", "the camera pans right": "pan right",
    "the camera zooms in": "zoom in", "the camera zooms out": "zoom out",
    "one shape moves left": "move left", "one shape moves right": "move right",
    "one shape grows": "grow", "one shape shrinks": "shrink",
}  # fmt: skip
SLOTS: dict[str, tuple[str, ...]] = {
    "shape": scenes.SHAPES,
    "other": scenes.SHAPES,
    "color": scenes.COLORS,
    "place": scenes.PLACES,
    "light": ("daytime", "night"),
    "side": SIDES,
    "action": (*MOVES, *RESIZES, STILL),
    "move": MOVES,
    "moving": tuple(MOVINGS),
    "event": scenes.EVENTS,
    "happening": tuple(HAPPENINGS),
    "span": tuple(SPANS),
    "moment": MOMENTS,
    "order": ("before", "after"),
    "camera": (*scenes.PANS, *scenes.ZOOMS, STILL),
    "deed": tuple(LOOKALIKES),
    "cause": tuple(CAUSES),
}


@dataclass(frozen=True, eq=False)
class Topic:
    holds: Callable[..., bool | None]
    types: tuple[str, ...]
    """One makes the question simple, more make it compositional."""
    weight: int
    """How often it is asked, against the others of its task."""
    wordings: tuple[str, ...] = ()
    option: str = ""
    """Empty for a yes/no question. The slots in it differ from option to option."""

    @cached_property
    def task(self) -> str:
        return ("c_" if len(self.types) > 1 else "s_") + ("mcqa" if self.option else "ynqa")

    @cached_property
    def slots(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.holds).parameters)[1:]


TOPICS: list[Topic] = []
"""In the order below. Another order would give other questions."""


def _about(*types: str, weight: int = 1) -> Callable[[Callable], Topic]:
    return lambda holds: Topic(holds, types, weight)


def _asked(*wordings: str, option: str = "") -> Callable[[Topic], Topic]:
    def register(topic: Topic) -> Topic:
        TOPICS.append(replace(topic, wordings=wordings, option=option))
        return topic

    return register


@_asked(
    "Is there a {shape} in the video?",
    "Does the video show a {shape}?",
    "Can a {shape} be seen at some point?",
)
@_asked("Which shape is in the video?", "What can be seen at some point?", option="a {shape}")
@_about("object")
def has_shape(scene: Scene, shape: str) -> bool:
    return scene.the(shape) is not None


@_asked("Which shape is not in the video?", "Which shape is never shown?", option="a {shape}")
@_about("object")
def lacks_shape(scene: Scene, shape: str) -> bool:
    return not has_shape.holds(scene, shape)


@_asked("Does the background show {place}?", "Can you see {place} behind the shapes?")
@_asked("What is in the background?", "What scenery is shown?", option="{place}")
@_about("scene")
def is_place(scene: Scene, place: str) -> bool:
    return scene.place == place


@_asked("Is it {light}?", "Does the sky suggest {light}?")
@_about("scene")
def is_light(scene: Scene, light: str) -> bool:
    return scene.night == (light == "night")


@_asked(
    "Is the {shape} {color}?",
    "Is the color of the {shape} {color}?",
    "Is the {shape} painted {color}?",
)
@_asked("What color is the {shape}?", "Which color fills the {shape}?", option="{color}")
@_about("attribute", weight=2)
def has_color(scene: Scene, shape: str, color: str) -> bool | None:
    thing = scene.the(shape)
    return thing.color == color if thing and thing.event != RECOLOR else None


@_asked(
    "Is the {shape} {side} the {other}?",
    "Is the {shape} located {side} the {other}?",
    "Do you see the {shape} {side} the {other}?",
)
@_about("relation", weight=5)
def stands(scene: Scene, shape: str, side: str, other: str) -> bool | None:
    """Asked along the line between the shapes only, so that the false side is the opposite one."""
    thing = _on_side(scene, side)
    if thing is None or {shape, other} != {each.shape for each in scene.things}:
        return None
    return thing.shape == shape


@_asked(
    "Where is the {shape}?", "What is the position of the {shape}?", option="{side} the {other}"
)
@_about("relation", weight=2)
def stands_anywhere(scene: Scene, shape: str, side: str, other: str) -> bool | None:
    """Also across that line, if the shapes stay level with each other."""
    along = [stands.holds(scene, shape, each, other) for each in SIDES]
    verdict = along[SIDES.index(side)]
    return bool(verdict) if any(along) and not scene.mover else verdict


@_asked(
    "Which shape is {side} the other?", "Name the shape {side} the other one.", option="the {shape}"
)
@_about("relation", weight=2)
def shape_on_side(scene: Scene, shape: str, side: str) -> bool | None:
    thing = _on_side(scene, side)
    return thing.shape == shape if thing else None


@_asked("Does the {shape} {action}?", "Do you see the {shape} {action}?")
@_asked("What does the {shape} do?", "What do you see the {shape} do?", option="{action}")
@_about("action")
def acts(scene: Scene, shape: str, action: str) -> bool | None:
    """Not under a moving camera, where the picture and the world would give different answers."""
    thing = scene.the(shape)
    if not (thing and thing.always_there and scene.actor):
        return None
    # A shape that grows or shrinks does keep its place.
    return None if action == STILL and thing.action in RESIZES else thing.action == action


@_asked("Does a shape {move}?", "Does one of the shapes {move}?", "Can a shape be seen to {move}?")
@_asked("What does the moving shape do?", "Which way does one shape go?", option="{move}")
@_about("action")
def moves(scene: Scene, move: str) -> bool | None:
    return scene.mover.action == move if scene.mover else None


@_asked("Does the {shape} {event}?", "At some point, does the {shape} {event}?")
@_asked("What does the {shape} do?", "What do you see the {shape} do?", option="{event}")
@_about("event")
def undergoes(scene: Scene, shape: str, event: str) -> bool | None:
    thing = scene.the(shape)
    return thing.event == event if thing else None


@_asked("Is the {shape} visible {span}?", "Is the {shape} on screen {span}?")
@_asked("When is the {shape} visible?", "When is the {shape} on screen?", option="{span}")
@_about("temporal")
def is_visible(scene: Scene, shape: str, span: str) -> bool | None:
    thing = scene.the(shape)
    return SPANS[span] == (None if thing.always_there else thing.event) if thing else None


@_asked("Does the camera {camera}?", "While filming, does the camera {camera}?")
@_asked("What does the camera do?", "How does the camera behave?", option="{camera}")
@_about("camera", weight=2)
def camera_does(scene: Scene, camera: str) -> bool:
    return scene.camera == camera


@_asked(
    "Is there a {color} {shape}?",
    "Does the video show a {color} {shape}?",
    "Can a {color} {shape} be seen at some point?",
)
@_asked(
    "Which shape is in the video?", "What can be seen at some point?", option="a {color} {shape}"
)
@_about("object", "attribute")
def has_colored_shape(scene: Scene, color: str, shape: str) -> bool:
    thing = scene.the(shape)
    return thing is not None and color in (thing.color, thing.last_color)


@_asked("Does the video show a {shape} and {place}?", "Are both a {shape} and {place} seen?")
@_asked("What does the video show?", "What is pictured?", option="a {shape} and {place}")
@_about("object", "scene")
def has_shape_in_place(scene: Scene, shape: str, place: str) -> bool | None:
    return _both(has_shape.holds(scene, shape), is_place.holds(scene, place))


@_asked(
    "Is the {color} {shape} {side} the other shape?",
    "Is there a {color} {shape} {side} another shape?",
    "Do you see a {color} {shape} {side} the remaining shape?",
)
@_about("relation", "attribute", weight=3)
def colored_shape_on_side(scene: Scene, color: str, shape: str, side: str) -> bool | None:
    """Asked only where there is such a shape, so that its side decides."""
    return shape_on_side.holds(scene, shape, side) if has_color.holds(scene, shape, color) else None


@_asked(
    "What color is the shape {side} the other?",
    "Which color fills the shape {side} the other one?",
    option="{color}",
)
@_about("relation", "attribute", weight=3)
def color_on_side(scene: Scene, color: str, side: str) -> bool | None:
    thing = _on_side(scene, side)
    return thing.color == color if thing and thing.event != RECOLOR else None


@_asked("Is it true that a {color} shape {moving}?", "Is there a {color} shape that {moving}?")
@_asked("What happens?", "Which motion takes place?", option="a {color} shape {moving}")
@_about("action", "attribute")
def colored_shape_moves(scene: Scene, color: str, moving: str) -> bool | None:
    thing = scene.mover
    return thing.color == color and thing.action == MOVINGS[moving] if thing else None


@_asked(
    "Does the camera {camera} while it shows {place}?",
    "With {place} in view, does the camera {camera}?",
)
@_about("camera", "scene")
def camera_does_in_place(scene: Scene, camera: str, place: str) -> bool | None:
    return _both(camera_does.holds(scene, camera), is_place.holds(scene, place))


@_asked(
    "Does a shape {deed} while the camera stays still?",
    "Is the camera fixed, and does a shape {deed}?",
)
@_about("camera", "action")
def acts_before_still_camera(scene: Scene, deed: str) -> bool | None:
    """False only where the camera gives the same impression."""
    if scene.camera == LOOKALIKES[deed]:
        return False
    return True if scene.actor and scene.actor.action == deed else None


@_asked("What really happens?", "Which motion is real?", option="{cause}")
@_about("camera", "action")
def is_cause(scene: Scene, cause: str) -> bool:
    return CAUSES[cause] == (scene.actor.action if scene.actor else scene.camera)


@_asked(
    "Is the color-changing shape {color} {moment}?",
    "One shape changes color. Is it {color} {moment}?",
)
@_asked(
    "One shape changes color. What color is it {moment}?",
    "Which color does the recolored shape have {moment}?",
    option="{color}",
)
@_about("temporal", "attribute")
def changes_with_color(scene: Scene, color: str, moment: str) -> bool | None:
    thing = scene.changer
    if thing is None or thing.event != RECOLOR:
        return None
    return color == (thing.color if moment == START else thing.last_color)


@_asked("What happens?", "Which event takes place?", option="a {shape} {happening}")
@_about("event", "object")
def event_befalls(scene: Scene, shape: str, happening: str) -> bool | None:
    thing = scene.changer
    return thing.shape == shape and thing.event == HAPPENINGS[happening] if thing else None


@_asked(
    "Does one shape move {order} the other {happening}?",
    "Does the movement come {order} a shape {happening}?",
)
@_about("temporal", "event", "action")
def moves_in_order(scene: Scene, order: str, happening: str) -> bool | None:
    if not (scene.mover and scene.changer and scene.changer.event == HAPPENINGS[happening]):
        return None
    return scene.event_first == (order == "after")


def _on_side(scene: Scene, side: str) -> scenes.Thing | None:
    """The thing that is on this side of the other for the whole clip."""
    stacked, position = divmod(SIDES.index(side), 2)
    if stacked != scene.stacked or not all(thing.always_there for thing in scene.things):
        return None
    return scene.things[position]


def _both(first: bool | None, second: bool | None) -> bool | None:
    """Asked only if at least half is true, so that both halves have to be checked."""
    return first and second if first or second else None
