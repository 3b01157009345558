"""Replies -> grades and metrics."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.scoring.benchmarks import rules_for
from tricd_hf.scoring.bootstrap import by_video, headline, interval
from tricd_hf.scoring.descriptions import score_descriptions
from tricd_hf.scoring.metrics import Grade, grade_reply, judge, report
from tricd_hf.text.adversarial import adversarial_letter
from tricd_hf.text.vocabulary import VocabularySource, load_vocabulary


def grade(
    questions: Sequence[Question], replies: Mapping[str, str], protocol: str | None = None
) -> list[Grade]:
    """One grade a question, in their order. `replies` maps a question's id to the raw reply."""
    if not questions:
        raise TriCDError("There are no questions to score.")
    if lacking := next((question for question in questions if not question.answer), None):
        raise TriCDError(f"Question {lacking.id} has no answer to score a reply against. Add one.")
    rules = rules_for(questions, protocol)
    return [grade_reply(q, replies.get(q.id), rules.grade if rules else judge) for q in questions]


def split_descriptions(questions: Sequence[Question]) -> tuple[list[Question], list[Question]]:
    """The questions that are graded, and the requests for a description."""
    graded: list[Question] = []
    described: list[Question] = []
    for question in questions:
        (graded if question.answer or question.kind != "description" else described).append(
            question
        )
    return graded, described


def score(
    questions: Sequence[Question],
    replies: Mapping[str, str],
    protocol: str | None = None,
    *,
    vocabulary: VocabularySource = None,
) -> dict[str, Any]:
    """Return what `tricd score --json` prints.

    ```python
    print(score(questions, {"1": "Yes.", "2": "B"})["accuracy"])
    ```

    Args:
        questions: What `load_questions` returned. Rows with an answer give the accuracy, and
            rows with `objects` give CHAIR's figures.
        replies: Question id -> the reply as written. Replies to other questions are left aside.
        protocol: "video-toc" scores a benchmark by that protocol.
        vocabulary: The things that descriptions are judged on, if not the built-in ones: a file,
            or a mapping from each thing to its other names.
    """
    graded, described = split_descriptions(questions)
    known = load_vocabulary(vocabulary)
    if not described:
        return _score_answers(graded, replies, protocol)
    result = score_descriptions(described, replies, known)
    if graded:
        return _score_answers(graded, replies, protocol) | result
    return result | {key: result["descriptions"][key] for key in ("total", "missing", "videos")}


def _score_answers(
    questions: Sequence[Question], replies: Mapping[str, str], protocol: str | None
) -> dict[str, Any]:
    grades = grade(questions, replies, protocol)
    credits = [item.credit for item in grades]
    rules = rules_for(questions, protocol)
    blind, rule = _blind_answers(questions)
    blind_credits = [
        rules.grade(q, f"<answer>{blind[q.id]}</answer>")[1] if rules else blind[q.id] == q.answer
        for q in questions
    ]
    result = {
        **report(questions, grades),
        "accuracy": headline(questions, credits, rules),
        "interval": interval(questions, credits, rules),
        "videos": len(by_video(questions)),
        "blind": {"accuracy": headline(questions, blind_credits, rules), "rule": rule},
    }
    if rules:
        pairs = [(item.parsed, item.credit) for item in grades]
        further = rules.breakdown(questions, [replies.get(q.id) for q in questions], pairs)
        result |= {**further, "benchmark_keys": list(further)}
    return result


def _blind_answers(questions: Sequence[Question]) -> tuple[dict[str, str], str]:
    """Answers that need no video: the adversarial option, else the commonest answer of its kind."""
    answers = {}
    others = defaultdict(list)
    for question in questions:
        if question.adversarial and (letter := adversarial_letter(question)):
            answers[question.id] = letter
        else:
            others[question.kind].append(question)
    steps = ["the adversarial option"] if answers else []
    for kind in sorted(others, reverse=True):
        counts = Counter(question.answer for question in others[kind])
        commonest = max(sorted(counts), key=counts.__getitem__)
        answers |= {question.id: commonest for question in others[kind]}
        steps.append(f'"{commonest}"')
    return answers, ", else ".join(steps)
