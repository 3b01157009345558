"""Scores and comparisons of replies to questions that have a right answer."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import multimode
from typing import Any

import numpy as np

from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.scoring.benchmarks import rules_for
from tricd_hf.scoring.bootstrap import Bootstrap
from tricd_hf.scoring.metrics import Grade, grade_reply, group, grouped, report
from tricd_hf.text.options import adversarial_letter

Replies = Mapping[str, str]
"""A question's id -> the reply as it was written."""


class Grader:
    """Grades replies to one list of questions.

    Each reply is read once: a report compares the same replies many times, and most are the
    same for all methods.

    Args:
        questions: The questions, each with an answer.
        protocol: "video-toc" scores a benchmark by that protocol.
        by_group: Whether a comparison has `by_task` and `by_adversarial`. They take a bootstrap
            for each group.
    """

    def __init__(
        self, questions: Sequence[Question], protocol: str | None = None, by_group: bool = True
    ) -> None:
        if not questions:
            raise TriCDError("There are no questions to score.")
        if lacking := next((question for question in questions if not question.answer), None):
            raise TriCDError(f"Question {lacking.id} has no answer to score against. Add one.")
        self.questions, self.protocol, self.by_group = questions, protocol, by_group
        self.rules = rules_for(questions, protocol)
        self.bootstrap = Bootstrap(questions, self.rules)
        self._known: dict[tuple[Any, ...], Grade] = {}

    def among(self, questions: Sequence[Question]) -> "Grader":
        """A grader for some of the questions, which shares this one's grades."""
        if len(questions) == len(self.questions):
            return self
        part = Grader(questions, self.protocol, self.by_group)
        # In a file that mixes benchmarks, a part may fall under one benchmark's own rules.
        if part.rules.grade is self.rules.grade:
            part._known = self._known
        return part

    def grades(self, replies: Replies) -> list[Grade]:
        """One grade a question, in their order."""
        grades = []
        for question in self.questions:
            reply = replies.get(question.id)
            key = question.id, question.answer, question.options, reply
            if (grade := self._known.get(key)) is None:
                grade = self._known[key] = grade_reply(question, reply, self.rules.grade)
            grades.append(grade)
        return grades

    def credits(self, replies: Replies) -> np.ndarray:
        """One credit from 0 to 1 a question, in their order."""
        return _credits(self.grades(replies))

    def headline(self, replies: Replies) -> float:
        """The accuracy, by the benchmark's own rule if it has one."""
        return self.bootstrap.headline(self.credits(replies))

    def accuracy(self, replies: Replies) -> dict[str, Any]:
        """The `accuracy`, its `interval` and the `total`."""
        credits = self.credits(replies)
        return {
            "accuracy": self.bootstrap.headline(credits),
            "interval": self.bootstrap.interval(credits),
            "total": len(credits),
        }

    def score(self, replies: Replies) -> dict[str, Any]:
        """All the figures of one set of replies."""
        result = report(self.questions, self.grades(replies)) | self.accuracy(replies)
        result |= {"videos": int(self.bootstrap.videos.max()) + 1, "blind": self._blind}
        further = self.rules.breakdown(self.questions, self.credits(replies).tolist())
        if self.protocol:  # Its authors read the whole of a reply that has no tags.
            bare = {k: _tagged(r) for k, r in replies.items() if r and "</answer>" not in r}
            further = {"bare_answer_accuracy": self.headline({**replies, **bare}), **further}
        return result | further | ({"benchmark_keys": list(further)} if further else {})

    def compare(self, baseline: Replies, replies: Replies) -> dict[str, Any]:
        """The change from `baseline` to `replies`. A missing reply counts as wrong."""
        a, b = self.grades(baseline), self.grades(replies)
        result = _comparison(self.bootstrap, a, b)
        for grouping in ("by_task", "by_adversarial") if self.by_group else ():
            groups = group(self.questions, grouping)
            result[grouping] = {name: self._on_rows(rows, a, b) for name, rows in groups.items()}
        return result

    def gain(self, baseline: Replies, replies: Replies) -> dict[str, Any] | None:
        """As `compare`, on the questions that both have answered; None if there are none."""
        both = [q for q in self.questions if q.id in baseline and q.id in replies]
        return self.among(both).compare(baseline, replies) if both else None

    def in_groups(
        self, groups: Mapping[str, Sequence[int]], baseline: Replies, replies: Replies
    ) -> dict[str, dict[str, Any]]:
        """For each group of questions' positions, its `total`, mean `accuracy` and `gain`."""
        a, b = self.grades(baseline), self.grades(replies)
        result = {}
        for name, rows in groups.items():
            both = [row for row in rows if "missing" not in (a[row].status, b[row].status)]
            result[name] = {
                "total": len(rows),
                "accuracy": float(_credits([b[row] for row in rows]).mean()),
                "gain": self._on_rows(both, a, b) if both else None,
            }
        return result

    def _on_rows(self, rows: list[int], a: list[Grade], b: list[Grade]) -> dict[str, Any]:
        bootstrap = Bootstrap([self.questions[row] for row in rows])
        return _comparison(bootstrap, [a[row] for row in rows], [b[row] for row in rows])

    @cached_property
    def _blind(self) -> dict[str, Any]:
        """The score without a video: the adversarial option, else a kind's commonest answer."""
        letters = ((q.id, adversarial_letter(q)) for q in self.questions if q.adversarial)
        answers = {name: letter for name, letter in letters if letter}
        steps = ["the adversarial option"] if answers else []
        others = [question for question in self.questions if question.id not in answers]
        for _, own in sorted(grouped((q.kind for q in others), others).items(), reverse=True):
            commonest = min(multimode(question.answer for question in own))
            answers |= {question.id: commonest for question in own}
            steps.append(f'"{commonest}"')
        replies = {name: _tagged(a) for name, a in answers.items()} if self.protocol else answers
        return {"accuracy": self.headline(replies), "rule": ", else ".join(steps)}


def _tagged(answer: str) -> str:
    return f"<answer>{answer}</answer>"


def _credits(grades: Sequence[Grade]) -> np.ndarray:
    return np.array([grade.credit for grade in grades], dtype=float)


def _comparison(bootstrap: Bootstrap, a: Sequence[Grade], b: Sequence[Grade]) -> dict[str, Any]:
    before, after = _credits(a), _credits(b)
    result = {
        "accuracy_a": bootstrap.headline(before),
        "accuracy_b": bootstrap.headline(after),
        **bootstrap.change(before, after),
        "fixed": int(np.sum((before < 1) & (after >= 1))),
        "broken": int(np.sum((before >= 1) & (after < 1))),
    }
    for side, grades in (("a", a), ("b", b)):
        statuses = [grade.status for grade in grades]
        result |= {f"{name}_{side}": statuses.count(name) for name in ("unparsed", "missing")}
    if rows := [row for row, question in enumerate(bootstrap.questions) if question.answer == "no"]:
        yes_a, yes_b = (np.array([g[row].parsed == "yes" for row in rows], int) for g in (a, b))
        change = Bootstrap([bootstrap.questions[row] for row in rows]).change(yes_a, yes_b)
        result["false_yes"] = {"a": int(yes_a.sum()), "b": int(yes_b.sum()), **change}
    return result
