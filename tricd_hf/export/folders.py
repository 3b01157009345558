"""Writing an export's folders whole or not at all, and uploading them."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tricd_hf.errors import TriCDError
from tricd_hf.files import refuse_existing
from tricd_hf.hub import upload

_STAMP = "<!-- Written by tricd export"


def check_target(target: Path, overwrite: bool) -> None:
    """`overwrite` replaces an earlier export, and never another folder of that name."""
    refuse_existing(target, overwrite)
    card = target / "README.md"
    if target.exists() and not (card.is_file() and _STAMP.encode() in card.read_bytes()):
        raise TriCDError(f"{target} is not an earlier export, so it stays. Choose another folder.")


@contextmanager
def building(target: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        yield new
        with (new / "README.md").open("a", encoding="utf-8") as card:
            card.write(f"\n{_STAMP}, format 1 -->\n")
        if target.exists():
            shutil.move(target, Path(scratch, "old"))
        new.rename(target)


def push(folder: Path, owner: str, repo_type: str, private: bool) -> str:
    """Upload the folder under its own name, and return its address."""
    try:
        return upload(folder, f"{owner}/{folder.name}", repo_type, private)
    except TriCDError as error:
        raise TriCDError(f"{error}\n{folder} is written, so add --overwrite next time.") from error
