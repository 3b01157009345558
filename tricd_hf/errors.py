"""Mistakes that the user can cure. The command line prints them without a traceback."""

import importlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import ModuleType

OUT_OF_MEMORY = "Out of memory. Use fewer frames (--frames) or smaller ones (--max-pixels)."


class TriCDError(ValueError):
    """Bad input. The message names the cause and the cure in one or two lines."""


class MissingFileError(TriCDError, FileNotFoundError):
    """A file or folder that the user named is not there."""


class MissingExtraError(TriCDError, ImportError):
    """An optional dependency is not installed."""


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    """Log a warning that every question or token would otherwise repeat."""
    logging.getLogger("tricd_hf").warning(message)


def row_error(file: object, number: int, problem: object) -> TriCDError:
    return TriCDError(f"{file}, row {number}: {problem}")


@contextmanager
def in_row(file: object, number: int) -> Iterator[None]:
    """A mistake that is found in the block gets the file's name and the row's number."""
    try:
        yield
    except TriCDError as error:
        raise row_error(file, number, error) from None


@contextmanager
def validating(source: object, cure: str = "") -> Iterator[None]:
    """The first value that pydantic refuses in the block is named, with the `source` of it."""
    from pydantic import ValidationError

    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        problem = f"{source} has a bad value for {where}: {first['msg']}. {cure}"
        raise TriCDError(problem.strip()) from None


def is_out_of_memory(error: BaseException) -> bool:
    # The CPU allocator and MPS raise a plain RuntimeError. torch's own class goes by its name,
    # so that this module needs no torch.
    told = any(sign in str(error) for sign in ("can't allocate memory", "out of memory"))
    return told or isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which is not installed. "
            f'In a checkout of tricd_hf, run: pip install ".[{extra}]"'
        ) from error
