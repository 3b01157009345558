"""A dataset in the Hub's layout: `<split>/metadata.parquet` beside the videos, and a card."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import pyarrow.parquet
from huggingface_hub import DatasetCard

from tricd_hf.data import dataset_card
from tricd_hf.data.dataset_card.release import COLUMNS, Release
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import read_questions
from tricd_hf.data.splits import split_files, split_named
from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.export.folders import building
from tricd_hf.files import json_digest, json_lines, write_text
from tricd_hf.progress import note
from tricd_hf.records import shareable
from tricd_hf.scoring.metrics import grouped

# The library takes a folder for one of videos only if it finds these.
_KNOWN_SUFFIXES = {".mp4", ".mkv", ".avi", ".mov", ".mpeg"}
_ARROW = {
    "strings": pyarrow.list_(pyarrow.string()),
    "video": pyarrow.struct([("bytes", pyarrow.binary()), ("path", pyarrow.string())]),
}
Columns = Mapping[str, str]
Rows = list[dict[str, Any]]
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


def write_omnivchall(target: Path, data_dir: Path | None, videos: bool | None) -> None:
    """`videos`: True downloads what `data_dir` lacks, None takes them if it has them all."""
    release = Release(data_dir)
    rows = {name: {s: release.rows(name, s) for s in release.splits} for name in COLUMNS}
    every_row = [row for splits in rows.values() for split in splits.values() for row in split]
    wanted, files = {row["video_id"] for row in every_row}, release.videos(every_row, videos)
    if 0 < len(files) < len(wanted):
        note(
            f"Only {len(files):,} of {len(wanted):,} videos are here, so the export has none. "
            "--videos downloads the rest."
        )
        files = {}
    for row in every_row:
        row["video"] = files.get(row["video_id"])
    loader = Path(dataset_card.__file__).parent
    with building(target) as folder:
        _write_dataset(folder, (loader / "README.md").read_text(encoding="utf-8"), COLUMNS, rows)
        # From datasets 4.0, a script at the top of the repository would break all loading.
        shutil.copytree(loader, folder / "loader", ignore=shutil.ignore_patterns("_*", "*.md"))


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
        _write_dataset(folder, card, {"default": columns}, {"default": rows})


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
        row["video_id"] = f"{json_digest(question.video_id)[:8]}/{name}"
    return {name: value for name, value in row.items() if value is not None}


def _unify(name: str, rows: Rows) -> str:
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


def _write_dataset(
    folder: Path, card: str, columns: Mapping[str, Columns], rows: Mapping[str, Mapping[str, Rows]]
) -> None:
    """Without videos, the tables are plain Parquet files and their `video` column is empty.

    Args:
        columns: For each config, each column's type: `video`, `strings`, or an Arrow type's name.
        rows: For each config, each split's rows. A `video` is a Path, if there is one.
    """
    for split in rows["default"]:
        _copy_videos([row for splits in rows.values() for row in splits[split]], folder / split)
    has_videos, page = any(folder.glob("*/videos")), DatasetCard(card)
    page.data["configs"] = []
    for config, splits in rows.items():
        # Beside videos the library reads only `metadata`, so a second config needs another suffix.
        suffix = "parquet" if config == "default" else "jsonl"
        table = f"metadata.{suffix}" if has_videos else f"{config}.parquet"
        types = [(name, _ARROW.get(kind, kind)) for name, kind in columns[config].items()]
        if has_videos:
            types[list(columns[config]).index("video")] = ("file_name", "string")
        for split in splits:
            data = pyarrow.Table.from_pylist(splits[split], pyarrow.schema(types))
            if table.endswith(".jsonl"):
                write_text(folder / split / table, json_lines(data.to_pylist()))
            else:
                pyarrow.parquet.write_table(data, folder / split / table)
        patterns = [table, "videos/**"] if has_videos else [table]
        files = [{"split": split, "path": [f"{split}/{p}" for p in patterns]} for split in splits]
        features = [{"name": name, **_feature(kind)} for name, kind in columns[config].items()]
        page.data["configs"] += [{"config_name": config, "data_files": files, "features": features}]
    page.save(folder / "README.md")


def _copy_videos(rows: Rows, folder: Path) -> None:
    """Give each row its copy's path as `file_name`. Videos of one name get a subfolder each."""
    folder.mkdir()
    videos = grouped((row.get("video") for row in rows), rows)
    videos.pop(None, None)
    if videos and not _KNOWN_SUFFIXES & {video.suffix.lower() for video in videos}:
        raise TriCDError(
            f"datasets does not take files such as {min(videos).name} for videos. "
            f"Convert them to one of {', '.join(sorted(_KNOWN_SUFFIXES))}."
        )
    taken: set[str] = set()
    for number, video in enumerate(sorted(videos)):
        name = video.name.lstrip(".")
        copy = f"videos/{number}/{name}" if name.lower() in taken else f"videos/{name}"
        taken.add(name.lower())
        (folder / copy).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(video, folder / copy)
        for row in videos[video]:
            row["file_name"] = copy


def _feature(kind: str) -> dict[str, Any]:
    """A column's type as a dataset card writes it."""
    if kind == "strings":
        return {"sequence": "string"}
    return {"dtype": {"video": {"decode": False}} if kind == "video" else kind}
