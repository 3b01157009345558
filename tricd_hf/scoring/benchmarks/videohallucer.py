"""VideoHallucer: a pair counts when its basic and its hallucinated question are both right."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.scoring.benchmarks.rules import Rules, grouped, mean_of_groups
from tricd_hf.scoring.metrics import Judgement
from tricd_hf.text.reasoning import split_reasoning

Pair = tuple[float, float]
"""The credits of the basic and of the hallucinated question."""


class VideoHallucer(Rules):
    def covers(self, question: Question) -> bool:
        return question.kind == "yes_no" and {"pair", "role"} <= question.extra.keys()

    def grade(self, question: Question, reply: str) -> Judgement:
        """The authors look only for the gold word, so "yes and no" is always right."""
        words = re.findall(r"\b(?:yes|no)\b", split_reasoning(reply)[1].lower())
        if question.answer in words:
            return question.answer, 1.0
        return (words[0] if words else None), 0.0

    def cluster(self, question: Question) -> str:
        """Keeps a pair whole where its two questions have different videos."""
        return str(question.extra.get("cluster") or question.extra["pair"])

    def headline(self, questions: Sequence[Question], credits: Sequence[float]) -> float:
        subsets = _pairs(questions, credits)
        return mean_of_groups({name: list(map(min, pairs)) for name, pairs in subsets.items()})

    def breakdown(
        self,
        questions: Sequence[Question],
        replies: Sequence[str | None],
        grades: Sequence[Judgement],
    ) -> dict[str, Any]:
        subsets = _pairs(questions, [credit for _, credit in grades])
        if not subsets:
            return {}
        by_subset = {name: _accuracies(pairs) for name, pairs in subsets.items()}
        pooled = [pair for pairs in subsets.values() for pair in pairs]
        return {
            **{key: fmean(row[key] for row in by_subset.values()) for key in _accuracies(pooled)},
            **_bias(pooled),
            "pairs": len(pooled),
            "by_subset": {
                name: by_subset[name] | {"pairs": len(pairs)} for name, pairs in subsets.items()
            },
        }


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
