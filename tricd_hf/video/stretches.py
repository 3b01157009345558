"""Parts of a video in time: one that a user names, and the stretches that it is cut into."""

import math
from collections.abc import Sequence
from itertools import pairwise
from numbers import Real

from tricd_hf import defaults
from tricd_hf.errors import TriCDError


def check_times(start: float | None, end: float | None) -> None:
    if start is not None and not (isinstance(start, Real) and start >= 0):
        raise TriCDError(f"start must be 0 or more seconds, not {start!r}.")
    if end is not None and not (isinstance(end, Real) and (end > (start or 0) or end == start)):
        raise TriCDError(f"end must be a time after start ({start or 0} s), not {end!r}.")


def check_every(every: float | None) -> None:
    if every and not 0.1 <= every < 10**9:
        raise TriCDError(f"every must be at least 0.1 seconds, or 0 for no cuts, not {every:g}.")


def stretches(
    start: float, end: float, every: float | None, frames: int | None
) -> Sequence[tuple[float, float]]:
    """The bounds of the stretches to describe, or nothing for the video as a whole.

    Args:
        start: With `end`, the part to cover, in seconds.
        every: A stretch's length. With None, only a long part is cut, into equal stretches.
        frames: How many frames the model sees at once; None if the user chose a rate.
    """
    if every is None and frames and end - start > (longest := defaults.LONGEST_GAP * frames):
        every = (end - start) / math.ceil(2 * (end - start) / longest)
    if not every or end <= start:
        return []
    # Less than a second at the end joins the stretch before it.
    count = max(1, math.ceil((end - start - min(1, every / 2)) / every))
    return list(pairwise([*(round(start + n * every, 3) for n in range(count)), round(end, 3)]))
