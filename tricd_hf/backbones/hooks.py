"""Watching a model that other threads may be running too."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

_thread = threading.local()


@contextmanager
def own_pass() -> Iterator[None]:
    """Mark this thread's forward calls as ours, so that no recorder takes them for `generate`'s."""
    outer, _thread.own = in_own_pass(), True
    try:
        yield
    finally:
        _thread.own = outer


def in_own_pass() -> bool:
    return getattr(_thread, "own", False)


@contextmanager
def calls_of(module: nn.Module) -> Iterator[list[tuple[tuple[Any, ...], Any]]]:
    """Collect the positional arguments and the output of this thread's calls of `module`."""
    calls = []
    owner = threading.get_ident()

    def record(module: nn.Module, arguments: tuple[Any, ...], output: Any) -> None:
        if threading.get_ident() == owner:
            calls.append((arguments, output))

    with module.register_forward_hook(record):
        yield calls


@contextmanager
def last_hidden_states(model: Any) -> Iterator[Callable[[], Tensor]]:
    """Gives a function for those of the one pass made inside, [rows, length, width]."""
    with calls_of(model.get_decoder()) as calls:
        yield lambda: calls[0][1][0]
