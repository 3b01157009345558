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
from pathlib import Path, PureWindowsPath
from typing import Any

import psutil

from tricd_hf.errors import MissingFileError, TriCDError, row_error
from tricd_hf.progress import note

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_SCRATCH = re.compile(r"\.((?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-)?[0-9a-f]{32}\.partial")
_MODEL_KEYS = ("model", "saliency_model")
_PATH_KEYS = (*_MODEL_KEYS, "base_model", "run", "questions", "video")
_DAY = 24 * 3600
_CLOCK_TICK = 0.05  # Seconds within which two changes of a file may get the same time.
_digests: dict[str, str] = {}


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expand `~`. A `~name` that is no user stays as it is, where `Path.expanduser` raises."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def shareable(name: str | os.PathLike[str]) -> str:
    """A name that tells nothing of this machine, for files that are handed on.

    A Hub id, a URL and a path below the working directory stay as they are. Any other path, such
    as /home/ann/models/llava or ../llava, becomes its last part.
    """
    path = PureWindowsPath(text := os.fspath(name))  # It takes both kinds of slash.
    if "://" in text or not (path.anchor or text.startswith("~") or ".." in path.parts):
        return text
    return PureWindowsPath(os.path.normpath(text)).name


def shared(record: Any, key: str = "") -> Any:
    """A copy of JSON values in which whatever names a model, a folder or a file is `shareable`."""
    if isinstance(record, Mapping):
        return {name: shared(value, name) for name, value in record.items()}
    if isinstance(record, list):
        return [shared(value) for value in record]
    return shareable(record) if key in _PATH_KEYS and isinstance(record, str) else record


def changed_settings(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """The names of those in `now` that a stored record has another value for."""

    def is_same(name: str, stored: Any, given: Any) -> bool:
        if None in (stored, given):
            # A revision may be unknown, and release 0.1.0 also named saliency models it never used.
            return stored is given or name in ("revision", "saliency_model")
        if name not in _MODEL_KEYS:
            return stored == given
        # A model's folder may be spelt in several ways, and may have been stored by its name alone.
        path = Path(given)
        return Path(stored).resolve() == path.resolve() or stored == path.absolute().name

    as_stored = json.loads(json.dumps(dict(now), default=str))
    return [name for name, value in as_stored.items() if not is_same(name, before.get(name), value)]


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
    stamp = text_digest(
        [names, [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats]]
    )
    if stamp in known:
        return known[stamp]
    # Wait for the clock to pass the last change, so that any further change moves the times.
    youngest = max((stat.st_ctime for stat in stats), default=0)
    time.sleep(min(max(youngest + _CLOCK_TICK - time.time(), 0), _CLOCK_TICK))
    contents = []
    for file in files:
        with file.open("rb") as opened:
            contents.append(hashlib.file_digest(opened, "sha256").hexdigest())
    return known.setdefault(stamp, text_digest([names, contents]))


def digest(content: str | bytes, length: int = 16) -> str:
    """The start of its SHA-256. Stored names rest on it."""
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:length]


def text_digest(value: Any, length: int = 16) -> str:
    """The `digest` of anything that JSON can hold."""
    return digest(json.dumps(value, sort_keys=True, default=str), length)


def check_format(record: Any, newest: int, file: object, cure: str) -> int:
    """The `format_version` of a stored record. One that is missing or too new is refused.

    Args:
        record: What the file holds.
        newest: The newest version that the caller reads.
        file: Its name, for the message.
        cure: A sentence on what to do if it is no such record.
    """
    found = record.get("format_version") if isinstance(record, Mapping) else None
    if not isinstance(found, int):
        raise TriCDError(f"{file} is damaged, or is another kind of file. {cure}")
    if found > newest:
        raise TriCDError(
            f"{file} has format {found}, and this tricd_hf reads up to {newest}. Upgrade tricd_hf."
        )
    return found


def read_record(file: Path, newest: int, cure: str, *parts: str) -> dict[str, Any]:
    """A JSON file that passes `check_format`, and has an object under each key of `parts`."""
    if not file.is_file():
        raise MissingFileError(f"There is no file {file}. {cure}")
    try:
        record = json.loads(file.read_bytes(), object_pairs_hook=distinct)
    except ValueError as error:
        raise TriCDError(f"{file} is damaged ({error}). {cure}") from None
    check_format(record, newest, file, cure)
    if not all(isinstance(record.get(part), dict) for part in parts):
        check_format(None, newest, file, cure)
    return record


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
    if not os.path.isfile(path):  # noqa: PTH113 - Path raises on a long name
        raise MissingFileError(f"There is no file {path}. Check the path.")
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = 'the text is not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").'
        raise row_error(path, line, problem) from error


def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`dict(pairs)`, but a repeated name is a ValueError, where its first value would be lost."""
    row = dict(pairs)
    if len(row) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"the name {max(names, key=names.count)!r} is used twice")
    return row
