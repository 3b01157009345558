"""Does a method tell yes from no better, or does it only say one of them more often?"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tricd_hf.data.question import Question
from tricd_hf.evaluation.logits import LabelLogits
from tricd_hf.evaluation.stored import PLAIN, Rows, StoredRun
from tricd_hf.scoring.bootstrap import drawn_interval, video_numbers
from tricd_hf.scoring.metrics import figures

Margins = Mapping[str, float]


def yes_figures(run: StoredRun, method: str) -> dict[str, Any] | None:
    """The share of "yes", the false-yes rate and the AUROC, on the yes/no questions reached."""
    rows, plain = run.rows[method], {} if method == PLAIN else run.rows.get(PLAIN, {})
    asked = [q for q in run.questions if q.kind == "yes_no" and q.id in rows]
    if not asked:
        return None
    grades = run.grader.among(asked).grades(run.replies(method))
    scored = figures(list(zip(asked, grades, strict=True)))
    margins = yes_margins(asked, rows)
    return {
        **{key: scored[key] for key in ("total", "yes_share", "false_yes_rate")},
        "true_yes_share": sum(question.answer == "yes" for question in asked) / len(asked),
        "auroc": auroc(asked, margins),
        "auroc_gain": auroc_gain(asked, margins, yes_margins(asked, plain)),
    }


def yes_margins(questions: Sequence[Question], rows: Rows) -> Margins:
    """For each of these yes/no questions that has logits, the mixed logit of yes minus that of no.

    Where the cut-off left one label, that is infinite, and the branches may not have run. Such
    rows go beyond all others, in the order of their original margins, so that they do not tie.
    """
    stored = LabelLogits(questions, rows)
    mixed, original = (yes - no for yes, no in (stored.mixed().T, stored.original.T))
    reach = np.abs(mixed[np.isfinite(mixed)]).max(initial=0)
    margins = np.where(np.isfinite(mixed), mixed, original + np.copysign(reach, mixed))
    return {q.id: margin for q, margin in zip(stored.questions, margins.tolist(), strict=True)}


def auroc(questions: Sequence[Question], margins: Margins) -> float | None:
    """How often a true yes has a larger margin than a true no. Ties count half."""
    known = [question for question in questions if question.id in margins]
    if len({question.answer for question in known}) < 2:
        return None
    return _weighted_auroc(known, margins)(np.ones(len(known), dtype=int))


def auroc_gain(
    questions: Sequence[Question], margins: Margins, baseline: Margins
) -> dict[str, Any] | None:
    """The AUROC's paired gain over the `baseline`'s. It too needs both kinds of answer."""
    both = [q for q in questions if q.id in margins and q.id in baseline]
    if len({question.answer for question in both}) < 2:
        return None
    before, after = _weighted_auroc(both, baseline), _weighted_auroc(both, margins)
    videos = video_numbers(both)
    count = int(videos.max()) + 1

    def difference(drawn: np.ndarray) -> float:
        counts = np.bincount(drawn, minlength=count)[videos]
        return after(counts) - before(counts)

    interval = drawn_interval(count, difference) if count > 1 else [-1.0, 1.0]
    return {"difference": difference(np.arange(count)), "interval": interval}


def _weighted_auroc(questions: Sequence[Question], margins: Margins) -> Callable[..., float]:
    """The AUROC as a function of how often each question counts, so a bootstrap sorts once."""
    is_yes = np.array([question.answer == "yes" for question in questions])
    values = np.array([margins[question.id] for question in questions])
    order = np.argsort(values)
    yes, no = order[is_yes[order]], order[~is_yes[order]]
    below, up_to = (np.searchsorted(values[no], values[yes], side) for side in ("left", "right"))

    def area(counts: np.ndarray) -> float:
        of_yes, of_lowest_no = counts[yes], np.concatenate([[0], counts[no].cumsum()])
        pairs = of_yes.sum() * of_lowest_no[-1]
        won = of_yes @ (of_lowest_no[below] + of_lowest_no[up_to])
        return float(won / (2 * pairs)) if pairs else 0.5

    return area
