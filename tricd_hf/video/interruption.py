"""Bounds on reading videos that come from strangers. They hold for all reading inside a block."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)
frame_pixel_limit: ContextVar[int | None] = ContextVar("frame_pixel_limit", default=None)


@contextmanager
def interruptible(check: Callable[[], None], frame_pixels: int | None = None) -> Iterator[None]:
    """Bound all reading that this thread does inside the block.

    Args:
        check: Called before each packet or picture. It ends the reading by raising.
        frame_pixels: A stored frame with more pixels is refused before it is decoded.
    """
    check_before, limit_before = _check.set(check), frame_pixel_limit.set(frame_pixels)
    try:
        yield
    finally:
        _check.reset(check_before)
        frame_pixel_limit.reset(limit_before)


def interruptibly(items: Iterable[T]) -> Iterator[T]:
    """The items of a loop that may be long, with the enclosing block's check before each."""
    for item in items:
        _check.get()()
        yield item
