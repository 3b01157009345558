"""The record that every source of questions yields."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Literal

from tricd_hf.errors import MissingFileError

Kind = Literal["yes_no", "choice", "number", "text", "description", "open"]
"""The last two have no answer and are asked as written. A description has `objects`."""

TYPES = ("object", "scene", "event", "action", "relation", "attribute", "temporal", "camera")
TASKS = ("s_ynqa", "c_ynqa", "s_mcqa", "c_mcqa")


def to_number(text: str) -> float | None:
    """The whole text as a number, without its commas. "Nan" and "Infinity" are only words."""
    try:
        number = float(text.replace(",", ""))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


@dataclass(frozen=True, slots=True)
class Question:
    """One question about one video: `Question("1", "Is it raining?", "no", Path("clip.mp4"))`.

    Args:
        id: Unique within its set.
        question: The text, without options.
        answer: `yes`, `no`, an option's letter, a number as text, or a short text. Empty if
            unknown.
        video: A file or a folder of frames; None when the videos were not asked for.
        video_id: Equal for all questions on one video, also when `video` is None.
        options: Without their letters.
        task: Such as `s_ynqa`, a simple yes/no question. With `domain` and `types`, it groups the
            scores.
        adversarial: Whether an option reads like "None of the above".
        rationale: Why the answer is right.
        start: With `end`, the part of the video that the question is about, in seconds.
        extra: Further columns, as JSON values.
    """

    id: str
    question: str
    answer: str
    video: Path | None = None
    video_id: str = ""
    options: tuple[str, ...] = ()
    task: str = ""
    domain: str = ""
    types: tuple[str, ...] = ()
    adversarial: bool = False
    rationale: str = ""
    start: float | None = None
    end: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)

    @property
    def kind(self) -> Kind:
        if self.options:
            return "choice"
        if not self.answer:
            return "description" if isinstance(self.extra.get("objects"), list | tuple) else "open"
        if self.answer in ("yes", "no"):
            return "yes_no"
        return "text" if to_number(self.answer) is None else "number"

    @property
    def objects(self) -> tuple[str, ...]:
        """For a description, the things that can be seen. They are stored in `extra`."""
        return tuple(self.extra["objects"]) if self.kind == "description" else ()

    @property
    def video_file(self) -> Path:
        """`video`, which must be known."""
        if self.video is None:
            raise MissingFileError(f"The video {self.video_id} is missing.")
        return self.video

    @property
    def labels(self) -> tuple[str, ...]:
        """The answers to choose from; none for a number or a text."""
        if self.kind == "yes_no":
            return ("yes", "no")
        return tuple(ascii_uppercase[: len(self.options)])
