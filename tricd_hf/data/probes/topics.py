"""What is asked, and in which words. The last wording of each kind is kept for the test split."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from tricd_hf.data.probes import facts, scenes

SLOTS: dict[str, tuple[str, ...]] = {
    "shape": scenes.SHAPES,
    "other": scenes.SHAPES,
    "color": scenes.COLORS,
    "place": scenes.PLACES,
    "light": ("daytime", "night"),
    "side": facts.SIDES,
    "action": (*scenes.MOVES, *scenes.RESIZES, scenes.STILL),
    "move": scenes.MOVES,
    "moving": tuple(facts.MOVINGS),
    "event": scenes.EVENTS,
    "happening": tuple(facts.HAPPENINGS),
    "span": tuple(facts.SPANS),
    "moment": facts.MOMENTS,
    "order": ("before", "after"),
    "camera": (*scenes.PANS, *scenes.ZOOMS, scenes.STILL),
    "deed": tuple(facts.LOOKALIKES),
    "cause": tuple(facts.CAUSES),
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


TOPICS = (
    Topic(
        facts.has_shape,
        ("object",),
        yes_no=(
            "Is there a {shape} in the video?",
            "Does the video show a {shape}?",
            "Can a {shape} be seen at some point?",
        ),
        choice=("Which shape is in the video?", "What can be seen at some point?"),
        option="a {shape}",
    ),
    Topic(
        facts.lacks_shape,
        ("object",),
        choice=("Which shape is not in the video?", "Which shape is never shown?"),
        option="a {shape}",
    ),
    Topic(
        facts.is_place,
        ("scene",),
        yes_no=("Does the background show {place}?", "Can you see {place} behind the shapes?"),
        choice=("What is in the background?", "What scenery is shown?"),
        option="{place}",
    ),
    Topic(facts.is_light, ("scene",), yes_no=("Is it {light}?", "Does the sky suggest {light}?")),
    Topic(
        facts.has_color,
        ("attribute",),
        yes_no=(
            "Is the {shape} {color}?",
            "Is the color of the {shape} {color}?",
            "Is the {shape} painted {color}?",
        ),
        choice=("What color is the {shape}?", "Which color fills the {shape}?"),
        option="{color}",
        weight=2,
    ),
    Topic(
        facts.stands,
        ("relation",),
        yes_no=(
            "Is the {shape} {side} the {other}?",
            "Is the {shape} located {side} the {other}?",
            "Do you see the {shape} {side} the {other}?",
        ),
        weight=5,
    ),
    Topic(
        facts.stands_anywhere,
        ("relation",),
        choice=("Where is the {shape}?", "What is the position of the {shape}?"),
        option="{side} the {other}",
        weight=2,
    ),
    Topic(
        facts.shape_on_side,
        ("relation",),
        choice=("Which shape is {side} the other?", "Name the shape {side} the other one."),
        option="the {shape}",
        weight=2,
    ),
    Topic(
        facts.acts,
        ("action",),
        yes_no=("Does the {shape} {action}?", "Do you see the {shape} {action}?"),
        choice=("What does the {shape} do?", "What do you see the {shape} do?"),
        option="{action}",
    ),
    Topic(
        facts.moves,
        ("action",),
        yes_no=(
            "Does a shape {move}?",
            "Does one of the shapes {move}?",
            "Can a shape be seen to {move}?",
        ),
        choice=("What does the moving shape do?", "Which way does one shape go?"),
        option="{move}",
    ),
    Topic(
        facts.undergoes,
        ("event",),
        yes_no=("Does the {shape} {event}?", "At some point, does the {shape} {event}?"),
        choice=("What does the {shape} do?", "What do you see the {shape} do?"),
        option="{event}",
    ),
    Topic(
        facts.is_visible,
        ("temporal",),
        yes_no=("Is the {shape} visible {span}?", "Is the {shape} on screen {span}?"),
        choice=("When is the {shape} visible?", "When is the {shape} on screen?"),
        option="{span}",
    ),
    Topic(
        facts.camera_does,
        ("camera",),
        yes_no=("Does the camera {camera}?", "While filming, does the camera {camera}?"),
        choice=("What does the camera do?", "How does the camera behave?"),
        option="{camera}",
        weight=2,
    ),
    Topic(
        facts.has_colored_shape,
        ("object", "attribute"),
        yes_no=(
            "Is there a {color} {shape}?",
            "Does the video show a {color} {shape}?",
            "Can a {color} {shape} be seen at some point?",
        ),
        choice=("Which shape is in the video?", "What can be seen at some point?"),
        option="a {color} {shape}",
    ),
    Topic(
        facts.has_shape_in_place,
        ("object", "scene"),
        yes_no=(
            "Does the video show a {shape} and {place}?",
            "Are both a {shape} and {place} seen?",
        ),
        choice=("What does the video show?", "What is pictured?"),
        option="a {shape} and {place}",
    ),
    Topic(
        facts.colored_shape_on_side,
        ("relation", "attribute"),
        yes_no=(
            "Is the {color} {shape} {side} the other shape?",
            "Is there a {color} {shape} {side} another shape?",
            "Do you see a {color} {shape} {side} the remaining shape?",
        ),
        weight=3,
    ),
    Topic(
        facts.color_on_side,
        ("relation", "attribute"),
        choice=(
            "What color is the shape {side} the other?",
            "Which color fills the shape {side} the other one?",
        ),
        option="{color}",
        weight=3,
    ),
    Topic(
        facts.colored_shape_moves,
        ("action", "attribute"),
        yes_no=(
            "Is it true that a {color} shape {moving}?",
            "Is there a {color} shape that {moving}?",
        ),
        choice=("What happens?", "Which motion takes place?"),
        option="a {color} shape {moving}",
    ),
    Topic(
        facts.camera_does_in_place,
        ("camera", "scene"),
        yes_no=(
            "Does the camera {camera} while it shows {place}?",
            "With {place} in view, does the camera {camera}?",
        ),
    ),
    Topic(
        facts.acts_before_still_camera,
        ("camera", "action"),
        yes_no=(
            "Does a shape {deed} while the camera stays still?",
            "Is the camera fixed, and does a shape {deed}?",
        ),
    ),
    Topic(
        facts.is_cause,
        ("camera", "action"),
        choice=("What really happens?", "Which motion is real?"),
        option="{cause}",
    ),
    Topic(
        facts.changes_with_color,
        ("temporal", "attribute"),
        yes_no=(
            "Is the color-changing shape {color} {moment}?",
            "One shape changes color. Is it {color} {moment}?",
        ),
        choice=(
            "One shape changes color. What color is it {moment}?",
            "Which color does the recolored shape have {moment}?",
        ),
        option="{color}",
    ),
    Topic(
        facts.event_befalls,
        ("event", "object"),
        choice=("What happens?", "Which event takes place?"),
        option="a {shape} {happening}",
    ),
    Topic(
        facts.moves_in_order,
        ("temporal", "event", "action"),
        yes_no=(
            "Does one shape move {order} the other {happening}?",
            "Does the movement come {order} a shape {happening}?",
        ),
    ),
)
