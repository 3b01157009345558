"""Finding, recognising and writing files, so that a crash loses nothing."""

import errno
import hashlib
import json
import os
import platform
import re
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from tricd_hf.errors import MissingFileError, TriCDError, row_error
from tricd_hf.progress import note

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_SCRATCH = re.compile(r"\.((?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-)?[0-9a-f]{32}\.partial")
_DAY = 24 * 3600
_CLOCK_TICK = 0.05  # Seconds within which two changes of a file may get the same time.
_digests: dict[str, str] = {}


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expand `~`. A `~name` that is no user stays as it is, where `Path.expanduser` raises."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def walk(folder: Path) -> Iterator[Path]:
    """The files in and below a folder, in order, without hidden ones.

    Links are followed. A folder that several lead to is visited once, so that a loop ends.
    """

    def unreadable(error: OSError) -> None:
        note(f"{error.filename} is left out: {error.strerror}.")

    # A folder that lies below `folder` is listed in its own place, and not under a link to it.
    tops, seen = [folder], set(folder.resolve().parents)
    for top in tops:
        for parent, folders, files in os.walk(top, onerror=unreadable):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            tops += [path for name in folders if (path := Path(parent, name)).is_symlink()]
            yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def content_digest(
    path: Path, known: MutableMapping[str, str] | None = None, suffixes: tuple[str, ...] = ("",)
) -> str:
    """A digest of all of a file, or of the names and contents of a folder's own visible files.

    Args:
        path: A file, or a folder of frames.
        known: Earlier digests, by the files' sizes, times and inodes, so that an unchanged file
            is not read again. It is added to, and can be stored as JSON. By default, the digests
            are remembered until the process ends.
        suffixes: Of a folder, only the files with these endings count.
    """
    known, is_folder = _digests if known is None else known, path.is_dir()
    inside = (f for f in path.glob("[!.]*") if f.name.lower().endswith(suffixes) and f.is_file())
    files = sorted(inside) if is_folder else [path]
    stats = [file.stat() for file in files]
    names = [file.name for file in files] if is_folder else []
    stamp = json_digest(
        [names, [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats]]
    )
    if stamp in known:
        return known[stamp]
    # Wait for the clock to pass the last change, so that any further change moves the times.
    youngest = max((stat.st_ctime for stat in stats), default=0)
    time.sleep(min(max(youngest + _CLOCK_TICK - time.time(), 0), _CLOCK_TICK))
    return known.setdefault(stamp, json_digest([names, list(map(file_digest, files))]))


def file_digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def digest(content: str | bytes, length: int = 16) -> str:
    """The start of its SHA-256. Stored names rest on it."""
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:length]


def json_digest(value: Any, length: int = 16) -> str:
    """The `digest` of anything that JSON can hold."""
    return digest(json.dumps(value, sort_keys=True, default=str), length)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds.

    Errors name `path`, not the scratch file. Scratch files of killed processes are removed.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path.parent)
    scratch = path.with_name(f".{_HOST}-{os.getpid()}-{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield scratch
        with scratch.open("r+b") as file:  # else a power cut could leave an empty file
            os.fsync(file.fileno())
        scratch.replace(path)
    except TriCDError as error:
        error.args = (str(error).replace(scratch.name, path.name),)
        raise
    except OSError as error:
        # A failed write names no file.
        is_full = not error.filename and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if is_full or scratch.name in str(error.filename):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def _remove_abandoned(folder: Path) -> None:
    """Delete scratch files whose process on this machine has ended, and any that are a day old."""
    for file in folder.glob(".*.partial*"):
        if match := _SCRATCH.match(file.name):
            ended = match["host"] == _HOST and not psutil.pid_exists(int(match["pid"]))
            with suppress(OSError):  # Another process may be removing it too.
                if ended or time.time() - file.stat().st_mtime > _DAY:
                    file.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=2) + "\n")


def json_lines(rows: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise TriCDError(f"{path} already exists. Choose another path, or pass --overwrite.")


def append_journal(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Add rows to a JSON Lines file for good, dropping a last line that a crash cut short."""
    with path.open("a+b") as file:
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                file.seek(0)
                file.truncate(file.read().rfind(b"\n") + 1)
        file.write(json_lines(rows).encode())
        file.flush()
        os.fsync(file.fileno())


def read_journal(path: Path) -> Iterator[dict[str, Any]]:
    """The whole rows that `append_journal` wrote; none if the file is not there yet."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if not line.endswith(b"\n") or not line.strip():
                continue
            try:
                yield json.loads(line)
            except ValueError as error:
                raise TriCDError(
                    f"{path}, line {number}, is damaged. Delete that line and run again."
                ) from error


def read_text(path: Path) -> str:
    """The text of a file in UTF-8 or UTF-16."""
    if os.path.isdir(path) or not os.path.exists(path):  # noqa: PTH110, PTH112 - A name may be long.
        raise MissingFileError(f"There is no file {path}. Check the path.")
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = 'the text is not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").'
        raise row_error(path, line, problem) from error
