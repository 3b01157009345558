"""A dataset in the Hub's layout: `<split>/metadata.parquet` beside the videos, and a card."""

import copy
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
_CARD: dict[str, dict[str, Any]] = {
    "strings": {"sequence": "string"},
    "video": {"dtype": {"video": {"decode": False}}},
}


@dataclass(frozen=True)
class Config:
    name: str
    columns: Mapping[str, str]
    """Name -> `video`, `strings`, or the name of an Arrow type."""
    splits: Mapping[str, Sequence[Mapping[str, Any]]]
    """Rows, whose `video` is a Path or None."""


def write_dataset(folder: Path, card: str, configs: Sequence[Config]) -> None:
    """Without videos, the tables are plain Parquet files and their `video` column is empty."""
    copies = {
        split: _copy_videos(
            {row["video"] for c in configs for row in c.splits[split]} - {None}, folder / split
        )
        for split in configs[0].splits
    }
    has_videos = any(copies.values())
    entries = []
    for config in configs:
        # Beside videos the library reads only `metadata`, so a second config needs another suffix.
        suffix = "parquet" if config.name == "default" else "jsonl"
        table = f"metadata.{suffix}" if has_videos else f"{config.name}.parquet"
        for split, rows in config.splits.items():
            data = _table(config.columns, rows, copies[split] if has_videos else None)
            if table.endswith(".jsonl"):
                write_text(folder / split / table, json_lines(data.to_pylist()))
            else:
                pyarrow.parquet.write_table(data, folder / split / table)
        entries.append(_card_entry(config, table, has_videos))
    page = DatasetCard(card)
    page.data["configs"] = entries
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


def _table(
    columns: Mapping[str, str], rows: Sequence[Mapping[str, Any]], copies: dict[Path, str] | None
) -> pyarrow.Table:
    arrays = {}
    for name, kind in columns.items():
        if kind == "video" and copies is not None:
            arrays["file_name"] = pyarrow.array([copies[row[name]] for row in rows], "string")
        else:
            arrays[name] = pyarrow.array([row.get(name) for row in rows], _ARROW.get(kind, kind))
    return pyarrow.table(arrays)


def _card_entry(config: Config, table: str, has_videos: bool) -> dict[str, Any]:
    patterns = [table, "videos/**"] if has_videos else [table]
    return {
        "config_name": config.name,
        "data_files": [
            {"split": split, "path": [f"{split}/{pattern}" for pattern in patterns]}
            for split in config.splits
        ],
        # Copies, because YAML writes an object that it meets twice as an alias.
        "features": [
            {"name": name, **copy.deepcopy(_CARD.get(kind, {"dtype": kind}))}
            for name, kind in config.columns.items()
        ],
    }
