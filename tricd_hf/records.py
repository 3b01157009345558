"""Stored JSON records: their format's version, their settings, and what of them is handed on."""

import json
import os
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from tricd_hf.errors import MissingFileError, TriCDError

_MODEL_KEYS = ("model", "saliency_model")
_PATH_KEYS = (*_MODEL_KEYS, "base_model", "run", "questions", "video")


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


def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`dict(pairs)`, but a repeated name is a ValueError, where its first value would be lost."""
    row = dict(pairs)
    if len(row) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"the name {max(names, key=names.count)!r} is used twice")
    return row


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


def changed_settings(before: Mapping, now: Mapping, *optional: str) -> list[str]:
    """Those in `now` that a stored record has another value for. An `optional` may be unknown."""

    def is_same(name: str, stored: Any, given: Any) -> bool:
        if None in (stored, given):
            # Release 0.1.0 also named saliency models that it never used.
            return stored is given or name in ("saliency_model", *optional)
        if name not in _MODEL_KEYS:
            return stored == given
        # A model's folder may be spelt in several ways, and may have been stored by its name alone.
        path = Path(given)
        return Path(stored).resolve() == path.resolve() or stored == path.absolute().name

    as_stored = json.loads(json.dumps(dict(now), default=str))
    return [name for name, value in as_stored.items() if not is_same(name, before.get(name), value)]
