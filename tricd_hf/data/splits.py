"""The three splits, and the files in a user's folder that hold them."""

from pathlib import Path

from tricd_hf.data.tables import READERS

SPLITS = ("train", "validation", "test")
_NAMES = {name: name for name in SPLITS} | dict.fromkeys(("val", "valid", "dev"), "validation")


def split_named(name: str) -> str | None:
    """The split that a file's stem, such as "Train" or "dev", stands for."""
    return _NAMES.get(name.lower())


def split_files(folder: Path) -> list[tuple[str, Path]]:
    """Each table that is named after a split, with that split, in the order of `SPLITS`."""
    tables = sorted(file for file in folder.iterdir() if file.suffix.lower() in READERS)
    return [(split, file) for split in SPLITS for file in tables if split_named(file.stem) == split]
