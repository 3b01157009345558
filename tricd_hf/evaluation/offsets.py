"""Plain decoding with a constant added to each label's logit: all that a mere shift can do."""

from collections.abc import Mapping, Sequence

import numpy as np

from tricd_hf import defaults
from tricd_hf.data.question import Question
from tricd_hf.decoding.labels import probabilities
from tricd_hf.evaluation.stored import Rows, best_reply
from tricd_hf.scoring.benchmarks import Rules
from tricd_hf.scoring.bootstrap import by_video

FOLDS = 5
_MOST_STEPS, _SETTLED = 1_000, 1e-6


def fit_offsets(rows: Rows, questions: Sequence[Question]) -> dict[str, float]:
    """The offsets to the original logits under which the right answers are likeliest.

    An L1 penalty moves a label only until the model expects it as often as it is right, give or
    take a standard error. So a bias of any size is undone, and the luck of a few videos is not.
    `rows` maps a question's id to a row with `labels` and `logits`; other rows are left aside.
    """
    known = [(q, rows[q.id]) for q in questions if "logits" in rows.get(q.id, {})]
    if not known:
        return {}
    labels = list(dict.fromkeys(label for _, row in known for label in row["labels"]))
    logits = np.full((len(known), len(labels)), -np.inf)
    for line, (_, row) in zip(logits, known, strict=True):
        line[[labels.index(label) for label in row["labels"]]] = row["logits"]["original"]
    right = np.array([sum(q.answer == label for q, _ in known) for label in labels])
    offered = np.array([sum(label in row["labels"] for _, row in known) for label in labels])
    standard_error = np.sqrt(offered) / 2  # of a count, at its largest
    step = 2 / offered  # the likelihood's curvature is at most half a unit a question

    offsets = np.zeros(len(labels))
    for _ in range(_MOST_STEPS):  # proximal gradient ascent
        moved = offsets + step * (right - probabilities(logits + offsets).sum(0))
        before, offsets = offsets, moved - moved.clip(-step * standard_error, step * standard_error)
        if np.abs(offsets - before).max() < _SETTLED:
            break
    return dict(zip(labels, offsets.tolist(), strict=True))


def apply_offsets(rows: Rows, offsets: Mapping[str, float]) -> dict[str, str]:
    """Each id's reply from its original logits plus `offsets`. Rows without logits keep theirs."""
    return {
        name: best_reply(
            row, np.add(row["logits"]["original"], [offsets.get(a, 0) for a in row["labels"]])
        )
        if "logits" in row
        else row["prediction"]
        for name, row in rows.items()
    }


def cross_fitted_replies(
    rows: Rows, questions: Sequence[Question], rules: Rules | None = None
) -> dict[str, str]:
    """Each video's replies, under offsets that were fitted on other videos only."""
    videos = by_video(questions, rules)
    order = np.random.default_rng(defaults.SEED).permutation(len(videos))
    replies: dict[str, str] = {}
    for fold in range(FOLDS):
        held_out = {questions[row].id for video in order[fold::FOLDS] for row in videos[video]}
        offsets = fit_offsets(rows, [q for q in questions if q.id not in held_out])
        replies |= apply_offsets({name: rows[name] for name in held_out & rows.keys()}, offsets)
    return replies
