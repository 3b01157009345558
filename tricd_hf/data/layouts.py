"""Rows of other projects' question files, as rows of ours. A row of ours stays as it is."""

import re
from itertools import count, takewhile
from string import ascii_uppercase
from typing import Any

from tricd_hf.data import cells
from tricd_hf.errors import TriCDError


def to_own_layout(row: dict[str, Any]) -> None:
    """Rename and convert, in place, the columns of NExT-QA, ActivityNet-QA, POPE and VLMEvalKit."""
    if "question" not in row:  # POPE
        _rename(row, "text", "question")
        _rename(row, "label", "answer")
    if "index" in row and "prediction" in row:
        _vlmevalkit(row)
    if "video" not in row and "video_name" in row:
        _activitynet(row)
    elif "video" not in row:
        row["video"] = row.pop("image", None)
    if "a0" in row:
        _nextqa(row)


def _vlmevalkit(row: dict[str, Any]) -> None:
    """A result file: the data set's own table, with the replies and without the images."""
    if not row.keys() & {"video", "video_name", "image"}:
        row["video"] = row.get("video_path") or row.get("image_path")
        row.setdefault("video_id", cells.text(row["video"]) or cells.text(row["index"]))
    elif row.get("prefix") and row.get("video"):  # MVBench's folders reuse the videos' names.
        row["video"] = f"{cells.text(row.pop('prefix')).rstrip('/')}/{cells.text(row['video'])}"
    if isinstance(candidates := cells.structure(row.pop("candidates", None)), list):
        row["options"] = list(map(cells.text, candidates))
        # MVBench gives an option's text, which may look like another option's letter.
        letters = dict(zip(row["options"], ascii_uppercase, strict=False))
        row["answer"] = letters.get(cells.text(row.get("answer")), row.get("answer"))
    _rename(row, "task_type", "category")


def _activitynet(row: dict[str, Any]) -> None:
    _rename(row, "video_name", "video")
    _rename(row, "type", "category")
    answer = cells.text(row.get("answer"))
    if answer and not (cells.yes_or_no(answer) or cells.number(answer)):
        row.setdefault("kind", "text")


def _nextqa(row: dict[str, Any]) -> None:
    """The options are in a0, a1 and so on, and the answer is a place among them, from 0."""
    answer = cells.text(row.get("answer")).removesuffix(".0")
    has_own_form = row.get("task") == "number" or str(row.get("kind")).lower() == "text"
    has_options = any(row.get(name) for name in ("options", "choices", "a", "option_a"))
    if has_own_form or has_options or not re.fullmatch(r"\d*", answer) or row.get("objects"):
        return
    names = list(takewhile(row.__contains__, (f"a{place}" for place in count())))
    if not any(row[name] for name in names):
        return
    options = [cells.text(row.pop(name)) for name in names]
    if answer and int(answer) >= min(len(options), len(ascii_uppercase)):
        raise TriCDError(f"the answer is {answer}, but there is no column a{answer}. Count from 0.")
    row["options"], row["answer"] = options, answer and ascii_uppercase[int(answer)]
    _rename(row, "type", "category")
    if "qid" in row and "question_id" not in row:  # It starts again for each video.
        row.setdefault("id", f"{cells.text(row['video'])}_{cells.text(row['qid'])}")


def _rename(row: dict[str, Any], theirs: str, ours: str) -> None:
    if theirs in row and ours not in row:
        row[ours] = row.pop(theirs)
