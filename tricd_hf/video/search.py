"""Choosing the frames of a long video by what a question asks about.

The video is cut into equal stretches, and one frame of each is compared with the queries. The best
stretches are then halved, until they are short. So the work grows with the root of the length:
5 minutes take about 80 frames, and an hour about 240.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tricd_hf.errors import TriCDError
from tricd_hf.progress import track
from tricd_hf.video.index import FrameIndex
from tricd_hf.video.interruption import interruptibly
from tricd_hf.video.reading import CountCheck, Video, VideoPart, recounting, shrunk
from tricd_hf.video.sources import VideoSource, open_video

if TYPE_CHECKING:
    import torch

    from tricd_hf.video.encoder import ImageTextEncoder

FINEST_SECONDS = 2  # A stretch is halved until it is this short.
HALVED_AT_ONCE = 3  # This many stretches are halved in a round, or one for each query.
EVEN_SHARE = 0.25  # of the frames that are returned
DUPLICATE_COSINE = 0.95


@dataclass(frozen=True)
class SearchLimits:
    """What a search may use.

    Args:
        seconds: A longer part of a video is refused.
        queries: More in one call are refused.
        disk_bytes: The size of all stored indexes together. At 0, nothing is stored on disk.
    """

    seconds: float = 6 * 3600
    queries: int = 256
    disk_bytes: int = 256 * 2**20


@dataclass
class FrameSearch:
    """Finds the frames of one video that match some texts.

    ```python
    video, moments = FrameSearch("film.mp4").find(["a girl aims a bow"], num_frames=8)
    ```

    Args:
        source: Anything that `read_video` takes. It is opened once, as `reader`.
        start: Search from this second on.
        end: Search up to this second.
        model: The Hub id or folder of a SigLIP or CLIP model. It is loaded when first needed.
        device: Where it runs. By default, on the best one that there is.
        limits: What a search may use.
        progress: Whether to show a bar on standard error while the video is indexed.
    """

    source: VideoSource
    start: float | None = None
    end: float | None = None
    model: str | None = None
    device: "str | torch.device | None" = None
    limits: SearchLimits = field(default_factory=SearchLimits)
    progress: bool = True

    def __post_init__(self) -> None:
        self.reader = open_video(self.source)
        self.seconds = VideoPart(self.reader, self.start, self.end).seconds

    def find(
        self,
        queries: Sequence[str],
        num_frames: int,
        max_pixels: int | None = None,
        check_count: CountCheck | None = None,
    ) -> tuple[Video, tuple[float, ...]]:
        """The frames that match best, with some even ones that show the rest of the video.

        With them comes, for each query, the second at which it matches best. That frame is among
        them, unless there are more queries than frames.

        Args:
            queries: They take turns to choose a frame. There must be at least one.
            num_frames: How many frames to return.
            max_pixels: As for `read_video`.
            check_count: As for `read_video`. It is called before any frame is searched.
        """
        self._check_limits(queries)

        def find() -> tuple[Video, tuple[float, ...]]:
            part = VideoPart(self.reader, self.start, self.end)
            size = part.checked_size(min(num_frames, len(part.numbers)), max_pixels, check_count)
            texts = np.stack([self._encoder.embed_text(text) for text in interruptibly(queries)])
            try:
                numbers = self._explore(part, texts)
            finally:
                self._index.save()
            frames = self._embeddings(part, numbers)
            rankings = np.argsort(-texts @ frames.T, kind="stable")  # [queries, frames]
            chosen = [numbers[place] for place in _share_out(rankings, frames, num_frames)]
            video = part.read(_with_even_frames(part, chosen, num_frames), size)
            return video, part.times([numbers[place] for place in rankings[:, 0]])

        return recounting(find)

    def forget(self) -> None:
        """Delete this video's index, in memory and on disk."""
        self._index.clear()

    def _check_limits(self, queries: Sequence[str]) -> None:
        if len(queries) > self.limits.queries:
            raise TriCDError(
                f"{len(queries):,} things to look for are over the limit of "
                f"{self.limits.queries:,} for one search. Split the question or the text."
            )
        if self.seconds > self.limits.seconds:
            raise TriCDError(
                f"{self.reader.name}: {self.seconds:,.0f} s are over the limit of "
                f"{self.limits.seconds:,.0f} s for a search. Give a part with start and end "
                '(--start, --end), or take even frames: sampling="ends" (--sampling ends).'
            )

    @cached_property
    def _encoder(self) -> "ImageTextEncoder":
        from tricd_hf.video.encoder import load_encoder

        return load_encoder(self.model, self.device)

    @cached_property
    def _index(self) -> FrameIndex:
        return FrameIndex(self.reader.digest(), self._encoder.identity, self.limits.disk_bytes)

    def _explore(self, part: VideoPart, texts: np.ndarray) -> list[int]:
        """The frames that these queries lead to, whatever other frames the index holds."""
        # Stretches last a power of 2 seconds, and count from the file's first frame, so that
        # searches of different parts meet the same frames.
        length = 2.0 ** round(math.log2(max(math.sqrt(part.seconds) / 4, 0.5)))
        stretches: Iterable[int] = range(int(part.begin // length), int(part.finish // length) + 1)
        seen: set[int] = set()
        while True:
            frame_of = _frames_of(part, stretches, length)
            frames = self._embeddings(part, list(frame_of.values()))
            seen.update(frame_of.values())
            if length <= FINEST_SECONDS or not frame_of:
                return sorted(seen) or [part.numbers[0]]
            rankings = np.argsort(-texts @ frames.T, kind="stable")
            in_turns = dict.fromkeys(np.array(list(frame_of))[rankings.T.ravel()].tolist())
            best = list(in_turns)[: max(HALVED_AT_ONCE, len(texts))]
            stretches, length = sorted(2 * i + half for i in best for half in (0, 1)), length / 2

    def _embeddings(self, part: VideoPart, numbers: list[int]) -> np.ndarray:
        """[frames, width] for these ascending frames. Those that the index lacks are added."""
        known, times = self._index.embeddings, part.times(numbers)
        lacking = {n: time for n, time in zip(numbers, times, strict=True) if time not in known}
        if lacking:
            # A 16:9 frame of this area is still as high as the encoder's square.
            size = shrunk(self.reader.size(), 2 * self._encoder.side**2)
            pictures = self.reader.pictures(list(lacking), size)
            if self.progress and len(lacking) > 4 * HALVED_AT_ONCE:
                pictures = track(pictures, "Indexing the video", len(lacking))
            for picture, time in zip(interruptibly(pictures), lacking.values(), strict=True):
                known[time] = self._encoder.embed_frame(picture).astype(np.float16)
        return np.array([known[time] for time in times], np.float32)


def _frames_of(part: VideoPart, stretches: Iterable[int], length: float) -> dict[int, int]:
    """For each stretch that has frames, the one nearest its middle, of its key frames if any."""
    times, keys, found = part.source.timeline.times, part.source.key_frames, {}
    for stretch in stretches:
        bounds = np.searchsorted(times, [stretch * length, (stretch + 1) * length])
        first, stop = bounds.clip(part.numbers.start, part.numbers.stop)
        inside = keys[(first <= keys) & (keys < stop)]
        if len(numbers := inside if len(inside) else np.arange(first, stop)):
            found[stretch] = int(numbers[abs(times[numbers] - (stretch + 0.5) * length).argmin()])
    return found


def _share_out(rankings: np.ndarray, frames: np.ndarray, count: int) -> list[int]:
    """The rows of `frames` that the queries choose in turn, each from its own ranking."""
    # Each query gets its best frame, even if it looks like another's: two events before a fixed
    # camera can look much alike.
    chosen = list(dict.fromkeys(rankings[:, 0].tolist()))[:count]
    for place in rankings.T.ravel().tolist():
        if len(chosen) >= count - int(count * EVEN_SHARE):
            break
        if (frames[chosen] @ frames[place]).max() < DUPLICATE_COSINE:
            chosen.append(place)
    return chosen


def _with_even_frames(part: VideoPart, chosen: list[int], count: int) -> list[int]:
    """Fill up to `count` with the even frames that lie farthest from those chosen."""
    times, chosen = part.source.timeline.times, list(chosen)
    even = [number for number in part.even(count, "middle") if number not in chosen]
    while even and len(chosen) < count:
        distances = abs(times[even, None] - times[chosen]).min(1)
        chosen.append(even.pop(distances.argmax()))
    return sorted(chosen)
