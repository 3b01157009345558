"""The Video-ToC protocol: only the text in the first `<answer>` tags counts, exactly as written."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from tricd_hf.data.benchmarks.protocol import YES_NO, tagged_answer
from tricd_hf.data.question import Question, to_number
from tricd_hf.scoring.benchmarks.rules import THRESHOLDS, Rules, grouped, is_regression
from tricd_hf.scoring.metrics import Judgement


def tagged_grade(question: Question, reply: str) -> Judgement:
    """The answer in a reply's tags, and its credit."""
    answer = tagged_answer(reply)
    if answer is None:
        return None, 0.0
    if question.kind == "number":
        return answer, _number_credit(question, answer)
    if question.kind == "text":
        return answer, float(answer.casefold() == question.answer.casefold())
    if question.kind == "yes_no":
        answer = YES_NO.get(answer, answer.lower())
    return answer, float(answer == question.answer)


def relative_accuracy(predicted: float, gold: float) -> float:
    """VSI-Bench's credit as Video-ToC computes it: with a strict <, in float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        ours, theirs = np.float32(predicted), np.float32(gold)
        error = abs(ours - theirs) / (abs(theirs) + np.float32(1e-8))
    return float(np.mean(error < 1 - THRESHOLDS.astype(np.float32)))


def _number_credit(question: Question, answer: str) -> float:
    predicted, gold = to_number(answer), to_number(question.answer)
    if predicted is None or gold is None:
        return 0.0
    if is_regression(question):
        return relative_accuracy(predicted, gold)
    has_separator = {"." in number or "," in number for number in (answer, question.answer)}
    return float(len(has_separator) == 1 and round(predicted, 2) == round(gold, 2))


def _halves(questions: Sequence[Question], credits: Sequence[float]) -> dict[str, float]:
    halves = grouped(("regression" if is_regression(q) else "choice" for q in questions), credits)
    return {f"{name}_accuracy": fmean(own) for name, own in halves.items()}


# For VSI-Bench, the score is the mean of two means: over the choices and over the estimates.
ESTIMATES = Rules(tagged_grade, lambda *graded: fmean(_halves(*graded).values()), breakdown=_halves)
