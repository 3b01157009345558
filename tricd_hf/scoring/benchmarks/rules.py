"""How a set of questions is scored, and where the benchmarks' authors depart from the default."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from string import ascii_uppercase
from typing import Any

import numpy as np

from tricd_hf.data.footage import video_name
from tricd_hf.data.question import Question, to_number
from tricd_hf.scoring.markup import normalized
from tricd_hf.scoring.metrics import Judge, Judgement, judge
from tricd_hf.scoring.parser import parse_reply

THRESHOLDS = np.linspace(0.5, 0.95, 10)
_TEMPCOMPASS_LABEL = re.compile(r"\W*(?:Option|Sentence|Caption|Information) ([1-9A-Z])\b:?")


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


def official_grade(question: Question, reply: str) -> Judgement:
    """A number must match to two decimals, and a text must hold the right one."""
    answer = parse_reply(reply, question.options, question.kind)
    if answer is not None and question.kind == "text":
        text, gold_text = answer.lower(), normalized(question.answer).lower()
        # A single character must stand alone, or nearly every answer would hold it.
        holder = re.findall(r"\w+|\S", text) if len(gold_text) == 1 else text
        return answer, float(gold_text in holder)
    if answer is None or question.kind != "number":
        return answer, float(answer == question.answer)
    predicted, gold = to_number(answer), to_number(question.answer)
    if predicted is None or gold is None:
        return None, 0.0
    if is_regression(question):
        # VSI-Bench's relative accuracy, in float64 as its authors compute it.
        is_near = abs(predicted - gold) / abs(gold) <= 1 - THRESHOLDS if gold else predicted == 0
        return answer, float(np.mean(is_near))
    return answer, float(round(predicted, 2) == round(gold, 2))


def is_regression(question: Question) -> bool:
    """Whether the answer is an estimate, which earns part credit for being near."""
    return question.kind == "number" and (
        question.extra.get("problem_type") == "regression"
        or question.extra.get("benchmark") == "vsibench"
    )


def grouped(keys: Iterable[Any], values: Iterable[Any]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return groups


def _abilities(questions: Sequence[Question], credits: Sequence[float]) -> dict[str, Any]:
    """VSI-Bench's eight abilities. That of relative direction is the mean of three levels."""
    tasks = grouped((question.task for question in questions), credits)
    names = (re.sub(r"(?<=^object_rel_direction).+", "", task) for task in tasks)
    by_ability = {
        name: {"accuracy": fmean(map(fmean, levels)), "total": sum(map(len, levels))}
        for name, levels in sorted(grouped(names, tasks.values()).items())
    }
    return {"by_ability": by_ability}


def _mean_ability(questions: Sequence[Question], credits: Sequence[float]) -> float:
    return fmean(each["accuracy"] for each in _abilities(questions, credits)["by_ability"].values())


def _tempcompass_grade(question: Question, reply: str) -> Judgement:
    """A reply may also name an option by the benchmark's own label, such as `Option 2`."""
    if question.options and (found := _TEMPCOMPASS_LABEL.match(reply)):
        letter = ascii_uppercase[int(found[1]) - 1] if found[1].isdigit() else found[1]
        reply = f"({letter}){reply[found.end() :]}"
    return official_grade(question, reply)


def _by_dimension(questions: Sequence[Question], credits: Sequence[float]) -> dict[str, Any]:
    dims = [question.extra.get("dim") for question in questions]
    cells = [dim and f"{q.task}/{dim}" for q, dim in zip(questions, dims, strict=True)]
    return _accuracy_by("dim", dims, credits) | _accuracy_by("task_dim", cells, credits)


def _by_duration(questions: Sequence[Question], credits: Sequence[float]) -> dict[str, Any]:
    return _accuracy_by("duration", [q.extra.get("duration") for q in questions], credits)


def _accuracy_by(name: str, keys: Sequence[Any], credits: Sequence[float]) -> dict[str, Any]:
    groups = grouped((str(key or "") for key in keys), credits)
    table = {key: {"accuracy": fmean(own), "total": len(own)} for key, own in groups.items() if key}
    return {f"by_{name}": table} if table else {}


USUAL = Rules(official_grade)
VSIBENCH = Rules(official_grade, _mean_ability, breakdown=_abilities)
TEMPCOMPASS = Rules(_tempcompass_grade, breakdown=_by_dimension)
VIDEOMME = Rules(official_grade, breakdown=_by_duration)
