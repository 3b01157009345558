"""Plain decoding with a constant added to each label's logit: all that a mere shift can do."""

from collections.abc import Mapping, Sequence

import numpy as np

from tricd_hf import defaults
from tricd_hf.data.question import Question
from tricd_hf.evaluation.stored import Rows, best_reply
from tricd_hf.scoring.benchmarks import Rules
from tricd_hf.scoring.bootstrap import by_video

FOLDS = 5


def fit_offsets(rows: Rows, questions: Sequence[Question]) -> dict[str, float]:
    """The offsets to the original logits that get most of these questions right.

    `rows` maps a question's id to a row with `labels` and `logits`; other rows are left aside.
    One label moves at a time while that helps: exact for yes and no, a local best for letters.
    """
    known = [(q, rows[q.id]) for q in questions if "logits" in rows.get(q.id, {})]
    labels = list(dict.fromkeys(label for _, row in known for label in row["labels"]))
    logits = np.full((len(known), len(labels)), -np.inf)
    for line, (_, row) in zip(logits, known, strict=True):
        line[[labels.index(label) for label in row["labels"]]] = row["logits"]["original"]
    answers = np.array([labels.index(q.answer) if q.answer in labels else -1 for q, _ in known])

    def right(offsets: np.ndarray) -> int:
        return int(((logits + offsets).argmax(-1) == answers).sum())

    offsets = np.zeros(len(labels))
    while labels:
        moves = np.diag([_best_move(logits + offsets, answers, n) for n in range(len(labels))])
        best = max(offsets + moves, key=right)
        if right(best) <= right(offsets):
            break
        offsets = best
    return dict(zip(labels, offsets.tolist(), strict=True))


def _best_move(logits: np.ndarray, answers: np.ndarray, label: int) -> float:
    """The smallest of the best changes to one label, midway between two answers that it flips."""
    others = np.where(np.arange(logits.shape[1]) == label, -np.inf, logits)
    gaps = others.max(-1) - logits[:, label]
    worth = (answers == label).astype(int) - (answers == others.argmax(-1))
    movable = np.isfinite(gaps)
    if not movable.any():
        return 0.0
    steps, step_of = np.unique(gaps[movable], return_inverse=True)
    gains = np.concatenate([[0], np.bincount(step_of, worth[movable]).cumsum()])
    moves = np.concatenate([steps[:1] - 1, (steps[:-1] + steps[1:]) / 2, steps[-1:] + 1])
    return float(min(moves[gains == gains.max()], key=abs))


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
