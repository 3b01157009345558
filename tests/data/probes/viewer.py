"""Answers probe questions from pixels and English alone. It shares no code with the probes."""

import re
from dataclasses import dataclass

import cv2
import numpy as np

HUES = {"red": (255, 0, 0), "green": (0, 200, 0), "blue": (0, 60, 255), "yellow": (255, 230, 0)}
FILLS = {"square": 1, "circle": np.pi / 4, "triangle": 0.5}  # of the bounding box
LANDMARKS = {"forest": (70, 104, 74), "city": (112, 114, 124), "mountains": (124, 116, 112)}
SIDES = {"left of": (0, -1), "right of": (0, 1), "above": (1, -1), "below": (1, 1)}


@dataclass
class Blob:
    color: str
    centre: np.ndarray
    width: int


def near(frame, color, tolerance):
    low, high = np.subtract(color, tolerance), np.add(color, tolerance)
    return cv2.inRange(frame, low, high) > 0


def blobs(frame):
    for color, hue in HUES.items():
        mask = near(frame, hue, 65)
        if mask.sum() > 500:
            x, y, width, height = cv2.boundingRect(
                cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2)))
            )
            shape = min(FILLS, key=lambda name: abs(FILLS[name] - mask.sum() / width / height))
            yield shape, Blob(color, np.array([x + width / 2, y + height / 2]), width)


def change(before, after):
    """What a blob does in the picture."""
    ratio, (dx, dy) = after.width / before.width, after.centre - before.centre
    if not 0.8 < ratio < 1.25:
        return "grow" if ratio > 1 else "shrink"
    if abs(dx) > 20:
        return "move right" if dx > 0 else "move left"
    if abs(dy) > 20:
        return "move down" if dy > 0 else "move up"
    return "stay still"


class Viewer:
    def __init__(self, frames):
        seen = [dict(blobs(frame)) for frame in frames]
        self.tracks = {shape: [each.get(shape) for each in seen] for shape in FILLS}
        self.tracks = {shape: track for shape, track in self.tracks.items() if any(track)}
        self.night = np.median(frames[0, :40]) < 100
        self.place = max(LANDMARKS, key=lambda name: near(frames[0], LANDMARKS[name], 6).sum())
        self.camera = self._camera(frames[0], frames[-1])

    def _camera(self, first, last):
        shapes = np.any([near(f, hue, 65) for f in (first, last) for hue in HUES.values()], axis=0)
        background = cv2.dilate(shapes.astype(np.uint8), np.ones((21, 21))) == 0
        if (cv2.absdiff(first, last).max(2) > 40)[background].mean() < 0.005:
            return "stay still"
        track = next(track for track in self.tracks.values() if all(track))
        opposites = {"move left": "pan right", "move right": "pan left"}
        return (opposites | {"grow": "zoom in", "shrink": "zoom out"})[change(track[0], track[-1])]

    def answer(self, question, options):
        if not options:
            return "yes" if self.is_true(question) else "no"
        real = [option for option in options if "others" not in option]
        true = [option for option in real if self.is_true(f"{question} {option}")]
        if len(true) != 1:
            true = {0: ["None of the others is correct"], 2: ["All others are correct"]}[len(true)]
        return "ABC"[options.index(true[0])]

    def is_true(self, text):
        if re.search("not in the video|never shown", text):
            return text.split()[-1] not in self.tracks
        if order := re.search("before|after", text):
            return self._moves_first() == (order[0] == "before")
        checks = [self.place == place for place in LANDMARKS if place in text]
        if light := re.search("night|daytime", text):
            checks.append(self.night == (light[0] == "night"))
        if "camera" in text:
            move = re.search(r"(pan|zoom)s? (\w+)|stays? still|fixed", text)
            checks.append(self.camera == (f"{move[1]} {move[2]}" if move[1] else "stay still"))
            text = text.replace(move[0], "")
        subject, *others = re.findall("|".join(FILLS), text) or [None]
        checks += [other in self.tracks for other in others]
        checks.append(any(self._fits(s, text) for s in self.tracks if subject in (None, s)))
        return all(checks)

    def _fits(self, shape, text):
        track = self.tracks[shape]
        shown = [blob for blob in track if blob]
        colors = [blob.color for blob in shown]
        own_action = change(shown[0], shown[-1]) if self.camera == "stay still" else "stay still"
        facts = {
            "suddenly appear|only later": not track[0],
            "disappear|only at first": not track[-1],
            "the whole time": all(track),
            "changes? color|color-changing|recolored": colors[0] != colors[-1],
        }
        for action in ("move left", "move right", "move up", "move down", "stay still"):
            facts[action.replace(" ", "s? ")] = own_action == action
        for action in ("grow", "shrink"):
            facts[action] = own_action == action
        meant = colors[:1] if "the start" in text else colors[-1:] if "the end" in text else colors
        facts |= {rf"\b{color}\b": color in meant for color in HUES}
        other = next(each for name, each in self.tracks.items() if name != shape)
        gaps = [a.centre - b.centre for a, b in zip(track, other, strict=True) if a and b]
        for side, (axis, sign) in SIDES.items():
            facts[side] = all(sign * gap[axis] > 40 for gap in gaps)
        return all(true for words, true in facts.items() if re.search(words, text))

    def _moves_first(self):
        """Whether something has moved by the second frame, while the other shape is unchanged."""
        starts = [track[:2] for track in self.tracks.values()]
        unchanged = all(getattr(a, "color", None) == getattr(b, "color", None) for a, b in starts)
        moved = any(a and b and change(a, b) != "stay still" for a, b in starts)
        assert moved == unchanged, "four frames must show the order"
        return moved
