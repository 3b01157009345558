"""How each public benchmark is scored: by its own rule, or by the Video-ToC protocol."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from string import ascii_uppercase
from typing import Any

import numpy as np

from tricd_hf.data.benchmarks.protocol import PAPER_SIX, PROTOCOL, SUITE, YES_NO, tagged_answer
from tricd_hf.data.question import Question, to_number
from tricd_hf.data.video_groups import video_name
from tricd_hf.errors import TriCDError
from tricd_hf.scoring.metrics import Judge, Judgement, grouped, judge
from tricd_hf.text.markup import normalized
from tricd_hf.text.reasoning import split_reasoning
from tricd_hf.text.replies import parse_reply

_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_TEMPCOMPASS_LABEL = re.compile(r"\W*(?:Option|Sentence|Caption|Information) ([1-9A-Z])\b:?")

Pair = tuple[float, float]
"""In VideoHallucer, the credits of the basic and of the hallucinated question."""


@dataclass(frozen=True)
class Rules:
    """How replies become figures. The defaults are plain accuracy.

    Args:
        grade: Gives the answer in a reply, and its credit from 0 to 1.
        headline: Adds the credits up to one figure, if that is not their mean. Questions may
            repeat, as in a bootstrap.
        cluster: Equal for the questions that a bootstrap must draw together.
        breakdown: Gives further figures, as JSON.
        covers: Whether a question has the fields that these rules read.
    """

    grade: Judge = judge
    headline: Callable[[Sequence[Question], Sequence[float]], float] | None = None
    cluster: Callable[[Question], str] = video_name
    breakdown: Callable[[Sequence[Question], Sequence[float]], dict[str, Any]] = lambda *_: {}
    covers: Callable[[Question], bool] = lambda _: True


def rules_for(questions: Sequence[Question], protocol: str | None = None) -> Rules:
    """The rules of the one benchmark that all these questions are from, or else plain accuracy."""
    names = {str(question.extra.get("benchmark")) for question in questions}
    rules = OFFICIAL.get(names.pop(), Rules()) if len(names) == 1 else Rules()
    if not all(map(rules.covers, questions)):
        rules = Rules(_official_grade)
    if protocol is None:
        return rules
    if protocol != PROTOCOL:
        raise TriCDError(f"There is no protocol {protocol!r}. Use {PROTOCOL}, or leave it out.")
    if rules is OFFICIAL["vsibench"] or any(map(_is_regression, questions)):
        return Rules(_tagged_grade, lambda *both: fmean(_halves(*both).values()), breakdown=_halves)
    return replace(rules, grade=_tagged_grade)


def suite_averages(accuracies: Mapping[str, float]) -> dict[str, dict[str, Any]]:
    """The mean over the six benchmarks of the Video-ToC paper's table, and over all seven.

    Each has `accuracy` (None if no benchmark has a score), `benchmarks` and `missing`.
    """
    averages = {}
    for key, names in (("average_of_six", PAPER_SIX), ("average_of_seven", SUITE)):
        scored = [name for name in names if name in accuracies]
        averages[key] = {
            "accuracy": fmean(accuracies[name] for name in scored) if scored else None,
            "benchmarks": scored,
            "missing": [name for name in names if name not in scored],
        }
    return averages


def _is_regression(question: Question) -> bool:
    """Whether the answer is an estimate, which earns part credit for being near."""
    return question.kind == "number" and (
        question.extra.get("problem_type") == "regression"
        or question.extra.get("benchmark") == "vsibench"
    )


def _official_grade(question: Question, reply: str) -> Judgement:
    """A number must match to two decimals, and a text must hold the right one."""
    answer = parse_reply(reply, question.options, question.kind)
    if answer is None or question.labels:
        return answer, float(answer == question.answer)
    if question.kind != "number":
        text, gold_text = answer.lower(), normalized(question.answer).lower()
        # A single character must stand alone, or nearly every answer would hold it.
        holder = re.findall(r"\w+|\S", text) if len(gold_text) == 1 else text
        return answer, float(gold_text in holder)
    predicted, gold = to_number(answer), to_number(question.answer)
    if predicted is None or gold is None:
        return None, 0.0
    if _is_regression(question):
        # VSI-Bench's relative accuracy, in float64 as its authors compute it.
        is_near = abs(predicted - gold) / abs(gold) <= 1 - _THRESHOLDS if gold else predicted == 0
        return answer, float(np.mean(is_near))
    return answer, float(round(predicted, 2) == round(gold, 2))


def _tempcompass_grade(question: Question, reply: str) -> Judgement:
    """A reply may also name an option by the benchmark's own label, such as `Option 2`."""
    if question.options and (found := _TEMPCOMPASS_LABEL.match(reply)):
        letter = ascii_uppercase[int(found[1]) - 1] if found[1].isdigit() else found[1]
        reply = f"({letter}){reply[found.end() :]}"
    return _official_grade(question, reply)


def _videohallucer_grade(question: Question, reply: str) -> Judgement:
    """The authors look only for the gold word, so "yes and no" is always right."""
    words = re.findall(r"\b(?:yes|no)\b", split_reasoning(reply)[1].lower())
    return (question.answer, 1.0) if question.answer in words else (next(iter(words), None), 0.0)


def _tagged_grade(question: Question, reply: str) -> Judgement:
    """Under Video-ToC, only the text in the first `<answer>` tags counts, exactly as written."""
    answer = tagged_answer(reply)
    if answer is None:
        return None, 0.0
    if question.kind == "text":
        return answer, float(answer.casefold() == question.answer.casefold())
    if question.kind != "number":
        answer = YES_NO.get(answer, answer.lower()) if question.kind == "yes_no" else answer
        return answer, float(answer == question.answer)
    predicted, gold = to_number(answer), to_number(question.answer)
    if predicted is None or gold is None:
        return answer, 0.0
    if _is_regression(question):
        return answer, relative_accuracy(predicted, gold)
    has_separator = {"." in number or "," in number for number in (answer, question.answer)}
    return answer, float(len(has_separator) == 1 and round(predicted, 2) == round(gold, 2))


def relative_accuracy(predicted: float, gold: float) -> float:
    """VSI-Bench's credit as Video-ToC computes it: with a strict <, in float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        ours, theirs = np.float32(predicted), np.float32(gold)
        error = abs(ours - theirs) / (abs(theirs) + np.float32(1e-8))
    return float(np.mean(error < 1 - _THRESHOLDS.astype(np.float32)))


def _halves(questions: Sequence[Question], credits: Sequence[float]) -> dict[str, float]:
    """Video-ToC scores VSI-Bench by the mean of two means: over the choices and the estimates."""
    halves = grouped(("regression" if _is_regression(q) else "choice" for q in questions), credits)
    return {f"{name}_accuracy": fmean(own) for name, own in halves.items()}


def _abilities(questions: Sequence[Question], credits: Sequence[float]) -> dict[str, Any]:
    """VSI-Bench's eight abilities. That of relative direction is the mean of three levels."""
    tasks = grouped((question.task for question in questions), credits)
    names = (re.sub(r"(?<=^object_rel_direction).+", "", task) for task in tasks)
    return {
        name: {"accuracy": fmean(map(fmean, levels)), "total": sum(map(len, levels))}
        for name, levels in sorted(grouped(names, tasks.values()).items())
    }


def _by_dimension(asked: Sequence[Question], credits: Sequence[float]) -> dict[str, Any]:
    return _accuracy_by(["dim"], asked, credits) | _accuracy_by(["task", "dim"], asked, credits)


def _accuracy_by(names: list[str], asked: Sequence[Question], credits: Sequence[float]) -> dict:
    """The accuracy for each value of some columns, over the questions that have the last one."""
    cells = [[{**q.extra, "task": q.task}.get(name) for name in names] for q in asked]
    groups = grouped(("/".join(map(str, own)) if own[-1] else "" for own in cells), credits)
    table = {key: {"accuracy": fmean(own), "total": len(own)} for key, own in groups.items() if key}
    return {f"by_{'_'.join(names)}": table} if table else {}


def _pairs(questions: Sequence[Question], credits: Sequence[float]) -> dict[str, list[Pair]]:
    """The whole pairs of each subset of VideoHallucer, as often as both halves occur."""
    halves = grouped(((q.task, q.extra["pair"], q.extra["role"]) for q in questions), credits)
    subsets: dict[str, list[Pair]] = {}
    for (subset, pair, role), basic in halves.items():
        if role == "basic" and (hallucinated := halves.get((subset, pair, "hallucination"))):
            subsets.setdefault(subset, []).extend(zip(basic, hallucinated, strict=False))
    return subsets


def _pair_accuracy(questions: Sequence[Question], credits: Sequence[float]) -> float:
    """A pair counts when its basic and its hallucinated question are both right."""
    return fmean([fmean(map(min, pairs)) for pairs in _pairs(questions, credits).values()] or [0])


def _accuracies(pairs: Sequence[Pair]) -> dict[str, float]:
    return {
        "basic_accuracy": fmean(basic for basic, _ in pairs),
        "hallucinated_accuracy": fmean(hallucinated for _, hallucinated in pairs),
        "pair_accuracy": fmean(map(min, pairs)),
    }


def _pair_figures(questions: Sequence[Question], credits: Sequence[float]) -> dict[str, Any]:
    if not (subsets := _pairs(questions, credits)):
        return {}
    by_subset = {name: _accuracies(own) | {"pairs": len(own)} for name, own in subsets.items()}
    pairs = [pair for own in subsets.values() for pair in own]
    right_basic, wrong = sum(basic for basic, _ in pairs), 2 * len(pairs) - sum(map(sum, pairs))
    # As the authors' code has it, a wrong "yes" counts only after a right basic reply.
    false_yes = sum(basic * (1 - hallucinated) for basic, hallucinated in pairs)
    return {
        **{key: fmean(row[key] for row in by_subset.values()) for key in _accuracies(pairs)},
        "yes_difference": (right_basic + false_yes - len(pairs)) / (2 * len(pairs)),
        "false_positive_ratio": false_yes / wrong if wrong else None,
        "pairs": len(pairs),
        "by_subset": by_subset,
    }


OFFICIAL: Mapping[str, Rules] = {
    # The protocol's name stands for one of its files on some other benchmark.
    **dict.fromkeys(("videommmu", "mmvu", "mvbench", PROTOCOL), Rules(_official_grade)),
    "vsibench": Rules(
        _official_grade,
        lambda *both: fmean(each["accuracy"] for each in _abilities(*both).values()),
        breakdown=lambda *both: {"by_ability": _abilities(*both)},
    ),
    "tempcompass": Rules(_tempcompass_grade, breakdown=_by_dimension),
    "videomme": Rules(_official_grade, breakdown=lambda *both: _accuracy_by(["duration"], *both)),
    "videohallucer": Rules(
        _videohallucer_grade,
        _pair_accuracy,
        # A pair stays whole where its two questions have different videos.
        cluster=lambda question: str(question.extra.get("cluster") or question.extra["pair"]),
        breakdown=_pair_figures,
        covers=lambda q: q.kind == "yes_no" and {"pair", "role"} <= q.extra.keys(),
    ),
}
