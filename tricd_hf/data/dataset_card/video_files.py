"""OmniVCHall's videos, found by their stems: in a folder, in zip archives or on the Hub."""

import hashlib
import shutil
import zipfile
from collections.abc import Iterable
from pathlib import Path

from .release import ReleaseError, cache_folder, holds_video, scratch_path

REPOSITORY = "BMReturn/OmniVCHall"


def find_videos(ids: Iterable[str], files: Iterable[Path], download: bool) -> dict[str, Path]:
    """Video id -> file, for those among `files`. With `download`, the Hub supplies the rest."""
    wanted = set(ids)
    found: dict[str, Path] = {}
    for path in _candidates(files):
        if len(found) < len(wanted):
            found |= _videos_in(path, wanted - found.keys())
    if download and len(found) < len(wanted):
        found |= _download(wanted - found.keys())
    return found


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _candidates(files: Iterable[Path]) -> list[Path]:
    """Loose videos first, so that an archive is opened only for what is still missing."""
    return sorted(filter(holds_video, files), key=_is_archive)


def _videos_in(path: Path, wanted: set[str]) -> dict[str, Path]:
    if not _is_archive(path):
        return {path.stem: path} if path.stem in wanted else {}
    found = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                name = Path(member.filename.replace("\\", "/"))
                if name.stem in wanted and holds_video(name) and not _is_archive(name):
                    found[name.stem] = _unpack(archive, member, name.name)
    except zipfile.BadZipFile as error:
        raise ReleaseError(f"{path} is a damaged archive. Fetch it again.") from error
    return found


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> Path:
    """Only the file's own name is used, so an archive cannot write outside the cache."""
    content = hashlib.sha256(f"{member.CRC} {member.file_size}".encode()).hexdigest()[:16]
    path = cache_folder("videos") / content / name
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        scratch = scratch_path(path)
        try:
            with archive.open(member) as source, scratch.open("wb") as target:
                shutil.copyfileobj(source, target)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    return path


def _download(wanted: set[str]) -> dict[str, Path]:
    import huggingface_hub as hub

    found: dict[str, Path] = {}
    cure = "Put the videos in the data directory (--data-dir or OMNIVCHALL_DIR)."
    try:
        cached = hub.snapshot_download(REPOSITORY, repo_type="dataset", local_files_only=True)
        found = find_videos(wanted, Path(cached).rglob("*"), download=False)
    except OSError:
        pass  # Nothing was downloaded before.
    try:
        complete = len(found) == len(wanted)
        names = [] if complete else hub.list_repo_files(REPOSITORY, repo_type="dataset")
        for name in _candidates(map(Path, names)):
            missing = wanted - found.keys()
            if name.stem in missing or (missing and _is_archive(name)):
                path = hub.hf_hub_download(REPOSITORY, name.as_posix(), repo_type="dataset")
                found |= _videos_in(Path(path), missing)
    except ReleaseError:
        raise
    except Exception as error:  # The client's HTTP library, and so its errors, vary by version.
        reason = str(error).strip().partition("\n")[0]
        raise ReleaseError(
            f"Could not download {len(wanted) - len(found)} videos from {REPOSITORY} "
            f"({type(error).__name__}: {reason}). {cure}"
        ) from error
    if missing := wanted - found.keys():
        raise ReleaseError(
            f"{REPOSITORY} lacks {len(missing)} of the videos, such as {min(missing)}. {cure}"
        )
    return found
