"""The Video-ToC protocol: only the text in the first `<answer>` tags counts, exactly as written."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from tricd_hf.data.benchmarks.protocol import YES_NO, tagged_answer
from tricd_hf.data.question import Question
from tricd_hf.scoring.benchmarks.numbers import (
    equal_to_two_decimals,
    to_number,
    video_toc_relative_accuracy,
)
from tricd_hf.scoring.benchmarks.rules import Rules, grouped, is_regression, mean_of_groups
from tricd_hf.scoring.metrics import Judgement


@dataclass(frozen=True)
class VideoToC(Rules):
    totals: Rules
    """The benchmark's own way of adding credits up."""

    def grade(self, question: Question, reply: str) -> Judgement:
        answer = tagged_answer(reply)
        return (None, 0.0) if answer is None else _grade(question, answer)

    def headline(self, questions: Sequence[Question], credits: Sequence[float]) -> float:
        return self.totals.headline(questions, credits)

    def cluster(self, question: Question) -> str:
        return self.totals.cluster(question)

    def breakdown(
        self,
        questions: Sequence[Question],
        replies: Sequence[str | None],
        grades: Sequence[Judgement],
    ) -> dict[str, Any]:
        """`bare_answer_accuracy` is the authors' figure: without tags they read the whole reply."""
        lenient = [
            _grade(question, reply.strip())[1] if reply and answer is None else credit
            for question, reply, (answer, credit) in zip(questions, replies, grades, strict=True)
        ]
        return {
            "bare_answer_accuracy": self.headline(questions, lenient),
            **self.totals.breakdown(questions, replies, grades),
        }


class VideoToCEstimates(VideoToC):
    """For VSI-Bench, the mean of two means: over the choices and over the estimates."""

    def headline(self, questions: Sequence[Question], credits: Sequence[float]) -> float:
        return mean_of_groups(_halves(questions, credits))

    def breakdown(
        self,
        questions: Sequence[Question],
        replies: Sequence[str | None],
        grades: Sequence[Judgement],
    ) -> dict[str, Any]:
        halves = _halves(questions, [credit for _, credit in grades])
        means = {f"{name}_accuracy": fmean(credits) for name, credits in halves.items()}
        return super().breakdown(questions, replies, grades) | means


def _halves(questions: Sequence[Question], credits: Sequence[float]) -> dict[str, list[float]]:
    return grouped(("regression" if is_regression(q) else "choice" for q in questions), credits)


def _grade(question: Question, answer: str) -> Judgement:
    if question.kind == "number":
        return answer, _number_credit(question, answer)
    if question.kind == "text":
        return answer, float(answer.casefold() == question.answer.casefold())
    if question.kind == "yes_no":
        answer = YES_NO.get(answer, answer.lower())
    return answer, float(answer == question.answer)


def _number_credit(question: Question, answer: str) -> float:
    predicted, gold = to_number(answer), to_number(question.answer)
    if predicted is None or gold is None:
        return 0.0
    if is_regression(question):
        return video_toc_relative_accuracy(predicted, gold)
    same_form = _has_separator(answer) == _has_separator(question.answer)
    return float(same_form and equal_to_two_decimals(predicted, gold))


def _has_separator(number: str) -> bool:
    return "." in number or "," in number
