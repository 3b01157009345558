"""Replies -> grades and metrics."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from tricd_hf.data.adversarial import adversarial_option
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.scoring.bootstrap import Headline, by_video, interval, mean_credit
from tricd_hf.scoring.metrics import Grade, grade_reply, judge, report

__all__ = ["Grade", "grade", "headline_for", "score"]


def rules_for(questions: Sequence[Question], protocol: str | None) -> Any:
    try:
        from tricd_hf.scoring.benchmarks import rules_for
    except ImportError:
        return None
    return rules_for(questions, protocol)


def grade(
    questions: Sequence[Question], replies: Mapping[str, str], protocol: str | None = None
) -> list[Grade]:
    """One grade a question, in their order. `replies` maps a question's id to the raw reply."""
    if not questions:
        raise TriCDError("There are no questions to score.")
    rules = rules_for(questions, protocol)
    return [grade_reply(q, replies.get(q.id), rules.grade if rules else judge) for q in questions]


def headline_for(questions: Sequence[Question], protocol: str | None = None) -> Headline:
    """How credits become one figure: a benchmark's own way, else their mean."""
    rules = rules_for(questions, protocol)
    return rules.headline if rules else mean_credit


def score(
    questions: Sequence[Question], replies: Mapping[str, str], protocol: str | None = None
) -> dict[str, Any]:
    """What `tricd score --json` prints. Replies to other questions are left aside."""
    grades = grade(questions, replies, protocol)
    credits = [item.credit for item in grades]
    headline = headline_for(questions, protocol)
    blind, rule = _blind_replies(questions)
    blind_credits = [item.credit for item in grade(questions, blind, protocol)]
    rules = rules_for(questions, protocol)
    return {
        **report(questions, grades),
        "accuracy": headline(questions, credits),
        "interval": interval(questions, credits, headline),
        "videos": len(by_video(questions)),
        "blind": {"accuracy": headline(questions, blind_credits), "rule": rule},
        **(rules.breakdown(questions, replies, grades) if rules else {}),
    }


def _blind_replies(questions: Sequence[Question]) -> tuple[dict[str, str], str]:
    """Replies that need no video: the adversarial option, else the commonest answer of its kind."""
    replies = {}
    others = defaultdict(list)
    for question in questions:
        position = adversarial_option(question.options) if question.adversarial else None
        if position is None:
            others[question.kind].append(question)
        else:
            replies[question.id] = ascii_uppercase[position]
    steps = ["the adversarial option"] if replies else []
    for kind in sorted(others, reverse=True):
        counts = Counter(question.answer for question in others[kind])
        commonest = max(sorted(counts), key=counts.__getitem__)
        replies |= {question.id: commonest for question in others[kind]}
        steps.append(f'"{commonest}"')
    return replies, ", else ".join(steps)
