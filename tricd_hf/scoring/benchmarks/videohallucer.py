"""VideoHallucer: a pair counts when its basic and its hallucinated question are both right."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.scoring.benchmarks.rules import Rules, grouped
from tricd_hf.scoring.metrics import Judgement
from tricd_hf.text.reasoning import split_reasoning

Pair = tuple[float, float]
"""The credits of the basic and of the hallucinated question."""


def _grade(question: Question, reply: str) -> Judgement:
    """The authors look only for the gold word, so "yes and no" is always right."""
    words = re.findall(r"\b(?:yes|no)\b", split_reasoning(reply)[1].lower())
    if question.answer in words:
        return question.answer, 1.0
    return (words[0] if words else None), 0.0


def _pair_accuracy(questions: Sequence[Question], credits: Sequence[float]) -> float:
    return fmean([fmean(map(min, pairs)) for pairs in _pairs(questions, credits).values()] or [0])


def _breakdown(questions: Sequence[Question], credits: Sequence[float]) -> dict[str, Any]:
    subsets = _pairs(questions, credits)
    if not subsets:
        return {}
    by_subset = {name: _accuracies(own) | {"pairs": len(own)} for name, own in subsets.items()}
    pooled = [pair for pairs in subsets.values() for pair in pairs]
    means = {key: fmean(row[key] for row in by_subset.values()) for key in _accuracies(pooled)}
    return {**means, **_bias(pooled), "pairs": len(pooled), "by_subset": by_subset}


def _pairs(questions: Sequence[Question], credits: Sequence[float]) -> dict[str, list[Pair]]:
    """The whole pairs of each subset, as often as both halves occur."""
    halves = grouped(((q.task, q.extra["pair"], q.extra["role"]) for q in questions), credits)
    subsets: dict[str, list[Pair]] = {}
    for (subset, pair, role), basic in halves.items():
        if role == "basic" and (hallucinated := halves.get((subset, pair, "hallucination"))):
            subsets.setdefault(subset, []).extend(zip(basic, hallucinated, strict=False))
    return subsets


def _accuracies(pairs: Sequence[Pair]) -> dict[str, float]:
    return {
        "basic_accuracy": fmean(basic for basic, _ in pairs),
        "hallucinated_accuracy": fmean(hallucinated for _, hallucinated in pairs),
        "pair_accuracy": fmean(map(min, pairs)),
    }


def _bias(pairs: Sequence[Pair]) -> dict[str, float | None]:
    """As the authors' code has it: a wrong "yes" counts only after a right basic reply."""
    right_basic = sum(basic for basic, _ in pairs)
    false_yes = sum(basic * (1 - hallucinated) for basic, hallucinated in pairs)
    wrong = 2 * len(pairs) - sum(map(sum, pairs))
    return {
        "yes_difference": (right_basic + false_yes - len(pairs)) / (2 * len(pairs)),
        "false_positive_ratio": false_yes / wrong if wrong else None,
    }


VIDEOHALLUCER = Rules(
    _grade,
    _pair_accuracy,
    # A pair stays whole where its two questions have different videos.
    cluster=lambda question: str(question.extra.get("cluster") or question.extra["pair"]),
    breakdown=_breakdown,
    covers=lambda q: q.kind == "yes_no" and {"pair", "role"} <= q.extra.keys(),
)
