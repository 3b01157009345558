"""Grades and the figures made from them. Every question counts, whatever became of its reply."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from tricd_hf.data.question import TASKS, TYPES, Question
from tricd_hf.text.markup import plain
from tricd_hf.text.replies import parse_reply

Status = Literal["correct", "wrong", "unparsed", "missing"]


@dataclass(frozen=True, slots=True)
class Grade:
    """What one reply is worth."""

    parsed: str | None
    """The answer that the reply gives."""
    credit: float
    """From 0 to 1. Only some benchmarks give a part."""
    status: Status
    """`correct` means full credit; `missing` that there was no reply."""


Judgement = tuple[str | None, float]
"""The answer that a reply gives (None if it gives none), and its credit from 0 to 1."""
Judge = Callable[[Question, str], Judgement]

# Key of the report -> the groups that a question belongs to.
GROUPINGS: dict[str, Callable[[Question], Iterable[str]]] = {
    "by_task": lambda q: [q.task],
    "by_domain": lambda q: [q.domain],
    "by_type": lambda q: q.types,
    "by_domain_task": lambda q: [q.domain and q.task and f"{q.domain}/{q.task}"],
    "by_adversarial": lambda q: ["adversarial" if q.adversarial else "regular"],
}
_ORDER = {name: rank for rank, name in enumerate((*TASKS, "real", "generated", *TYPES))}


def judge(question: Question, reply: str) -> Judgement:
    """The answer that a reply gives, and 1 if it is the right one."""
    parsed = parse_reply(reply, question.options, question.kind)
    if parsed is None:
        return None, 0.0
    if question.kind == "number":
        return parsed, float(math.isclose(float(parsed), float(question.answer.replace(",", ""))))
    return parsed, float(parsed.casefold() == plain(question.answer).casefold().rstrip(".。"))


def grade_reply(question: Question, reply: str | None, judge: Judge = judge) -> Grade:
    if reply is None:
        return Grade(None, 0.0, "missing")
    parsed, credit = judge(question, reply)
    if credit >= 1:
        return Grade(parsed, credit, "correct")
    return Grade(parsed, credit, "unparsed" if parsed is None else "wrong")


def grouped(keys: Iterable[Any], values: Iterable[Any]) -> dict[Any, list[Any]]:
    """For each key, the values that stand at its places."""
    groups = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return groups


def group(questions: Sequence[Question], grouping: str) -> dict[str, list[int]]:
    """Name of a group -> the positions of its questions. Groups come in a fixed order."""
    members: dict[str, list[int]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for position, question in enumerate(questions):
        for name in filter(None, GROUPINGS[grouping](question)):
            if not name.isascii():  # An accent may be stored with its letter or after it.
                name = unicodedata.normalize("NFC", name)
                name = spellings.setdefault(name.casefold(), name)
            if position not in members[name][-1:]:
                members[name].append(position)

    def rank(name: str) -> list[tuple[int, str]]:
        return [(_ORDER.get(part, len(_ORDER)), part) for part in name.split("/")]

    return {name: members[name] for name in sorted(members, key=rank)}


def report(questions: Sequence[Question], grades: Sequence[Grade]) -> dict[str, Any]:
    """The figures over all questions, and again for each group."""
    graded = list(zip(questions, grades, strict=True))
    result = figures(graded)
    for grouping in GROUPINGS:
        result[grouping] = {
            name: figures([graded[position] for position in positions])
            for name, positions in group(questions, grouping).items()
        }
    tasks = result["by_task"]
    result["compositional_drop"] = {
        form: tasks[f"s_{form}"]["accuracy"] - tasks[f"c_{form}"]["accuracy"]
        for form in ("ynqa", "mcqa")
        if f"s_{form}" in tasks and f"c_{form}" in tasks
    }
    return result


def figures(graded: Sequence[tuple[Question, Grade]]) -> dict[str, Any]:
    """The accuracy and the counts, with the figures of the yes/no and multiple-choice questions."""
    statuses = Counter(grade.status for _, grade in graded)
    result: dict[str, Any] = {
        "accuracy": fmean(grade.credit for _, grade in graded),
        "correct": statuses["correct"],
        "total": len(graded),
        "unparsed": statuses["unparsed"],
        "missing": statuses["missing"],
    }
    # A pair is the right answer and the one that was given. A share of no questions is None.
    if pairs := [(q.answer, grade.parsed) for q, grade in graded if q.answer in ("yes", "no")]:
        both, (right, given) = Counter(pairs), map(Counter, zip(*pairs, strict=True))
        result["yes_accuracy"] = both["yes", "yes"] / right["yes"] if right["yes"] else None
        result["no_accuracy"] = both["no", "no"] / right["no"] if right["no"] else None
        result["yes_share"] = given["yes"] / len(pairs)
        result["false_yes"] = both["no", "yes"]
        result["false_yes_rate"] = both["no", "yes"] / right["no"] if right["no"] else None
    if pairs := [(q.answer, grade.parsed) for q, grade in graded if q.options]:
        both, (right, given) = Counter(pairs), map(Counter, zip(*pairs, strict=True))
        letters = {label for q, _ in graded if q.options for label in q.labels}
        # The means are over the letters that are right or given at least once; 0 / 0 counts as 0.
        hits = {a: both[a, a] for a in sorted(letters | right.keys()) if right[a] or given[a]}
        result["macro_precision"] = fmean(n / max(given[a], 1) for a, n in hits.items())
        result["macro_recall"] = fmean(n / max(right[a], 1) for a, n in hits.items())
        result["macro_f1"] = fmean(2 * n / (right[a] + given[a]) for a, n in hits.items())
    return result
