"""A dataset in the Hub's layout: `<split>/metadata.parquet` beside the videos, and a card."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
from huggingface_hub import DatasetCard

from tricd_hf.errors import TriCDError
from tricd_hf.files import json_lines, write_text

# The library takes a folder for one of videos only if it finds these.
_KNOWN_SUFFIXES = {".mp4", ".mkv", ".avi", ".mov", ".mpeg"}
_ARROW = {
    "strings": pyarrow.list_(pyarrow.string()),
    "video": pyarrow.struct([("bytes", pyarrow.binary()), ("path", pyarrow.string())]),
}
Columns = Mapping[str, str]
Rows = Sequence[Mapping[str, Any]]


def write_dataset(
    folder: Path, card: str, columns: Mapping[str, Columns], rows: Mapping[str, Mapping[str, Rows]]
) -> None:
    """Without videos, the tables are plain Parquet files and their `video` column is empty.

    Args:
        columns: For each config, each column's type: `video`, `strings`, or an Arrow type's name.
        rows: For each config, each split's rows, whose `video` is a Path or None.
    """
    copies = {}
    for split in rows["default"]:
        videos = {row["video"] for config in rows for row in rows[config][split]}
        copies[split] = _copy_videos(videos - {None}, folder / split)
    has_videos, page = any(copies.values()), DatasetCard(card)
    page.data["configs"] = []
    for config, splits in rows.items():
        # Beside videos the library reads only `metadata`, so a second config needs another suffix.
        suffix = "parquet" if config == "default" else "jsonl"
        table = f"metadata.{suffix}" if has_videos else f"{config}.parquet"
        for split in splits:
            data = _table(columns[config], splits[split], copies[split] if has_videos else None)
            if table.endswith(".jsonl"):
                write_text(folder / split / table, json_lines(data.to_pylist()))
            else:
                pyarrow.parquet.write_table(data, folder / split / table)
        patterns = [table, "videos/**"] if has_videos else [table]
        files = [{"split": split, "path": [f"{split}/{p}" for p in patterns]} for split in splits]
        features = [{"name": name, **_feature(kind)} for name, kind in columns[config].items()]
        page.data["configs"] += [{"config_name": config, "data_files": files, "features": features}]
    page.save(folder / "README.md")


def _copy_videos(videos: set[Path], folder: Path) -> dict[Path, str]:
    """Source -> the copy's path from `folder`. Videos of one name get a subfolder each."""
    folder.mkdir()
    if videos and not _KNOWN_SUFFIXES & {video.suffix.lower() for video in videos}:
        raise TriCDError(
            f"datasets does not take files such as {min(videos).name} for videos. "
            f"Convert them to one of {', '.join(sorted(_KNOWN_SUFFIXES))}."
        )
    copies: dict[Path, str] = {}
    taken: set[str] = set()
    for video in sorted(videos):
        name = video.name.lstrip(".")
        copies[video] = (
            f"videos/{len(copies)}/{name}" if name.lower() in taken else f"videos/{name}"
        )
        taken.add(name.lower())
        (folder / copies[video]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(video, folder / copies[video])
    return copies


def _table(columns: Columns, rows: Rows, copies: dict[Path, str] | None) -> pyarrow.Table:
    arrays = {}
    for name, kind in columns.items():
        if kind == "video" and copies is not None:
            arrays["file_name"] = pyarrow.array([copies[row[name]] for row in rows], "string")
        else:
            arrays[name] = pyarrow.array([row.get(name) for row in rows], _ARROW.get(kind, kind))
    return pyarrow.table(arrays)


def _feature(kind: str) -> dict[str, Any]:
    """A column's type as a dataset card writes it."""
    if kind == "strings":
        return {"sequence": "string"}
    return {"dtype": {"video": {"decode": False}} if kind == "video" else kind}
