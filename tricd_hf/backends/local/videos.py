"""The videos that a local model has seen lately, so that further questions on them are cheap."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cachetools import LRUCache

from tricd_hf import defaults
from tricd_hf.backbones.family import Family
from tricd_hf.backbones.state import model_state
from tricd_hf.backends.local.backend import LocalBackend, Prefix
from tricd_hf.errors import TriCDError
from tricd_hf.video.reading import Video


class VideoCache:
    """A backend for each video, found by the video's content. It is not thread-safe.

    Args:
        max_bytes: The limit for all videos together. The least recently used go first, and the
            latest stays whatever its size.
    """

    def __init__(self, max_bytes: int = defaults.CACHE_BYTES) -> None:
        if not (isinstance(max_bytes, int | float) and max_bytes >= 0):
            raise TriCDError(f"cache_bytes must be a number, 0 or more, not {max_bytes!r}.")
        self._max_bytes = max_bytes
        self._backends: dict[tuple[Any, ...], tuple[LocalBackend, int]] = {}  # the oldest first
        self._shared: LRUCache[Any, Prefix] = LRUCache(1)
        self._state: Any = None

    @contextmanager
    def open(
        self, family: Family, video: Video | None, max_pixels: int | None = None
    ) -> Iterator[LocalBackend]:
        """The backend for `video`. What it computes inside the block is kept, and counted."""
        if self._state != (state := model_state(family.model)):
            self.clear()
            self._state = state
        key = (video and fingerprint(video), max_pixels)
        backend, size = self._backends.pop(key, (None, 0))
        self._evict(keep=0)
        backend = backend or LocalBackend.of_video(family, video, max_pixels, self._shared)
        self._backends[key] = (backend, size)  # A block inside this one finds the same backend.
        try:
            yield backend
        finally:
            self._backends[key] = (backend, backend.nbytes + (video.frames.nbytes if video else 0))
            self._evict(keep=1)

    @property
    def nbytes(self) -> int:
        return sum(size for _, size in self._backends.values())

    def clear(self) -> None:
        self._backends.clear()
        self._shared.clear()

    def _evict(self, keep: int) -> None:
        while len(self._backends) > keep and self.nbytes > self._max_bytes:
            del self._backends[next(iter(self._backends))]


def fingerprint(video: Video) -> str:
    """Equal for videos that give a model the same input."""
    digest = hashlib.sha256(video.frames.tobytes())
    timing = (video.timestamps, video.duration, video.fps, video.total_frames, video.was_searched)
    digest.update(repr((video.frames.shape, timing)).encode())
    return digest.hexdigest()
