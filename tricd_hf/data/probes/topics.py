"""What is asked of a scene, in which words, and what makes it true.

Each topic is a function that says whether a claim holds in a scene. None means that it cannot
fairly be asked of that scene. The parameters after `scene` are the slots of the topic's wordings.
The last wording of each kind is kept for the test split.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
    yes_no: tuple[str, ...] = ()
    choice: tuple[str, ...] = ()
    option: str = ""
    """The slots in it differ from option to option."""
    weight: int = 1
    """How often it is asked, against the others of its task."""

    @cached_property
    def slots(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.holds).parameters)[1:]

    @cached_property
    def option_slots(self) -> tuple[str, ...]:
        return tuple(slot for slot in self.slots if f"{{{slot}}}" in self.option)


TOPICS: list[Topic] = []
"""In the order below. Another order would give other questions."""


def _topic(*types: str, **wordings: Any) -> Callable[[Callable], Callable]:
    def register(holds: Callable) -> Callable:
        TOPICS.append(Topic(holds, types, **wordings))
        return holds

    return register


@_topic(
    "object",
    yes_no=(
        "Is there a {shape} in the video?",
        "Does the video show a {shape}?",
        "Can a {shape} be seen at some point?",
    ),
    choice=("Which shape is in the video?", "What can be seen at some point?"),
    option="a {shape}",
)
def has_shape(scene: Scene, shape: str) -> bool:
    return scene.the(shape) is not None


@_topic(
    "object",
    choice=("Which shape is not in the video?", "Which shape is never shown?"),
    option="a {shape}",
)
def lacks_shape(scene: Scene, shape: str) -> bool:
    return not has_shape(scene, shape)


@_topic(
    "scene",
    yes_no=("Does the background show {place}?", "Can you see {place} behind the shapes?"),
    choice=("What is in the background?", "What scenery is shown?"),
    option="{place}",
)
def is_place(scene: Scene, place: str) -> bool:
    return scene.place == place


@_topic("scene", yes_no=("Is it {light}?", "Does the sky suggest {light}?"))
def is_light(scene: Scene, light: str) -> bool:
    return scene.night == (light == "night")


@_topic(
    "attribute",
    yes_no=(
        "Is the {shape} {color}?",
        "Is the color of the {shape} {color}?",
        "Is the {shape} painted {color}?",
    ),
    choice=("What color is the {shape}?", "Which color fills the {shape}?"),
    option="{color}",
    weight=2,
)
def has_color(scene: Scene, shape: str, color: str) -> bool | None:
    thing = scene.the(shape)
    return thing.color == color if thing and thing.event != RECOLOR else None


@_topic(
    "relation",
    yes_no=(
        "Is the {shape} {side} the {other}?",
        "Is the {shape} located {side} the {other}?",
        "Do you see the {shape} {side} the {other}?",
    ),
    weight=5,
)
def stands(scene: Scene, shape: str, side: str, other: str) -> bool | None:
    """Asked along the line between the shapes only, so that the false side is the opposite one."""
    thing = _on_side(scene, side)
    if thing is None or {shape, other} != {each.shape for each in scene.things}:
        return None
    return thing.shape == shape


@_topic(
    "relation",
    choice=("Where is the {shape}?", "What is the position of the {shape}?"),
    option="{side} the {other}",
    weight=2,
)
def stands_anywhere(scene: Scene, shape: str, side: str, other: str) -> bool | None:
    """Also across that line, if the shapes stay level with each other."""
    along = [stands(scene, shape, each, other) for each in SIDES]
    level = not (scene.actor and scene.actor.action in MOVES)
    return bool(along[SIDES.index(side)]) if level and any(along) else along[SIDES.index(side)]


@_topic(
    "relation",
    choice=("Which shape is {side} the other?", "Name the shape {side} the other one."),
    option="the {shape}",
    weight=2,
)
def shape_on_side(scene: Scene, shape: str, side: str) -> bool | None:
    thing = _on_side(scene, side)
    return thing.shape == shape if thing else None


@_topic(
    "action",
    yes_no=("Does the {shape} {action}?", "Do you see the {shape} {action}?"),
    choice=("What does the {shape} do?", "What do you see the {shape} do?"),
    option="{action}",
)
def acts(scene: Scene, shape: str, action: str) -> bool | None:
    """Not under a moving camera, where the picture and the world would give different answers."""
    thing = scene.the(shape)
    if not (thing and thing.always_there and scene.actor):
        return None
    # A shape that grows or shrinks does keep its place.
    return None if action == STILL and thing.action in RESIZES else thing.action == action


@_topic(
    "action",
    yes_no=(
        "Does a shape {move}?",
        "Does one of the shapes {move}?",
        "Can a shape be seen to {move}?",
    ),
    choice=("What does the moving shape do?", "Which way does one shape go?"),
    option="{move}",
)
def moves(scene: Scene, move: str) -> bool | None:
    return scene.actor.action == move if scene.actor and scene.actor.action in MOVES else None


@_topic(
    "event",
    yes_no=("Does the {shape} {event}?", "At some point, does the {shape} {event}?"),
    choice=("What does the {shape} do?", "What do you see the {shape} do?"),
    option="{event}",
)
def undergoes(scene: Scene, shape: str, event: str) -> bool | None:
    thing = scene.the(shape)
    return thing.event == event if thing else None


@_topic(
    "temporal",
    yes_no=("Is the {shape} visible {span}?", "Is the {shape} on screen {span}?"),
    choice=("When is the {shape} visible?", "When is the {shape} on screen?"),
    option="{span}",
)
def is_visible(scene: Scene, shape: str, span: str) -> bool | None:
    thing = scene.the(shape)
    return SPANS[span] == (None if thing.always_there else thing.event) if thing else None


@_topic(
    "camera",
    yes_no=("Does the camera {camera}?", "While filming, does the camera {camera}?"),
    choice=("What does the camera do?", "How does the camera behave?"),
    option="{camera}",
    weight=2,
)
def camera_does(scene: Scene, camera: str) -> bool:
    return scene.camera == camera


@_topic(
    "object",
    "attribute",
    yes_no=(
        "Is there a {color} {shape}?",
        "Does the video show a {color} {shape}?",
        "Can a {color} {shape} be seen at some point?",
    ),
    choice=("Which shape is in the video?", "What can be seen at some point?"),
    option="a {color} {shape}",
)
def has_colored_shape(scene: Scene, color: str, shape: str) -> bool:
    thing = scene.the(shape)
    return thing is not None and color in (thing.color, thing.last_color)


@_topic(
    "object",
    "scene",
    yes_no=(
        "Does the video show a {shape} and {place}?",
        "Are both a {shape} and {place} seen?",
    ),
    choice=("What does the video show?", "What is pictured?"),
    option="a {shape} and {place}",
)
def has_shape_in_place(scene: Scene, shape: str, place: str) -> bool | None:
    return _both(has_shape(scene, shape), is_place(scene, place))


@_topic(
    "relation",
    "attribute",
    yes_no=(
        "Is the {color} {shape} {side} the other shape?",
        "Is there a {color} {shape} {side} another shape?",
        "Do you see a {color} {shape} {side} the remaining shape?",
    ),
    weight=3,
)
def colored_shape_on_side(scene: Scene, color: str, shape: str, side: str) -> bool | None:
    """Asked only where there is such a shape, so that its side decides."""
    return shape_on_side(scene, shape, side) if has_color(scene, shape, color) else None


@_topic(
    "relation",
    "attribute",
    choice=(
        "What color is the shape {side} the other?",
        "Which color fills the shape {side} the other one?",
    ),
    option="{color}",
    weight=3,
)
def color_on_side(scene: Scene, color: str, side: str) -> bool | None:
    thing = _on_side(scene, side)
    return thing.color == color if thing and thing.event != RECOLOR else None


@_topic(
    "action",
    "attribute",
    yes_no=(
        "Is it true that a {color} shape {moving}?",
        "Is there a {color} shape that {moving}?",
    ),
    choice=("What happens?", "Which motion takes place?"),
    option="a {color} shape {moving}",
)
def colored_shape_moves(scene: Scene, color: str, moving: str) -> bool | None:
    if scene.actor is None or scene.actor.action not in MOVES:
        return None
    return scene.actor.color == color and scene.actor.action == MOVINGS[moving]


@_topic(
    "camera",
    "scene",
    yes_no=(
        "Does the camera {camera} while it shows {place}?",
        "With {place} in view, does the camera {camera}?",
    ),
)
def camera_does_in_place(scene: Scene, camera: str, place: str) -> bool | None:
    return _both(camera_does(scene, camera), is_place(scene, place))


@_topic(
    "camera",
    "action",
    yes_no=(
        "Does a shape {deed} while the camera stays still?",
        "Is the camera fixed, and does a shape {deed}?",
    ),
)
def acts_before_still_camera(scene: Scene, deed: str) -> bool | None:
    """False only where the camera gives the same impression."""
    if scene.camera == LOOKALIKES[deed]:
        return False
    return True if scene.actor and scene.actor.action == deed else None


@_topic(
    "camera", "action", choice=("What really happens?", "Which motion is real?"), option="{cause}"
)
def is_cause(scene: Scene, cause: str) -> bool:
    return CAUSES[cause] == (scene.actor.action if scene.actor else scene.camera)


@_topic(
    "temporal",
    "attribute",
    yes_no=(
        "Is the color-changing shape {color} {moment}?",
        "One shape changes color. Is it {color} {moment}?",
    ),
    choice=(
        "One shape changes color. What color is it {moment}?",
        "Which color does the recolored shape have {moment}?",
    ),
    option="{color}",
)
def changes_with_color(scene: Scene, color: str, moment: str) -> bool | None:
    thing = scene.changer
    if thing is None or thing.event != RECOLOR:
        return None
    return color == (thing.color if moment == START else thing.last_color)


@_topic(
    "event",
    "object",
    choice=("What happens?", "Which event takes place?"),
    option="a {shape} {happening}",
)
def event_befalls(scene: Scene, shape: str, happening: str) -> bool | None:
    thing = scene.changer
    return thing.shape == shape and thing.event == HAPPENINGS[happening] if thing else None


@_topic(
    "temporal",
    "event",
    "action",
    yes_no=(
        "Does one shape move {order} the other {happening}?",
        "Does the movement come {order} a shape {happening}?",
    ),
)
def moves_in_order(scene: Scene, order: str, happening: str) -> bool | None:
    moving = scene.actor and scene.actor.action in MOVES
    if not (moving and scene.changer and scene.changer.event == HAPPENINGS[happening]):
        return None
    return scene.event_first == (order == "after")


def _on_side(scene: Scene, side: str) -> scenes.Thing | None:
    """The thing that is on this side of the other for the whole clip."""
    stacked, position = divmod(SIDES.index(side), 2)
    if stacked != scene.stacked or not all(thing.always_there for thing in scene.things):
        return None
    return scene.things[position]


def _both(first: bool, second: bool) -> bool | None:
    """Asked only if at least half is true, so that both halves have to be checked."""
    return first and second if first or second else None
