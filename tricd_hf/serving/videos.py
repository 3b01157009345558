"""From a request's media to the driver's footage, within the server's limits."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from hashlib import sha256
from typing import Any

from cachetools import LRUCache

from tricd_hf.driver.footage import DECODING, Footage
from tricd_hf.driver.model import Model
from tricd_hf.serving import limits
from tricd_hf.serving.errors import ApiError
from tricd_hf.serving.media import MediaFetcher, inline_frames
from tricd_hf.serving.schema import FrameOptions
from tricd_hf.video.images import ImageList
from tricd_hf.video.interruption import interruptible
from tricd_hf.video.sources import open_video

CHOICES = {"frames", "fps", "max_pixels", "sampling"}
KEPT_BYTES = 256 * 2**20  # of videos and their frames, for further requests
LONGEST_STEP = 3  # seconds; a longer pause between two packets is a wait for something else


class FootageCache:
    """Decodes a video once for all requests that ask for the same even frames of it."""

    def __init__(self, model: Model, media: MediaFetcher) -> None:
        self._model, self._media, self._lock = model, media, threading.Lock()
        # Each footage is kept with the bytes of its reader, and those of its frames.
        self.kept: LRUCache[object, Any] = LRUCache(KEPT_BYTES, lambda entry: sum(entry[1:]))

    def open(
        self,
        media: str | list[str],
        choice: FrameOptions,
        may_search: bool = False,
        times: tuple[float, ...] = (),
        shared: bool = True,
    ) -> Footage:
        """One that is searched is the request's own, since each search locks it.

        Args:
            media: A video's URL, or those of its frames, which may have `times`.
            shared: If false, it is the request's own in any case, and nothing is decoded yet.
        """
        settings = self._model.settings
        if images := media if isinstance(media, list) else inline_frames(media):
            if len(images) > (most := self._most_frames):
                raise ApiError(f"Too many images: {len(images)}, and the limit is {most}.")
            settings = settings.choosing("ends", frames=len(images))  # The client has chosen them.
        files, part = self._media.fetch(images or [str(media)]), (choice.start, choice.end)
        settings = settings.choosing(**choice.model_dump(include=CHOICES))
        key = (not images, *(sha256(file).digest() for file in files), times, settings, part)
        with self._lock:
            footage, size, _ = self.kept.get(key, (None, 0, 0))
        if footage is None or not shared or footage.is_searched(may_search):
            source = ImageList(files, "The images", times or None) if images else files[0]
            with DECODING:
                opened = open_video(source)
                # A reader keeps its first frame at full size, however small the file is.
                size = sum(map(len, files)) + 4096 + (0 if images else 4 * math.prod(opened.size()))
            check = partial(self._check, settings.max_pixels)
            search: dict[str, Any] = {"limits": limits.SEARCH, "progress": False}
            footage = Footage(opened, settings, *part, check, device=self._model.device, **search)
            if not shared or footage.is_searched(may_search):
                return footage
            with self._lock, suppress(ValueError):  # One that is too large is not kept.
                footage = self.kept.setdefault(key, (footage, size, 0))[0]
        entry = (footage, size, footage.video.frames.nbytes)
        with self._lock, suppress(ValueError):
            self.kept[key] = entry
        return footage

    @property
    def _most_frames(self) -> int:
        return max(limits.FRAMES, self._model.settings.frames or 0)

    def _check(self, max_pixels: int | None, count: int, size: tuple[int, int]) -> None:
        if count > (most := self._most_frames) or count * size[0] * size[1] > limits.PIXELS:
            raise ApiError(
                f"{count:,} frames of {size[1]}x{size[0]} are over the limit of {most} frames "
                f'or {limits.PIXELS:,} pixels. Set "frames" or "max_pixels" under "tricd".'
            )
        self._model.check_video(max_pixels, count, size)


def bounded_reading(raise_if_left: Callable[[], None]) -> AbstractContextManager[None]:
    """In this block, fetching and decoding end when time is up or the client has left."""
    spent, last = 0.0, time.monotonic()

    def check() -> None:
        nonlocal spent, last
        raise_if_left()
        now = time.monotonic()
        spent, last = spent + min(now - last, LONGEST_STEP), now
        if spent > limits.DECODE_SECONDS:
            raise ApiError(
                f"Reading the video took over {limits.DECODE_SECONDS} seconds. "
                "Send a shorter or smaller one, or its frames as images."
            )

    return interruptible(check, limits.PIXELS)
