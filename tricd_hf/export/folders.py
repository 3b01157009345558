"""Writing an export's folders whole or not at all, and uploading them."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tricd_hf.errors import TriCDError
from tricd_hf.files import refuse_existing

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
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError

    api, repo_id = HfApi(), f"{owner}/{folder.name}"
    # The bases are OSError and the error of whichever HTTP library the client is built on.
    failures: tuple[type[Exception], ...] = (ValueError, *HfHubHTTPError.__bases__)
    try:
        sdk = "static" if repo_type == "space" else None
        url = api.create_repo(
            repo_id, repo_type=repo_type, private=private, exist_ok=True, space_sdk=sdk
        )
        exposed = private and not api.repo_info(repo_id, repo_type=repo_type).private
        if not exposed:
            api.upload_folder(repo_id=repo_id, repo_type=repo_type, folder_path=folder)
    except failures as error:
        reason = str(error).strip().partition("\n")[0]
        raise TriCDError(
            f"{folder} is written, but {repo_id} could not be uploaded: {reason}\n"
            "Check the owner's name and the network, run `hf auth login`, then add --overwrite."
        ) from error
    if exposed:
        raise TriCDError(f"{repo_id} exists and is public. Make it private, or pass --public.")
    return str(url)
