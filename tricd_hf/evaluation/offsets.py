"""Plain decoding with a constant added to each label's logit: all that a mere shift can do."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from tricd_hf import defaults
from tricd_hf.data.question import Question
from tricd_hf.evaluation.logits import LabelLogits
from tricd_hf.evaluation.stored import Rows
from tricd_hf.methods.formula import probabilities
from tricd_hf.scoring.benchmarks import Rules
from tricd_hf.scoring.bootstrap import video_numbers

FOLDS = 5
_MOST_STEPS, _SETTLED = 1_000, 1e-6


def fit_offsets(stored: LabelLogits, logits: np.ndarray | None = None) -> dict[str, float]:
    """The offsets to `logits`, or to the original ones, that make the right answers likeliest.

    An L1 penalty moves a label only until the model expects it as often as it is right, give or
    take a standard error. So a bias of any size is undone, and the luck of a few videos is not.
    """
    if not stored.questions:
        return {}
    # Sums over a few labels are faster in this memory order.
    logits = np.asfortranarray(stored.original if logits is None else logits)
    right, offered = stored.is_answer.sum(0), stored.is_offered.sum(0)
    standard_error = np.sqrt(offered) / 2  # of a count, at its largest
    step = 2 / offered  # the likelihood's curvature is at most half a unit a question

    offsets = np.zeros(len(offered))
    for _ in range(_MOST_STEPS):  # proximal gradient ascent
        moved = offsets + step * (right - probabilities(logits + offsets).sum(0))
        penalty = moved.clip(-step * standard_error, step * standard_error)
        before, offsets = offsets, moved - penalty
        if np.abs(offsets - before).max() < _SETTLED:
            break
    return dict(zip(stored.labels, offsets.tolist(), strict=True))


def apply_offsets(stored: LabelLogits, offsets: Mapping[str, float]) -> dict[str, str]:
    """Each id's reply from its original logits plus `offsets`."""
    return stored.replies(stored.original + [offsets.get(label, 0) for label in stored.labels])


def cross_fitted_replies(
    rows: Rows, questions: Sequence[Question], rules: Rules | None = None
) -> dict[str, str]:
    """Each video's replies, under offsets that were fitted on other videos only."""
    replies: dict[str, str] = {}
    for used, held_out in folds(questions, rules):
        replies |= apply_offsets(LabelLogits(held_out, rows), fit_offsets(LabelLogits(used, rows)))
    return replies


def folds(
    questions: Sequence[Question], rules: Rules | None = None
) -> Iterator[tuple[list[Question], list[Question]]]:
    """Each fold's questions to fit on, and those held out. A video's questions stay together."""
    videos = video_numbers(questions, (rules or Rules()).cluster)
    order = np.random.default_rng(defaults.SEED).permutation(videos.max() + 1)
    for fold in range(FOLDS):
        is_held_out = np.isin(videos, order[fold::FOLDS])
        yield list(compress(questions, ~is_held_out)), list(compress(questions, is_held_out))
