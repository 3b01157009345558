"""The unit of work: all questions on one video."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.errors import OUT_OF_MEMORY, MissingFileError, TriCDError, is_out_of_memory
from tricd_hf.files import digest
from tricd_hf.scoring.metrics import grouped

Row = dict[str, Any]
NewRows = dict[str, list[Row]]
"""What a job gives: for each method's name, the rows of its pending ids."""


@dataclass(frozen=True)
class Job:
    questions: list[Question]
    """All on the video, also those that have their answers, so that batches are always alike."""
    pending: dict[str, set[str]]
    """Method name -> the ids that lack an answer."""


def failed_row(question: Question, error: Exception) -> Row:
    reason = str(error).strip().partition("\n")[0]
    if is_out_of_memory(error):
        reason = OUT_OF_MEMORY
    elif not isinstance(error, TriCDError | OSError):
        reason = f"{type(error).__name__}: {reason}"
    return {"id": question.id, "prediction": "", "error": without_folder(reason, question)}


def without_folder(reason: str, question: Question) -> str:
    """A failure's reason without the folder of its video, since reports are handed on."""
    folder = (question.video or Path()).parent
    return reason.replace(f"{folder}{os.sep}", "") if folder.name else reason


def video_key(question: Question) -> str:
    """Equal for questions on the same part of the same video, and fit for a file name."""
    name = question.video_id or str(question.video)
    return digest(repr((name, question.start, question.end)))


def by_footage(questions: Sequence[Question]) -> list[list[Question]]:
    """The questions that are shown the same frames: the same part of the same file."""
    return list(grouped(((q.video, q.start, q.end) for q in questions), questions).values())


def require_videos(questions: Iterable[Question], cure: str = "") -> None:
    """List every missing video at once."""
    missing = {
        str(question.video or question.video_id): None
        for question in questions
        if question.video is None or not question.video.exists()
    }
    if missing:
        count = f"{len(missing):,} videos are" if len(missing) > 1 else "1 video is"
        heading = f"{count} missing. Put them in place, or check the paths and --data-dir{cure}:"
        raise MissingFileError("\n  ".join([heading, *missing]))
