"""The three splits, and the files in a user's folder that hold them."""

from pathlib import Path

from tricd_hf.data.tables import READERS
from tricd_hf.errors import TriCDError

SPLITS = ("train", "validation", "test")
_NAMES = {name: name for name in SPLITS} | dict.fromkeys(("val", "valid", "dev"), "validation")


def split_named(name: str) -> str | None:
    """The split that a file's stem, such as "Train" or "dev", stands for."""
    return _NAMES.get(name.lower())


def split_files(folder: Path) -> dict[str, Path]:
    """The table of each split that has one, in the order of `SPLITS`."""
    files: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        split = file.suffix.lower() in READERS and split_named(file.stem)
        if split and files.setdefault(split, file) != file:
            raise TriCDError(f"{files[split]} and {file} are both the {split} split. Keep one.")
    if not files:
        raise TriCDError(f"{folder} has no file named train, validation or test. Name the file.")
    return {split: files[split] for split in SPLITS if split in files}
