"""Makes `load_dataset("omnivchall")` and `evaluate.load("omnivchall_acc")` work in any folder.

Both libraries look a bare name up in the working directory and then on the Hub, where a new name
needs an owner. So their look-up is wrapped when they are imported. Other names pass through, and
a local dataset folder or metric script of the same name wins.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from wrapt import when_imported

import tricd_hf

DATASET = "omnivchall"
METRIC = "omnivchall_acc"


@functools.cache
def install() -> None:
    """Works before or after the libraries are imported, and imports neither."""
    _wrap("datasets.load", "dataset_module_factory", _find_dataset)
    _wrap("evaluate.loading", "evaluation_module_factory", _find_metric)


def _find_dataset(load: ModuleType, path: str) -> Any:
    # By its exact name: a clone called OmniVCHall also matches where case is ignored.
    if path != DATASET or (Path(path).is_dir() and Path(path) in Path().iterdir()):
        return None
    return load.DatasetModule(f"tricd_hf.data.dataset_card.{DATASET}", tricd_hf.__version__, {})


def _find_metric(loading: ModuleType, path: str) -> Any:
    if path != METRIC or Path(path, f"{path}.py").is_file():
        return None
    return loading.ImportableModule(f"tricd_hf.scoring.{METRIC}", tricd_hf.__version__)


def _wrap(module_name: str, name: str, find: Callable[[ModuleType, str], Any]) -> None:
    @when_imported(module_name)
    def replace(module: ModuleType) -> None:
        original = getattr(module, name)

        @functools.wraps(original)
        def factory(path: str, *args: Any, **kwargs: Any) -> Any:
            return find(module, path) or original(path, *args, **kwargs)

        # The library's `inspect` module holds its own reference, if it is loaded already.
        for holder in (module, sys.modules.get(f"{module.__package__}.inspect")):
            if getattr(holder, name, None) is original:
                setattr(holder, name, factory)
