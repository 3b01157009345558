"""From a request's media to the driver's footage, within the server's limits."""

import hashlib
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial

from cachetools import LRUCache

from tricd_hf.driver.footage import DECODING, Footage
from tricd_hf.driver.model import Model
from tricd_hf.serving import limits
from tricd_hf.serving.errors import ApiError
from tricd_hf.serving.media import MediaFetcher, frames_in
from tricd_hf.serving.output import ReplyBuffer
from tricd_hf.serving.schema import FrameOptions
from tricd_hf.video.images import ImageList
from tricd_hf.video.interruption import interruptible
from tricd_hf.video.sources import open_video

KEPT_BYTES = 256 * 2**20  # of videos and their frames, for further requests
LONGEST_STEP = 3  # seconds; a longer pause between two packets is a wait for something else


class FootageCache:
    """Decodes a video once for all requests that ask for the same even frames of it."""

    def __init__(self, model: Model, media: MediaFetcher) -> None:
        self._model, self._media, self._lock = model, media, threading.Lock()
        self.kept: LRUCache[object, tuple[Footage, int]] = LRUCache(KEPT_BYTES, lambda v: v[1])

    def fetch(self, media: str | list[str], output: ReplyBuffer) -> bytes | list[bytes]:
        """The video's file, or the files of its frames."""
        urls = media if isinstance(media, list) else frames_in(media)
        if urls and len(urls) > self._most_frames:
            raise ApiError(f"Too many images: {len(urls)}, and the limit is {self._most_frames}.")
        with interruptible(output.raise_if_left):
            return self._media.fetch(urls) if urls else self._media.fetch([str(media)])[0]

    def open(
        self,
        source: bytes | list[bytes],
        times: tuple[float, ...] | None,
        choice: FrameOptions,
        may_search: bool,
    ) -> Footage:
        """A footage that is to be searched is the request's own, since each search locks it."""
        settings, files = self._model.settings, source if isinstance(source, list) else [source]
        if files is source:  # The client has chosen the frames.
            settings = settings.choosing("ends", frames=len(files))
        settings = settings.choosing(
            **choice.model_dump(include={"frames", "fps", "max_pixels", "sampling"})
        )
        part, digests = (choice.start, choice.end), [hashlib.sha256(f).digest() for f in files]
        key, size = (type(source), *digests, times, settings, part), sum(map(len, files)) + 4096
        with self._lock:
            footage, _ = self.kept.get(key, (None, 0))
        if footage is None or footage.is_searched(may_search):
            with DECODING:
                shown = ImageList(files, "The images", times) if files is source else source
                opened = open_video(shown)
            check = partial(self._check, settings.max_pixels)
            search = {"limits": limits.SEARCH, "progress": False, "device": self._model.device}
            footage = Footage(opened, settings, *part, check, **search)
            if footage.is_searched(may_search):
                return footage
            with self._lock, suppress(ValueError):  # One that is too large is not kept.
                footage, _ = self.kept.setdefault(key, (footage, size))
        size += footage.video.frames.nbytes
        with self._lock, suppress(ValueError):
            self.kept[key] = (footage, size)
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
    """Inside this block, reading videos ends when its time is used up or the client has left."""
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
