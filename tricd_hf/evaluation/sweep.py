"""Accuracy over both alphas, from a run's stored logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import Row
from tricd_hf.evaluation.stacks import Stack, stacks
from tricd_hf.evaluation.stored import Replies, Rows, StoredRun, any_logits
from tricd_hf.scoring.grader import Grader

PAPER_ALPHAS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
ALPHAS = {"positive": PAPER_ALPHAS, "negative": (*PAPER_ALPHAS, 2.0, 3.0, 5.0, 10.0)}
WARNING = (
    "The best cell was picked on these very questions, so its accuracy and its interval flatter "
    "it. Choose alphas on a validation split, then run the test split once with them."
)


def sweep(
    run: StoredRun, method: str | None = None, grader: Grader | None = None
) -> dict[str, Any]:
    """What `tricd sweep --json` prints: `accuracy[i][j]` is at negative alpha i, positive j.

    Args:
        run: The run.
        method: By default, the run's main one, or else the first that has alphas.
        grader: A grader of the run's questions, which may know some grades already.
    """
    method = _sweepable(run, method)
    grader = grader or Grader(run.questions, run.protocol)
    rows = run.rows[method]
    mixable = _mixable(rows)
    used = {branch: {row[f"alpha_{branch}"] for row in mixable} - {0} for branch in ALPHAS}
    if not any(used.values()):
        raise TriCDError(
            f"{method} ran neither the positive nor the negative branch, so no alpha changes it. "
            "Sweep a method such as tricd."
        )
    # A branch that a row lacks adds nothing at any alpha, so one alpha a branch is one cell.
    own = {branch: max(alphas, default=0.0) for branch, alphas in used.items() if len(alphas) < 2}
    positive, negative = (
        sorted({*ALPHAS[branch], own.get(branch, 0.0)}) if used[branch] else [0.0]
        for branch in ALPHAS
    )
    stacked = stacks({q.id: rows[q.id] for q in run.questions if q.id in rows})
    as_run = run.replies(method)
    credits = _credits(grader, as_run, stacked, positive, negative)
    accuracy = [list(map(grader.bootstrap.headline, line)) for line in credits]

    def replies(alpha_positive: float, alpha_negative: float) -> dict[str, str]:
        mixed = dict(as_run)
        for stack in stacked:
            mixed |= stack.replies(stack.mixed(alpha_positive, alpha_negative))
        return mixed

    def cell(i: int, j: int) -> dict[str, Any]:
        mixed = replies(positive[j], negative[i])
        return {
            "alpha_positive": positive[j],
            "alpha_negative": negative[i],
            "accuracy": accuracy[i][j],
            "interval": grader.accuracy(mixed)["interval"],
            "gain": grader.gain(replies(0, 0), mixed),
        }

    cells = [(i, j) for i in range(len(negative)) for j in range(len(positive))]
    best = max(cells, key=lambda at: (accuracy[at[0]][at[1]], -negative[at[0]] - positive[at[1]]))
    has_own = len(own) == len(ALPHAS)
    as_set = (negative.index(own["negative"]), positive.index(own["positive"])) if has_own else None
    return {
        "method": method,
        "total": len(run.questions),
        "alpha_positive": positive,
        "alpha_negative": negative,
        "accuracy": accuracy,
        "own": as_set and cell(*as_set),
        "best": cell(*best),
        "notes": _notes(run, method, has_own),
        "warning": WARNING,
    }


def _mixable(rows: Rows) -> list[Row]:
    """The rows that the alphas can change. One with `mixed` was mixed by a rule of its own."""
    return [row for row in rows.values() if "logits" in row and "mixed" not in row]


def _sweepable(run: StoredRun, method: str | None) -> str:
    names = run.folder.methods
    if not run.questions:
        raise TriCDError(f"{run.folder.path} has no question with a right answer to sweep over.")
    in_order = sorted(
        run.contenders, key=lambda name: (not _mixable(run.rows[name]), name != run.main)
    )
    method = method or next(iter(in_order), names[0])
    if method not in names:
        raise TriCDError(f"{run.folder.path} has no method {method!r}. It has {', '.join(names)}.")
    rows = run.rows[method]
    if all("error" in row for row in rows.values()):
        raise TriCDError(f"{method} has no answers yet. Repeat the eval command to get them.")
    if not any_logits(rows):
        raise TriCDError(
            f"{method} generated text, so there are no label logits to mix anew. The grid needs "
            "yes/no or multiple-choice questions, run without --generate, --protocol or --endpoint."
        )
    if not _mixable(rows):
        raise TriCDError(
            f"{method} mixes by a rule of its own, so no alpha changes it. Sweep a method such as "
            "tricd."
        )
    return method


def _credits(
    grader: Grader,
    as_run: Replies,
    stacked: Sequence[Stack],
    positive: Sequence[float],
    negative: Sequence[float],
) -> np.ndarray:
    """[negative, positive, question]. A row without logits earns the same in every cell."""
    credits = np.tile(grader.credits(as_run), (len(negative), len(positive), 1))
    position = {question.id: number for number, question in enumerate(grader.questions)}
    for stack in stacked:
        positions = np.array([position[name] for name in stack.rows])
        alphas = np.reshape(positive, (-1, 1, 1))
        best = np.stack([stack.mixed(alphas, alpha).argmax(-1) for alpha in negative])
        answering = (dict.fromkeys(stack.rows, label.capitalize()) for label in stack.labels)
        worth = np.array([grader.credits(replies) for replies in answering])  # [label, question]
        credits[..., positions] = worth[best, positions]
    return credits


def _notes(run: StoredRun, method: str, has_own: bool) -> list[str]:
    rows = run.rows[method].values()
    mixable = _mixable(run.rows[method])
    notes = run.progress_notes()
    for branch in ALPHAS:
        lacking = sum(not row[f"alpha_{branch}"] for row in mixable)
        if lacking == len(mixable):
            notes.append(f"{method} never ran the {branch} branch, so alpha_{branch} stays at 0.")
        elif lacking:
            notes.append(
                f"Questions that {method} gave no {branch} branch, and that have none in any "
                f"cell: {lacking:,}."
            )
    if not has_own:
        notes.append(f"{method} chose its alphas question by question, so no cell is its own.")
    failed = sum("error" in row for row in rows)
    own_rule = sum("mixed" in row for row in rows)
    generated = len(rows) - len(mixable) - failed - own_rule
    counts = {
        "Questions that failed, and are wrong in every cell": failed,
        "Generated replies, which are the same in every cell": generated,
        "Questions mixed by a rule of their own, which are the same in every cell": own_rule,
    }
    return notes + [f"{what}: {count:,}." for what, count in counts.items() if count]
