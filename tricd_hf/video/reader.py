"""What every reader of frames offers: when each frame is shown, and its picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

# Matroska rounds times to a millisecond, so two times this close are the same.
SAME_TIME = 1e-3


@dataclass(frozen=True)
class Timeline:
    times: np.ndarray
    """In seconds from the first frame, ascending."""
    duration: float
    steady_fps: float | None = None
    """The frame rate, when it is constant."""

    @classmethod
    def steady(cls, count: int, fps: float) -> Self:
        return cls(np.arange(count) / fps, count / fps, fps)

    @classmethod
    def measured(cls, times: np.ndarray, last_frame_lasts: float, stated_fps: float) -> Self:
        """From stored times that start at 0. It is steady if they agree with the stated rate."""
        steady = cls.steady(len(times), stated_fps)
        if np.abs(times - steady.times).max() <= SAME_TIME:
            return steady
        return cls(times, float(times[-1]) + (last_frame_lasts or 1 / stated_fps))


class FrameReader(Protocol):
    name: str
    """What messages call the video."""
    timeline: Timeline
    delay: float = 0.0
    """Seconds from the start of the file to the first frame, where `timeline` begins."""
    key_frames: np.ndarray = np.empty(0, int)
    """The ascending numbers of the frames that are cheaper to decode than the others."""
    backend: str = "pyav"

    def digest(self) -> str:
        """Names the content, wherever it is stored."""

    def size(self) -> tuple[int, int]:
        """Width and height as displayed."""

    def pictures(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray]:
        """The frames with these ascending numbers: upright, RGB and of this size."""

    def corrections(self) -> list[str]:
        """The ways in which this video is read otherwise than version 0.1.0 read it."""
        return []
