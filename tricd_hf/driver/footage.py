"""One request's video, and which of its frames a question is shown."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np

from tricd_hf import defaults
from tricd_hf.data.benchmarks import protocol
from tricd_hf.driver.settings import SEARCH, Settings
from tricd_hf.errors import TriCDError
from tricd_hf.video.reading import CountCheck, Video, VideoSource, read_video, video_length
from tricd_hf.video.search import FrameSearch
from tricd_hf.video.sources import open_video
from tricd_hf.video.stretches import check_every, check_times, stretches

# Raw frames are large, so few videos are decoded at a time.
DECODING = threading.Semaphore(4)


@dataclass(frozen=True, eq=False)
class Frames:
    """The frames for one question.

    Args:
        video: They themselves.
        moments: For each query, the second at which it matches best. Empty for even frames.
        gap: How many seconds of the video each even frame stands for; 0 for searched ones.
    """

    video: Video
    moments: tuple[float, ...] = ()
    gap: float = 0.0

    @property
    def are_sparse(self) -> bool:
        return self.gap > defaults.LONGEST_GAP

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user must know about them."""
        if not self.are_sparse:
            return ()
        return (
            f"The model saw one frame for every {self.gap:.0f} seconds, and nothing between them. "
            "Take more frames or a shorter part, or for a question set the sampling to search.",
        )


class Footage:
    """A video that is opened once, and read only when frames are needed. Threads may share it.

    Args:
        source: Anything that `read_video` takes, or what it returned.
        settings: How many frames to take, how large, and how.
        start: With `end`, the part of the video to take them from, in seconds.
        check: As `read_video`'s `check_count`.
        search_options: Further arguments of `FrameSearch`.
    """

    def __init__(
        self,
        source: VideoSource | Video,
        settings: Settings,
        start: float | None = None,
        end: float | None = None,
        check: CountCheck | None = None,
        **search_options: Any,
    ) -> None:
        check_times(start, end)
        self.settings = settings
        self._source, self._start, self._end = source, start, end
        self._check, self._search_options = check, search_options
        self._frames: dict[tuple[str, ...], Frames] = {}
        self._lock = threading.RLock()
        if isinstance(source, Video):
            times = source.timestamps
            self._frames[()] = Frames(source, gap=(times[-1] - times[0]) / len(times))

    @property
    def was_read(self) -> bool:
        """Whether the user chose the frames, by reading the video first."""
        return isinstance(self._source, Video)

    @property
    def video(self) -> Video:
        """Its even frames."""
        return self.frames().video

    @property
    def seconds(self) -> float:
        """The length of the part between `start` and `end`."""
        return self._search.seconds

    def frames(self, queries: Sequence[str] = (), may_search: bool = False) -> Frames:
        """Those that match `queries` if the video is to be searched, and otherwise even ones.

        Args:
            queries: What a question or a sentence is about.
            may_search: Whether a long video is searched although the user did not ask for that.
        """
        with self._lock:
            key = tuple(queries) if queries and self.is_searched(may_search) else ()
            if key not in self._frames:
                with DECODING:
                    frames = self._find(key) if key else self._even()
                # Each question of a long list may have frames of its own.
                self._frames = dict(list(self._frames.items())[-3:]) | {key: frames}
            return self._frames[key]

    def around(self, second: float) -> "Footage":
        """The few seconds about a moment that the search has found."""
        start = max(second - defaults.MOMENT / 2, self._start or 0)
        end = min(second + defaults.MOMENT / 2, (self._start or 0) + self.seconds)
        return self.part(start, end, sampling="middle", may_search=False)

    def part(self, start: float, end: float, **changes: Any) -> "Footage":
        """The same video between two times, with `changes` to its settings."""
        settings = replace(self.settings, **changes)
        return Footage(self._opened, settings, start, end, self._check, **self._search_options)

    def stretches(self, every: float) -> Sequence[tuple[float, float]]:
        """The start and end of each stretch of `every` seconds. With 0 there is one."""
        check_every(every)
        if self.was_read:
            raise TriCDError("This Video is read already, so it cannot be cut. Give the path.")
        start = self._start or 0.0
        end = start + self.seconds  # It may be a single moment.
        return stretches(start, end, every or self.seconds, None) or [(start, end)]

    def is_searched(self, may_search: bool) -> bool:
        """Whether a question about something gets frames of its own. See `frames`."""
        settings = self.settings
        if self.was_read or settings.sampling == SEARCH:
            return not self.was_read
        if not (may_search and settings.may_search and settings.frames):
            return False
        return self.seconds / settings.frames > defaults.LONGEST_GAP

    def _even(self) -> Frames:
        settings, read = self.settings, partial(read_video, self._opened)
        sampling = defaults.SAMPLING if settings.sampling == SEARCH else settings.sampling
        read = partial(read, start=self._start, end=self._end, fps=settings.fps, sampling=sampling)
        if settings.protocol and settings.frames and settings.max_pixels:
            video = self._by_protocol(read, settings.frames, settings.max_pixels)
        else:
            video = read(settings.frames, max_pixels=settings.max_pixels, check_count=self._check)
        return Frames(video, gap=self.seconds / len(video.frames) if video.total_frames > 1 else 0)

    def _by_protocol(self, read: partial[Video], most: int, max_pixels: int) -> Video:
        """As many frames, and as large, as the Video-ToC protocol takes."""
        (seconds, available), check = video_length(self._opened), self._check
        part = min(self._end or seconds, seconds) - (self._start or 0)
        # The protocol rounds from the source's own size, which a shrunk frame no longer has.
        width, height = self._opened.size()
        height, width = protocol.frame_size(height, width, max_pixels)
        video = read(
            protocol.frame_count(part, available, most),
            max_pixels=4 * max_pixels,
            check_count=check and (lambda count, _: check(count, (height, width))),
        )
        how = cv2.INTER_AREA if video.frames.shape[1] > height else cv2.INTER_CUBIC
        sized = [cv2.resize(frame, (width, height), interpolation=how) for frame in video.frames]
        return replace(video, frames=np.stack(sized))

    def _find(self, queries: Sequence[str]) -> Frames:
        settings = self.settings
        count = settings.frames or max(1, round(self.seconds * (settings.fps or 0)))
        video, moments = self._search.find(queries, count, settings.max_pixels, self._check)
        return Frames(replace(video, was_searched=True), moments)

    @cached_property
    def _opened(self) -> Any:
        return open_video(self._source)  # type: ignore[arg-type]

    @cached_property
    def _search(self) -> FrameSearch:
        model = self.settings.search_model
        return FrameSearch(self._opened, self._start, self._end, model, **self._search_options)
