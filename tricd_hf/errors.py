"""Mistakes that the user can cure. The command line prints them without a traceback."""

import importlib
from types import ModuleType


class TriCDError(ValueError):
    """Bad input. The message names the cause and the cure in one or two lines."""


class MissingFileError(TriCDError, FileNotFoundError):
    """A file or folder that the user named is not there."""


class MissingExtraError(TriCDError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which is not installed. "
            f'In a checkout of tricd_hf, run: pip install ".[{extra}]"'
        ) from error
