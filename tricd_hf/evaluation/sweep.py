"""Accuracy over both alphas, from a run's stored logits."""

from itertools import product
from typing import Any

import numpy as np

from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import Row
from tricd_hf.evaluation.logits import LabelLogits
from tricd_hf.evaluation.stored import Rows, StoredRun, any_logits, count_failed, generated

PAPER_ALPHAS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
ALPHAS = {"positive": PAPER_ALPHAS, "negative": (*PAPER_ALPHAS, 2.0, 3.0, 5.0, 10.0)}
WARNING = (
    "The best cell was picked on these very questions, so its accuracy and its interval flatter "
    "it. Choose alphas on a validation split, then run the test split once with them."
)


def sweep(run: StoredRun, method: str | None = None) -> dict[str, Any]:
    """What `tricd sweep --json` prints: `accuracy[i][j]` is at negative alpha i, positive j.

    Args:
        run: The run.
        method: By default, the run's main one, or else the first that has alphas.
    """
    ranked = sorted(run.contenders, key=lambda n: (not _mixable(run.rows[n]), n != run.main))
    method = method or next(iter(ranked), run.folder.methods[0])
    used = _used_alphas(run, method)
    # A branch that a row lacks adds nothing at any alpha, so one alpha a branch is one cell.
    own = {branch: max(alphas, default=0.0) for branch, alphas in used.items() if len(alphas) < 2}
    positive, negative = (
        sorted({*ALPHAS[branch], own.get(branch, 0.0)}) if used[branch] else [0.0]
        for branch in ALPHAS
    )
    grader, as_run = run.grader, run.replies(method)
    stored = LabelLogits(run.questions, run.rows[method])

    # [positive, question]. A row without logits earns the same in every cell.
    credits, accuracy = np.tile(grader.credits(as_run), (len(positive), 1)), []
    for alpha in negative:
        mixed = stored.mixed(alpha_positive=np.reshape(positive, (-1, 1, 1)), alpha_negative=alpha)
        credits[:, stored.places] = stored.is_right(mixed)
        accuracy.append(list(map(grader.bootstrap.headline, credits)))
    cells = dict(zip(product(negative, positive), np.ravel(accuracy).tolist(), strict=True))

    def replies(**alphas: float) -> dict[str, str]:
        return as_run | stored.replies(stored.mixed(**alphas))

    def cell(negative: float, positive: float) -> dict[str, Any]:
        alphas = {"alpha_positive": positive, "alpha_negative": negative}
        return alphas | {
            "accuracy": cells[negative, positive],
            "interval": grader.accuracy(mixed := replies(**alphas))["interval"],
            "gain": grader.gain(replies(alpha_positive=0, alpha_negative=0), mixed),
        }

    has_own = own.keys() == ALPHAS.keys()
    return {
        "method": method,
        "total": len(run.questions),
        "alpha_positive": positive,
        "alpha_negative": negative,
        "accuracy": accuracy,
        "own": cell(**own) if has_own else None,
        "best": cell(*max(cells, key=lambda alphas: (cells[alphas], -sum(alphas)))),
        "notes": run.progress_notes() + _notes(method, run.rows[method], has_own),
        "warning": WARNING,
    }


def _mixable(rows: Rows) -> list[Row]:
    """The rows that the alphas can change. One with `mixed` was mixed by a rule of its own."""
    return [row for row in rows.values() if "logits" in row and "mixed" not in row]


def _used_alphas(run: StoredRun, method: str) -> dict[str, set[float]]:
    """Those other than 0 that each branch ran with. If there are none, the error says why."""
    if not run.questions:
        raise TriCDError(f"{run.folder.path} has no question with a right answer to sweep over.")
    rows = run.require(method)
    used = {name: {float(row[f"alpha_{name}"]) for row in _mixable(rows)} - {0} for name in ALPHAS}
    if any(used.values()):
        return used
    if count_failed(rows) == len(rows):
        raise TriCDError(f"{method} has no answers yet. Repeat the eval command to get them.")
    if not any_logits(rows):
        raise TriCDError(
            f"{method} generated text, so there are no label logits to mix anew. The grid needs "
            "yes/no or multiple-choice questions, run without --generate, --protocol or --endpoint."
        )
    no_branch = "ran neither the positive nor the negative branch"
    why = no_branch if _mixable(rows) else "mixes by a rule of its own"
    raise TriCDError(f"{method} {why}, so no alpha changes it. Sweep a method such as tricd.")


def _notes(method: str, rows: Rows, has_own: bool) -> list[str]:
    mixable, notes = _mixable(rows), []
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
    own_rule = sum("mixed" in row for row in rows.values())
    counts = {
        "Questions that failed, and are wrong in every cell": count_failed(rows),
        "Generated replies, which are the same in every cell": len(generated(rows)),
        "Questions mixed by a rule of their own, which are the same in every cell": own_rule,
    }
    return notes + [f"{what}: {count:,}." for what, count in counts.items() if count]
