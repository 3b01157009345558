"""Whether a claim holds in a scene. None means that it cannot fairly be asked of that scene.

The parameters after `scene` are the slots of a question's wording.
"""

from tricd_hf.data.probes.scenes import (
    APPEAR,
    DISAPPEAR,
    MOVES,
    RECOLOR,
    RESIZES,
    STILL,
    Scene,
    Thing,
)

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


def has_shape(scene: Scene, shape: str) -> bool:
    return scene.the(shape) is not None


def lacks_shape(scene: Scene, shape: str) -> bool:
    return not has_shape(scene, shape)


def is_place(scene: Scene, place: str) -> bool:
    return scene.place == place


def is_light(scene: Scene, light: str) -> bool:
    return scene.night == (light == "night")


def has_color(scene: Scene, shape: str, color: str) -> bool | None:
    thing = scene.the(shape)
    return thing.color == color if thing and thing.event != RECOLOR else None


def stands(scene: Scene, shape: str, side: str, other: str) -> bool | None:
    """Asked along the line between the shapes only, so that the false side is the opposite one."""
    thing = _on_side(scene, side)
    if thing is None or {shape, other} != {each.shape for each in scene.things}:
        return None
    return thing.shape == shape


def stands_anywhere(scene: Scene, shape: str, side: str, other: str) -> bool | None:
    """Also across that line, if the shapes stay level with each other."""
    along = [stands(scene, shape, each, other) for each in SIDES]
    level = not (scene.actor and scene.actor.action in MOVES)
    return bool(along[SIDES.index(side)]) if level and any(along) else along[SIDES.index(side)]


def shape_on_side(scene: Scene, shape: str, side: str) -> bool | None:
    thing = _on_side(scene, side)
    return thing.shape == shape if thing else None


def color_on_side(scene: Scene, color: str, side: str) -> bool | None:
    thing = _on_side(scene, side)
    return thing.color == color if thing and thing.event != RECOLOR else None


def colored_shape_on_side(scene: Scene, color: str, shape: str, side: str) -> bool | None:
    """Asked only where there is such a shape, so that its side decides."""
    return shape_on_side(scene, shape, side) if has_color(scene, shape, color) else None


def acts(scene: Scene, shape: str, action: str) -> bool | None:
    """Not under a moving camera, where the picture and the world would give different answers."""
    thing = scene.the(shape)
    if not (thing and thing.always_there and scene.actor):
        return None
    # A shape that grows or shrinks does keep its place.
    return None if action == STILL and thing.action in RESIZES else thing.action == action


def moves(scene: Scene, move: str) -> bool | None:
    return scene.actor.action == move if scene.actor and scene.actor.action in MOVES else None


def undergoes(scene: Scene, shape: str, event: str) -> bool | None:
    thing = scene.the(shape)
    return thing.event == event if thing else None


def is_visible(scene: Scene, shape: str, span: str) -> bool | None:
    thing = scene.the(shape)
    return SPANS[span] == (None if thing.always_there else thing.event) if thing else None


def camera_does(scene: Scene, camera: str) -> bool:
    return scene.camera == camera


def has_colored_shape(scene: Scene, color: str, shape: str) -> bool:
    thing = scene.the(shape)
    return thing is not None and color in (thing.color, thing.last_color)


def has_shape_in_place(scene: Scene, shape: str, place: str) -> bool | None:
    return _both(has_shape(scene, shape), is_place(scene, place))


def colored_shape_moves(scene: Scene, color: str, moving: str) -> bool | None:
    if scene.actor is None or scene.actor.action not in MOVES:
        return None
    return scene.actor.color == color and scene.actor.action == MOVINGS[moving]


def camera_does_in_place(scene: Scene, camera: str, place: str) -> bool | None:
    return _both(camera_does(scene, camera), is_place(scene, place))


def acts_before_still_camera(scene: Scene, deed: str) -> bool | None:
    """False only where the camera gives the same impression."""
    if scene.camera == LOOKALIKES[deed]:
        return False
    return True if scene.actor and scene.actor.action == deed else None


def is_cause(scene: Scene, cause: str) -> bool:
    return CAUSES[cause] == (scene.actor.action if scene.actor else scene.camera)


def changes_with_color(scene: Scene, color: str, moment: str) -> bool | None:
    thing = scene.changer
    if thing is None or thing.event != RECOLOR:
        return None
    return color == (thing.color if moment == START else thing.last_color)


def event_befalls(scene: Scene, shape: str, happening: str) -> bool | None:
    thing = scene.changer
    return thing.shape == shape and thing.event == HAPPENINGS[happening] if thing else None


def moves_in_order(scene: Scene, order: str, happening: str) -> bool | None:
    moving = scene.actor and scene.actor.action in MOVES
    if not (moving and scene.changer and scene.changer.event == HAPPENINGS[happening]):
        return None
    return scene.event_first == (order == "after")


def _on_side(scene: Scene, side: str) -> Thing | None:
    """The thing that is on this side of the other for the whole clip."""
    stacked, position = divmod(SIDES.index(side), 2)
    if stacked != scene.stacked or not all(thing.always_there for thing in scene.things):
        return None
    return scene.things[position]


def _both(first: bool, second: bool) -> bool | None:
    """Asked only if at least half is true, so that both halves have to be checked."""
    return first and second if first or second else None
