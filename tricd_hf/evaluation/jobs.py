"""The unit of work: all questions on one video."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tricd_hf.data.question import Question
from tricd_hf.errors import OUT_OF_MEMORY, MissingFileError, TriCDError, is_out_of_memory

T = TypeVar("T")
U = TypeVar("U")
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
    return hashlib.sha256(repr((name, question.start, question.end)).encode()).hexdigest()[:16]


def by_footage(questions: Iterable[Question]) -> list[list[Question]]:
    """The questions that are shown the same frames: the same part of the same file."""
    groups = defaultdict(list)
    for question in questions:
        groups[question.video, question.start, question.end].append(question)
    return list(groups.values())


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


def read_ahead(items: Sequence[T], read: Callable[[T], U]) -> Iterator[tuple[T, Future[U]]]:
    """Each item with the result of `read`, while the next one is being read."""
    with ThreadPoolExecutor(1) as pool:
        upcoming = [pool.submit(read, item) for item in items[:1]]
        for number, item in enumerate(items, start=1):
            upcoming += [pool.submit(read, following) for following in items[number : number + 1]]
            yield item, upcoming.pop(0)
