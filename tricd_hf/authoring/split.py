"""Dividing questions by video, so that no split has seen another's footage."""

import re
from collections.abc import Sequence
from fractions import Fraction
from random import Random

from tricd_hf.data.question import Question
from tricd_hf.data.splits import SPLITS
from tricd_hf.data.video_groups import video_groups
from tricd_hf.errors import TriCDError
from tricd_hf.scoring.metrics import grouped


def split(questions: Sequence[Question], ratio: str, seed: int) -> dict[str, list[Question]]:
    """The splits that `ratio`, such as 7:2:1, gives a share. The order of rows does not matter."""
    names = video_groups(questions)
    videos = sorted(set(names))
    Random(seed).shuffle(videos)
    sizes = _sizes(len(videos), _shares(ratio))
    homes = dict(zip(videos, (name for name in sizes for _ in range(sizes[name])), strict=True))
    parts = grouped(map(homes.get, names), questions)
    return {name: parts[name] for name in sizes}


def _shares(ratio: str) -> dict[str, Fraction]:
    parts = [part.strip() for part in re.split("[:/]", ratio)]
    numbers = [Fraction(part) for part in parts if re.fullmatch(r"\d*\.?\d+", part)]
    if not (len(parts) == len(numbers) == len(SPLITS) and any(numbers)):
        raise TriCDError(f"--ratio {ratio} is not train:validation:test. Write it like 7:2:1.")
    return {name: n / sum(numbers) for name, n in zip(SPLITS, numbers, strict=True) if n}


def _sizes(videos: int, shares: dict[str, Fraction]) -> dict[str, int]:
    """As near to the shares as whole numbers get, with at least one video each."""
    if videos < len(shares):
        raise TriCDError(
            f"{len(shares)} splits need as many videos, and there are {videos}. "
            "Add videos, or give a split a 0 in --ratio."
        )
    sizes = dict.fromkeys(shares, 1)
    for _ in range(videos - len(shares)):
        sizes[max(shares, key=lambda name: shares[name] * videos - sizes[name])] += 1
    return sizes
