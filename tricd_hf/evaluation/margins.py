"""Does a method tell yes from no better, or does it only say one of them more often?"""

from collections.abc import Callable, Mapping, Sequence
from math import copysign, isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tricd_hf.data.question import Question
from tricd_hf.evaluation.stacks import stacks
from tricd_hf.evaluation.stored import Rows
from tricd_hf.scoring.bootstrap import drawn_interval, video_numbers


def yes_margins(rows: Rows) -> dict[str, float]:
    """For each yes/no row with logits, the mixed logit of yes minus that of no.

    Where the cut-off left one label, that is infinite, and the branches may not have run. Such
    rows go beyond all others, in the order of their original margins, so that they do not tie.
    """
    mixed: dict[str, float] = {}
    original: dict[str, float] = {}
    for stack in stacks(rows):
        if set(stack.labels) == {"yes", "no"}:
            yes, no = map(stack.labels.index, ("yes", "no"))
            for margins, logits in ((mixed, stack.mixed()), (original, stack.original)):
                margins |= zip(stack.rows, (logits[:, yes] - logits[:, no]).tolist(), strict=True)
    reach = max((abs(margin) for margin in mixed.values() if isfinite(margin)), default=0.0)
    return {
        name: margin if isfinite(margin) else original[name] + copysign(reach, margin)
        for name, margin in mixed.items()
    }


def auroc(is_yes: ArrayLike, margins: ArrayLike) -> float | None:
    """How often a true yes has a larger margin than a true no. Ties count half."""
    is_yes = np.asarray(is_yes, dtype=bool)
    if is_yes.all() or not is_yes.any():
        return None
    return _weighted_auroc(is_yes, np.asarray(margins))(np.ones(len(is_yes), dtype=int))


def _weighted_auroc(is_yes: np.ndarray, margins: np.ndarray) -> Callable[[np.ndarray], float]:
    """The AUROC as a function of how often each question counts, so a bootstrap sorts once."""
    order = np.argsort(margins)
    yes, no = order[is_yes[order]], order[~is_yes[order]]
    below, up_to = (np.searchsorted(margins[no], margins[yes], side) for side in ("left", "right"))

    def area(counts: np.ndarray) -> float:
        of_yes, of_lowest_no = counts[yes], np.concatenate([[0], counts[no].cumsum()])
        pairs = of_yes.sum() * of_lowest_no[-1]
        won = of_yes @ (of_lowest_no[below] + of_lowest_no[up_to])
        return float(won / (2 * pairs)) if pairs else 0.5

    return area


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
    is_yes = np.array([question.answer == "yes" for question in both])
    before, after = (
        _weighted_auroc(is_yes, np.array([side[question.id] for question in both]))
        for side in (baseline, margins)
    )
    videos = video_numbers(both)
    count = int(videos.max()) + 1

    def difference(drawn: np.ndarray) -> float:
        counts = np.bincount(drawn, minlength=count)[videos]
        return after(counts) - before(counts)

    gain = {
        "difference": difference(np.arange(count)),
        "interval": drawn_interval(count, difference) if count > 1 else [-1.0, 1.0],
    }
    return {**figures, "auroc_gain": gain}
