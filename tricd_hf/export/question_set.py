"""A user's own questions as a dataset folder."""

import json
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

from tricd_hf.data.dataset_card.release import COLUMNS
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import read_questions
from tricd_hf.data.splits import split_files, split_named
from tricd_hf.errors import MissingFileError
from tricd_hf.export.folders import building
from tricd_hf.export.layout import write_dataset
from tricd_hf.files import shareable, text_digest

_CARD = """---
task_categories:
- video-text-to-text
---

# {name}

Questions about videos. `answer` is `yes`, `no`, a number, a short text, or the letter of one of
the `options` (A is the first).

| split | questions | videos |
|---|---|---|
{rows}

```python
dataset = datasets.load_dataset("{name}")  # from the folder above this one
```
"""


def default_name(source: Path) -> str:
    """The name of the file or folder; for a file such as test.csv, that of its folder."""
    source = source.resolve()
    named = source.parent if source.is_file() and split_named(source.stem) else source
    return re.sub(r"[^A-Za-z0-9_]+", "-", named.stem).strip("-") or "questions"


def write_question_set(target: Path, source: Path, videos: bool) -> None:
    """`source` is a question file, or a folder with files named train, validation and test."""
    files = split_files(source) if source.is_dir() else {split_named(source.stem) or "test": source}
    splits = {split: read_questions(file) for split, file in files.items()}
    rows = {split: [_row(q, videos) for q in questions] for split, questions in splits.items()}
    every_row = [row for split in rows.values() for row in split]
    columns = dict(COLUMNS["default"])
    for name in dict.fromkeys(name for row in every_row for name in row if name not in columns):
        columns[name] = _unify(name, every_row)
    counts = (
        f"| {s} | {len(qs):,} | {len({q.video_id for q in qs}):,} |" for s, qs in splits.items()
    )
    card = _CARD.format(name=target.name, rows="\n".join(counts))
    with building(target) as folder:
        write_dataset(folder, card, {"default": columns}, {"default": rows})


def _row(question: Question, videos: bool) -> dict[str, Any]:
    if videos and not (question.video and question.video.is_file()):
        raise MissingFileError(
            f"The video of question {question.id}, {question.video}, is not a file. "
            "Correct the path, or pass --no-videos."
        )
    row = {field.name: getattr(question, field.name) for field in fields(question)}
    # The library would read any column with such a name as one more video.
    row |= {re.sub("(file_names?)$", r"\1_", name): v for name, v in row.pop("extra").items()}
    row["video"] = question.video if videos else None
    if (name := shareable(question.video_id)) != question.video_id:  # It is a path of this machine.
        row["video_id"] = f"{text_digest(question.video_id)[:8]}/{name}"
    return {name: value for name, value in row.items() if value is not None or name == "video"}


def _unify(name: str, rows: list[dict[str, Any]]) -> str:
    """The column's type. Values of no single plain type are turned into JSON text."""
    filled = [row for row in rows if name in row]
    kinds = {type(row[name]) for row in filled}
    if kinds == {bool}:
        return "bool"
    if kinds <= {int, float} and all(abs(row[name]) < 2**53 for row in filled):
        return "int64" if kinds == {int} else "float64"
    if kinds == {list} and all(isinstance(item, str) for row in filled for item in row[name]):
        return "strings"
    for row in filled:
        if not isinstance(row[name], str):
            row[name] = json.dumps(row[name], ensure_ascii=False)
    return "string"
