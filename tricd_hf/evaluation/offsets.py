"""Plain decoding with a constant added to each label's logit: all that a mere shift can do."""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress

import numpy as np

from tricd_hf import defaults
from tricd_hf.data.question import Question
from tricd_hf.evaluation.stacks import Stack, stacks
from tricd_hf.evaluation.stored import Rows
from tricd_hf.methods.formula import probabilities
from tricd_hf.scoring.benchmarks.rules import Rules
from tricd_hf.scoring.bootstrap import video_numbers

FOLDS = 5
_MOST_STEPS, _SETTLED = 1_000, 1e-6


def fit_offsets(rows: Rows, questions: Sequence[Question]) -> dict[str, float]:
    """The offsets to the original logits under which the right answers are likeliest.

    An L1 penalty moves a label only until the model expects it as often as it is right, give or
    take a standard error. So a bias of any size is undone, and the luck of a few videos is not.
    `rows` maps a question's id to a row with `labels` and `logits`; other rows are left aside.
    """
    return OffsetFit(rows, questions).offsets(np.ones(len(questions), dtype=bool))


def apply_offsets(rows: Rows, offsets: Mapping[str, float]) -> dict[str, str]:
    """Each id's reply from its original logits plus `offsets`. Rows without logits keep theirs."""
    replies = {name: row["prediction"] for name, row in rows.items() if "logits" not in row}
    for stack in stacks(rows):
        replies |= stack.replies(stack.original + [offsets.get(a, 0) for a in stack.labels])
    return replies


def cross_fitted_replies(
    rows: Rows, questions: Sequence[Question], rules: Rules | None = None
) -> dict[str, str]:
    """Each video's replies, under offsets that were fitted on other videos only."""
    fit = OffsetFit(rows, questions)
    replies: dict[str, str] = {}
    for is_held_out in folds(questions, rules):
        held_out = {q.id: rows[q.id] for q in compress(questions, is_held_out) if q.id in rows}
        replies |= apply_offsets(held_out, fit.offsets(~is_held_out))
    return replies


def folds(questions: Sequence[Question], rules: Rules | None = None) -> list[np.ndarray]:
    """For each fold, which questions it holds out. A video's questions stay together."""
    videos = video_numbers(questions, (rules or Rules()).cluster)
    order = np.random.default_rng(defaults.SEED).permutation(videos.max() + 1)
    return [np.isin(videos, order[fold::FOLDS]) for fold in range(FOLDS)]


class OffsetFit:
    """The questions' logits as one array, [question, label], of which each fold takes a part."""

    def __init__(
        self,
        rows: Rows,
        questions: Sequence[Question],
        logits_of: Callable[[Stack], np.ndarray] = lambda stack: stack.original,
    ) -> None:
        position = {question.id: number for number, question in enumerate(questions)}
        found = stacks({name: rows[name] for name in position if name in rows})
        labels = list(dict.fromkeys(label for stack in found for label in stack.labels))
        self.labels = np.array(labels, dtype=object)
        self.logits = np.full((len(questions), len(labels)), -np.inf)
        self.is_offered = np.zeros(self.logits.shape, dtype=bool)
        for stack in found:
            cells = np.ix_([position[n] for n in stack.rows], list(map(labels.index, stack.labels)))
            self.logits[cells], self.is_offered[cells] = logits_of(stack), True
        self.is_right = (
            np.array([q.answer for q in questions], dtype=object)[:, None] == self.labels
        )

    def offsets(self, is_used: np.ndarray, scale: float = 1.0) -> dict[str, float]:
        """The offsets that fit these questions, if the sums are then multiplied by `scale`."""
        is_used = is_used & self.is_offered.any(1)
        if not is_used.any():
            return {}
        is_seen = self.is_offered[is_used].any(0)
        cells = np.ix_(is_used, is_seen)
        # Sums over a few labels are faster in this memory order.
        logits = np.asfortranarray(scale * self.logits[cells])
        right, offered = self.is_right[cells].sum(0), self.is_offered[cells].sum(0)
        standard_error = np.sqrt(offered) / 2  # of a count, at its largest
        step = 2 / offered  # the likelihood's curvature is at most half a unit a question

        offsets = np.zeros(len(offered))
        for _ in range(_MOST_STEPS):  # proximal gradient ascent
            moved = offsets + step * (right - probabilities(logits + offsets).sum(0))
            penalty = moved.clip(-step * standard_error, step * standard_error)
            before, offsets = offsets, moved - penalty
            if np.abs(offsets - before).max() < _SETTLED:
                break
        return dict(zip(self.labels[is_seen], (offsets / scale).tolist(), strict=True))
