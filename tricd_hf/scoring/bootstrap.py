"""95% intervals from resampling whole videos.

Questions on one video tend to fail together, so resampling single questions would give
intervals that are too narrow.
"""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tricd_hf.data.question import Question
from tricd_hf.data.video_groups import video_name
from tricd_hf.scoring.benchmarks import Rules
from tricd_hf.scoring.metrics import grouped

RESAMPLES = 10_000
# A benchmark's own headline is computed in Python for each resample.
HEADLINE_RESAMPLES = 1_000
_CHUNK = 500
_SEED = 2025
# The bootstrap is too sure of itself when few videos differ. Five that all move one way happen
# by chance once in 16 times, which is more than 5%.
MIN_CHANGED_VIDEOS = 6


class Bootstrap:
    """The headline of some questions' credits, with its interval.

    Args:
        questions: The questions. Each method takes one credit for each, in this order.
        rules: A benchmark's own. By default the headline is the mean.
    """

    def __init__(self, questions: Sequence[Question], rules: Rules | None = None) -> None:
        self.questions, self.rules = questions, rules or Rules()
        self.videos = video_numbers(questions)
        self._clusters = video_numbers(questions, rules.cluster) if rules else self.videos

    def headline(self, credits: ArrayLike) -> float:
        """The credits as one figure."""
        values, own = np.asarray(credits).tolist(), self.rules.headline
        return own(self.questions, values) if own else fmean(values)

    def interval(self, credits: ArrayLike, baseline: ArrayLike | None = None) -> list[float]:
        """[low, high] of the headline, or of its gain over `baseline` on the same videos."""
        if not self._clusters.any():  # One video says nothing about others.
            return [0.0 if baseline is None else -1.0, 1.0]
        after = np.asarray(credits, float)
        before = None if baseline is None else np.asarray(baseline, float)
        if (own := self.rules.headline) is None:
            totals = np.bincount(self._clusters, after if before is None else after - before)
            return ratio_interval(np.column_stack([totals, np.bincount(self._clusters)]))
        members = grouped(self._clusters.tolist(), range(len(after)))

        def statistic(drawn: np.ndarray) -> float:
            rows = [row for cluster in drawn.tolist() for row in members[cluster]]
            questions = [self.questions[row] for row in rows]
            value = own(questions, after[rows].tolist())
            return value if before is None else value - own(questions, before[rows].tolist())

        return drawn_interval(len(members), statistic)

    def change(self, before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
        """The headline's change, its interval, and whether it is beyond chance."""
        interval = self.interval(after, before)
        return {
            "difference": self.headline(after) - self.headline(before),
            "interval": interval,
            "established": is_established(interval, len(np.unique(self.videos[before != after]))),
            "total": len(self.questions),
            "videos": int(self.videos.max()) + 1,
        }


def video_numbers(
    questions: Sequence[Question], name_of: Callable[[Question], str] = video_name
) -> np.ndarray:
    """For each question, the place of its video among the sorted names."""
    return np.unique(list(map(name_of, questions)), return_inverse=True)[1]


def is_established(interval: Sequence[float], changed_videos: int) -> bool:
    """Whether a difference with this interval is beyond chance."""
    return changed_videos >= MIN_CHANGED_VIDEOS and (interval[0] > 0 or interval[1] < 0)


def ratio(part: ArrayLike, whole: ArrayLike) -> np.ndarray:
    """A part of a count, where 0 / 0 is 0."""
    return np.divide(part, np.maximum(whole, 1))


def ratio_interval(totals: ArrayLike) -> list[float]:
    """[low, high] of a ratio of sums over videos.

    Args:
        totals: Each video's numerator and denominator. With four columns, the interval is that
            of the first ratio minus the second.
    """
    # Videos with the same totals are interchangeable, so it is enough to draw how many of each
    # kind are taken. The cost then hardly grows with the number of videos.
    kinds, counts = np.unique(np.asarray(totals), axis=0, return_counts=True)
    random = np.random.default_rng(_SEED)
    values: list[float] = []
    for _ in range(RESAMPLES // _CHUNK):
        sums = (random.multinomial(counts.sum(), counts / counts.sum(), _CHUNK) @ kinds).T
        values.extend(ratio(*sums[:2]) - (ratio(*sums[2:]) if len(sums) == 4 else 0))
    return _middle(values)


def drawn_interval(videos: int, statistic: Callable[[np.ndarray], float]) -> list[float]:
    """[low, high] of any statistic.

    Args:
        videos: How many videos there are.
        statistic: Takes the numbers of the videos that were drawn, with repeats.
    """
    random = np.random.default_rng(_SEED)
    draws = (random.integers(videos, size=videos) for _ in range(HEADLINE_RESAMPLES))
    return _middle([statistic(draw) for draw in draws])


def _middle(values: Sequence[float]) -> list[float]:
    return [float(bound) for bound in np.percentile(values, [2.5, 97.5])]
