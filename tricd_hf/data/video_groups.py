"""Which questions are about the same footage, and so belong on one side of any split."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tricd_hf.data.question import Question


def video_name(question: Question) -> str:
    """Its `video_id`, or else its file. A question with neither is on a video of its own."""
    return question.video_id or str(question.video or question.id)


def video_groups(questions: Sequence[Question]) -> list[str]:
    """A name for each question's video. Questions that share a file or a `video_id` share it."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while name in parents:
            name = parents[name]
        return name

    real_path = cache(Path.resolve)
    names = list(map(video_name, questions))
    first_with_file: dict[Path, str] = {}
    for question, name in zip(questions, names, strict=True):
        if question.video is not None:
            other = first_with_file.setdefault(real_path(question.video), name)
            low, high = sorted((root(name), root(other)))
            if low != high:
                parents[high] = low
    return [root(name) for name in names]
