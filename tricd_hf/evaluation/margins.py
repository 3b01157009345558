"""Does a method tell yes from no better, or does it only say one of them more often?"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tricd_hf.data.question import Question
from tricd_hf.evaluation.stored import Rows, mixed_logits
from tricd_hf.scoring.benchmarks import Rules
from tricd_hf.scoring.bootstrap import paired_interval

_YES_MINUS_NO = {"yes": 1, "no": -1}


def yes_margins(rows: Rows) -> dict[str, float]:
    """For each yes/no row with logits, the mixed logit of yes minus that of no.

    Where the cut-off left one label, that is infinite, and the branches may not have run. Such
    rows go beyond all others, in the order of their original margins, so that they do not tie.
    """
    mixed, original = {}, {}
    for name, row in rows.items():
        if "logits" in row and set(row["labels"]) == _YES_MINUS_NO.keys():
            signs = [_YES_MINUS_NO[label] for label in row["labels"]]
            mixed[name] = float(np.dot(mixed_logits(row), signs))
            original[name] = float(np.dot(row["logits"]["original"], signs))
    reach = max((abs(margin) for margin in mixed.values() if np.isfinite(margin)), default=0.0)
    return {
        name: margin if np.isfinite(margin) else original[name] + float(np.copysign(reach, margin))
        for name, margin in mixed.items()
    }


def auroc(is_yes: ArrayLike, margins: ArrayLike) -> float | None:
    """How often a true yes has a larger margin than a true no. Ties count half."""
    is_yes, margins = np.asarray(is_yes, dtype=bool), np.asarray(margins)
    yes, no = margins[is_yes], np.sort(margins[~is_yes])
    if not (len(yes) and len(no)):
        return None
    below = np.searchsorted(no, yes, "left") + np.searchsorted(no, yes, "right")
    return float(below.sum() / (2 * len(yes) * len(no)))


class _Auroc(Rules):
    """Lets the bootstrap over videos take margins in place of credits."""

    def headline(self, questions: Sequence[Question], credits: Sequence[float]) -> float:
        area = auroc([question.answer == "yes" for question in questions], credits)
        return 0.5 if area is None else area


def auroc_figures(
    questions: Sequence[Question], margins: Mapping[str, float], baseline: Mapping[str, float]
) -> dict[str, Any]:
    """The AUROC, and its paired gain over the `baseline`'s. Each needs both kinds of answer."""
    known = [question for question in questions if question.id in margins]
    figures = {
        "auroc": auroc([q.answer == "yes" for q in known], [margins[q.id] for q in known]),
        "auroc_gain": None,
    }
    both = [question for question in known if question.id in baseline]
    if len({question.answer for question in both}) < 2:
        return figures
    a, b = ([side[question.id] for question in both] for side in (baseline, margins))
    rules = _Auroc()
    gain = {
        "difference": rules.headline(both, b) - rules.headline(both, a),
        "interval": paired_interval(both, a, b, rules),
    }
    return {**figures, "auroc_gain": gain}
