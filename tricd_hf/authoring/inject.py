"""Adding "All others are correct" and "None of the others is correct" without a shortcut.

The added option takes the place of another, so a question keeps its size:

    added option    is it the answer?    the other options
    all, none       no                   the right one, and all wrong ones but one
    none            yes                  the wrong ones
    all             yes                  the right one, and spare true answers from `also_right`
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from tricd_hf.authoring import marks
from tricd_hf.data import cells
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.scoring.metrics import grouped
from tricd_hf.text.language import Language, guess_language, language_named, words
from tricd_hf.text.options import (
    ADDED_OPTION,
    adversarial_option,
    can_lose_an_option,
    is_placeholder,
)


def inject(
    questions: Sequence[Question], share: float, seed: int, language: Language | None = None
) -> tuple[list[Question], dict[str, Any]]:
    """The questions, `share` of whose multiple-choice ones have such an option, and the counts."""
    choices = [question for question in questions if question.options]
    had = sum(map(_is_adversarial, choices))
    fit = [question for question in choices if _is_fit(question)]
    rng = Random(seed)
    chosen = rng.sample(fit, min(len(fit), max(0, round(share * len(choices)) - had)))
    # "All" goes only to questions where it could be the answer, also when it is not.
    spared = [q.id for q in chosen if len(_spares(q)) >= len(q.options) - 2]
    gets_all = set(spared[: len(chosen) // 2])

    changed: dict[str, Question] = {}
    counts = {kind: {"added": 0, "is_answer": 0} for kind in ("all", "none")}
    kinds = [("all" if q.id in gets_all else "none", len(q.options)) for q in chosen]
    for (kind, size), group in grouped(kinds, chosen).items():
        rng.shuffle(group)
        for question, (added, answer) in zip(group, _places(rng, size), strict=False):
            text = _wording(question, kind, language)
            changed[question.id] = _with_option(question, kind, text, added, answer, rng)
            counts[kind]["added"] += 1
            counts[kind]["is_answer"] += added == answer
    summary = {
        "multiple_choice": len(choices),
        "already_adversarial": had,
        "unfit": len(choices) - had - len(fit),
        "injected": len(changed),
        **counts,
    }
    return [changed.get(question.id, question) for question in questions], summary


def _is_adversarial(question: Question) -> bool:
    return question.adversarial or adversarial_option(question.options) is not None


def _is_fit(question: Question) -> bool:
    if len(question.options) < 3 or _is_adversarial(question):
        return False
    # An option that `also_right` names, by letter or text, would be true beside "none".
    spares = _listed_spares(question)
    has_two_answers = any(
        (label.lower(),) in spares or tuple(words(option)) in spares
        for label, option in zip(question.labels, question.options, strict=True)
        if label != question.answer
    )
    return not has_two_answers and can_lose_an_option(question.question, question.options)


def _listed_spares(question: Question) -> dict[tuple[str, ...], str]:
    """By their words, so that two spellings are one."""
    listed = cells.names(question.extra.get(marks.ALSO_RIGHT), separators="|\n")
    return {tuple(words(spare)): spare for spare in listed if not is_placeholder(spare)}


def _spares(question: Question) -> list[str]:
    taken = {tuple(words(text)) for text in (*question.options, *question.labels)}
    return [spare for key, spare in _listed_spares(question).items() if key not in taken]


def _places(rng: Random, size: int) -> Iterator[tuple[int, int]]:
    """Places of the added option and of the answer.

    They meet once in every `size` draws, and every pair comes once in `size` squared.
    """
    while True:
        added_by_distance = [rng.sample(range(size), size) for _ in range(size)]
        for _ in range(size):
            for distance in rng.sample(range(size), size):
                added = added_by_distance[distance].pop()
                yield added, (added + distance) % size


def _wording(question: Question, kind: str, language: Language | None) -> str:
    if language is None:
        named = cells.text(question.extra.get(marks.LANGUAGE))
        language = language_named(named) if named else guess_language(question.question)
    if not language.all_correct:
        raise TriCDError(
            f"There is no wording for the language of question {question.id}. "
            "Give your own with --all-text and --none-text."
        )
    return language.all_correct if kind == "all" else language.none_correct


def _with_option(
    question: Question, kind: str, text: str, added: int, answer: int, rng: Random
) -> Question:
    wrong = list(question.options)
    right = wrong.pop(question.labels.index(question.answer))
    extra = {
        **question.extra,
        ADDED_OPTION: text,
        "original_options": list(question.options),
        "original_answer": question.answer,
    }
    placed, others = {answer: right, added: text}, wrong
    if added == answer and kind == "all":
        others = [right, *_spares(question)[: len(wrong) - 1]]
        if extra.get(marks.LABEL_SOURCE) == marks.REVIEWED:  # No reviewer has seen the spares.
            extra[marks.LABEL_SOURCE] = marks.MODEL_LABELLED
    rest = iter(rng.sample(others, len(others)))
    options = tuple(placed.get(place) or next(rest) for place in range(len(question.options)))
    label = question.labels[answer]
    return replace(question, options=options, answer=label, adversarial=True, extra=extra)
