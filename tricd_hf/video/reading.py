"""Frames of a video, evenly in time, with their true times."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from tricd_hf import defaults
from tricd_hf.errors import TriCDError
from tricd_hf.video.container import FrameNotFoundError
from tricd_hf.video.reader import SAME_TIME, FrameReader
from tricd_hf.video.sources import VideoSource as VideoSource
from tricd_hf.video.sources import open_video
from tricd_hf.video.stretches import check_times

if TYPE_CHECKING:
    from transformers.video_utils import VideoMetadata

MAX_TOTAL_PIXELS = 1_000_000_000  # 3 GB of frames
SAMPLINGS = ("ends", "middle")

T = TypeVar("T")
CountCheck = Callable[[int, tuple[int, int]], None]


@dataclass(frozen=True, eq=False)
class Video:
    """What `read_video` returns. A processor takes `[video.frames]` and `[video.metadata]`.

    Args:
        frames: uint8 [T, H, W, 3], RGB.
        timestamps: When each of `frames` is shown, in seconds from the start of the file.
        duration: Of the whole file, in seconds.
        fps: The mean frame rate of the part that `frames` were taken from.
        total_frames: The number of frames in that part.
        backend: The reader that decoded it.
        was_searched: Whether a search chose the frames, so that neighbours may be unrelated.
    """

    frames: np.ndarray = field(repr=False)
    timestamps: tuple[float, ...]
    duration: float
    fps: float
    total_frames: int
    backend: str = "pyav"
    was_searched: bool = False

    @property
    def metadata(self) -> "VideoMetadata":
        """For a processor's `video_metadata=[...]`. New each time, as processors edit it."""
        from transformers.video_utils import VideoMetadata

        # Processors take a frame's time to be index / fps. At a variable frame rate that is true
        # only of fractional indices.
        indices = [time * self.fps for time in self.timestamps]
        return VideoMetadata(
            total_num_frames=self.total_frames,
            fps=self.fps,
            width=self.frames.shape[2],
            height=self.frames.shape[1],
            duration=self.duration,
            video_backend=self.backend,
            frames_indices=[round(at) if math.isclose(at, round(at)) else at for at in indices],
        )


def read_video(
    path: VideoSource,
    num_frames: int | None = None,
    *,
    fps: float | None = None,
    start: float | None = None,
    end: float | None = None,
    max_pixels: int | None = None,
    backend: str = "pyav",
    sampling: str = "ends",
    check_count: CountCheck | None = None,
) -> Video:
    """Read frames evenly in time. A single frame is the middle one.

    No frame is taken twice, so a short video gives fewer than were asked for.

    ```python
    video = read_video("clip.mp4", num_frames=4, start=2.0)
    ```

    Args:
        path: A video or a still image, as a path, an http(s) URL (a `str`), bytes or a binary file
            object. Or frames, which count as 3 a second: a folder of numbered pictures, a PIL
            image, a uint8 array [H, W, 3] or [T, H, W, 3], or a list of images. Or what
            `open_video` returned, so that a URL is fetched once for several calls.
        num_frames: How many frames to take; 8 unless this or `fps` is given.
        fps: Take this many frames for each second of video instead.
        start: Take frames from this time on, in seconds.
        end: Take frames up to this time. If it equals `start`, take the frame on show then.
        max_pixels: Shrink larger frames to at most this many pixels, keeping their shape.
        backend: "pyav" or "decord".
        sampling: "ends" goes from the first frame to the last. "middle" takes the middle of
            equal parts, and so passes over a title or a fade at either end.
        check_count: Called with the number of frames and their `(height, width)` before they
            are decoded. It may raise.
    """
    check_choice(num_frames, fps, max_pixels, sampling, SAMPLINGS)
    check_times(start, end)
    source = open_video(path, backend)

    def read() -> Video:
        part = VideoPart(source, start, end)
        count = max(1, round(fps * part.seconds)) if fps else num_frames or defaults.FRAMES
        numbers = part.even(count, sampling)
        return part.read(numbers, part.checked_size(len(numbers), max_pixels, check_count))

    return recounting(read)


class VideoPart:
    """The frames of an opened video from `start` to `end`, which are seconds in the file."""

    def __init__(self, source: FrameReader, start: float | None, end: float | None) -> None:
        self.source, timeline = source, source.timeline
        self.duration = source.delay + timeline.duration
        if start and (start > self.duration or start == self.duration != end):
            raise TriCDError(f"{source.name} lasts {self.duration:.2f} s, but start is {start} s.")
        # These two count from the first frame, which also stands for the time before it.
        self.begin, self.finish = (
            min(max(time - source.delay, 0), timeline.duration)
            for time in (start or 0, math.inf if end is None else end)
        )
        self.seconds = self.finish - self.begin
        # It has the frames whose times lie within it, or else the one that is on show meanwhile.
        first = int(np.searchsorted(timeline.times, self.begin - SAME_TIME))
        stop = int(np.searchsorted(timeline.times, self.finish + SAME_TIME, side="right"))
        self.numbers = range(min(first, stop - 1) if self.seconds else stop - 1, stop)

    def even(self, count: int, sampling: str) -> list[int]:
        """The numbers of up to `count` different frames. `sampling` is that of `read_video`."""
        if count >= len(self.numbers):
            return list(self.numbers)
        times = self.source.timeline.times[self.numbers.start : self.numbers.stop]
        first, last, rank = times[0], times[-1], np.arange(count)
        if sampling == "middle":
            middles = self.begin + (rank + 0.5) * self.seconds / count
            places = np.maximum(np.searchsorted(times, middles + SAME_TIME, side="right") - 1, 0)
        else:
            targets = np.linspace(first, last, count) if count > 1 else [(first + last) / 2]
            places = np.rint(np.interp(targets, times, np.arange(len(times)))).astype(int)
        # At a variable rate several targets can fall on one frame: move them to its neighbours.
        skipped = np.minimum(np.maximum.accumulate(places - rank), len(times) - count)
        return (self.numbers.start + skipped + rank).tolist()

    def times(self, numbers: list[int]) -> tuple[float, ...]:
        """When these frames are shown, in seconds from the start of the file."""
        return tuple((self.source.delay + self.source.timeline.times[numbers]).tolist())

    def checked_size(
        self, count: int, max_pixels: int | None, check_count: CountCheck | None
    ) -> tuple[int, int]:
        """The width and height of the frames, if `count` of them are within the limits."""
        width, height = shrunk(self.source.size(), max_pixels)
        if check_count:
            check_count(count, (height, width))
        if count * width * height > MAX_TOTAL_PIXELS:
            raise TriCDError(
                f"{self.source.name}: {count:,} frames of {width}x{height} are over the limit of "
                f"{MAX_TOTAL_PIXELS:,} pixels. Take fewer frames, or set max_pixels (--max-pixels)."
            )
        return width, height

    def read(self, numbers: list[int], size: tuple[int, int]) -> Video:
        """Decode the frames with these ascending numbers, at this width and height."""
        frames = np.empty((len(numbers), size[1], size[0], 3), np.uint8)
        for slot, picture in zip(frames, self.source.pictures(numbers, size), strict=True):
            slot[:] = picture
        timeline, total = self.source.timeline, len(self.numbers)
        mean_fps = total / self.seconds if self.seconds else len(timeline.times) / timeline.duration
        fps = timeline.steady_fps or mean_fps
        return Video(frames, self.times(numbers), self.duration, fps, total, self.source.backend)


def recounting(read: Callable[[], T]) -> T:
    """Run `read`, and once more with the decoder's own count if a packet gave no frame."""
    try:
        return read()
    except FrameNotFoundError as missing:
        missing.file.recount()
        return read()


def video_length(path: VideoSource) -> tuple[float, int]:
    """A video's seconds and its number of frames, found without decoding it."""
    source = open_video(path)
    return source.delay + source.timeline.duration, len(source.timeline.times)


def decoding_revision(path: str | PathLike[str]) -> str | None:
    """What to add to the key of results that are stored for this file or folder.

    It is None where the frames and their times are those that version 0.1.0 gave, or where the
    video cannot be read. Otherwise it names what differs, such as "bt709" or "stream+hdr".
    One frame is decoded, or more if the video has an alpha channel.
    """
    try:
        return "+".join(open_video(Path(path)).corrections()) or None
    except (TriCDError, OSError):
        return None


def shrunk(size: tuple[int, int], max_pixels: int | None) -> tuple[int, int]:
    """A width and height of at most `max_pixels` pixels, in the shape of `size`."""
    width, height = size
    if max_pixels is None or width * height <= max_pixels:
        return size
    new_height = min(max(1, math.isqrt(max_pixels * height // width)), max_pixels)
    new_width = min(round(new_height * width / height), max_pixels // new_height)
    return max(1, new_width), new_height


def check_choice(
    frames: int | None, fps: float | None, max_pixels: int | None, sampling: str, known: tuple
) -> None:
    """Refuse bad arguments of `read_video`. `known` are the samplings that the caller has."""
    if sampling not in known:
        raise TriCDError(f"sampling must be one of {', '.join(known)}, not {sampling!r}.")
    if frames is not None and fps is not None:
        raise TriCDError("Give num_frames (--frames) or fps (--fps), not both.")
    if fps is not None and not (isinstance(fps, Real) and 0 < fps < math.inf):
        raise TriCDError(f"fps (--fps) must be a number above 0, not {fps!r}.")
    for name, count in (("num_frames", frames), ("max_pixels", max_pixels)):
        if count is not None and not (isinstance(count, Integral) and count >= 1):
            raise TriCDError(f"{name} must be a whole number of at least 1, not {count!r}.")
