"""The rules that a writer's draft must meet.

The checks that rest on English words pass other languages.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tricd_hf.authoring.plan import LETTERS
from tricd_hf.data import cells
from tricd_hf.data.question import Question
from tricd_hf.text import drafted
from tricd_hf.text.drafted import content
from tricd_hf.text.language import ENGLISH, Language, words
from tricd_hf.text.options import adversarial_option

FOCUS = {
    "object": "which things are present",
    "scene": "the place or setting",
    "event": "what happens and its outcome",
    "action": "what someone does",
    "relation": "where one thing is relative to another",
    "attribute": "the color, size or material of one thing",
    "temporal": "what comes before or after what",
    "camera": "how the camera moves",
}
# "How does the camera move?" is a fair question as it stands. "Which things are present?" is not.
_BARE_TOPICS = [content(focus) for kind, focus in FOCUS.items() if kind != "camera"]
COPIED_WORDS = 20

_Text = Annotated[str, Field(min_length=1, max_length=400)]


class RejectedError(Exception):
    """A draft failed a check. `reason` is the same for all such drafts, so it can be counted."""

    def __init__(self, reason: str, evidence: object = None) -> None:
        super().__init__(reason)
        self.reason, self.evidence = reason, evidence


class Draft(BaseModel):
    """Enough for a yes/no question."""

    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)

    question: _Text
    rationale: Annotated[str, Field(min_length=1, max_length=2000)]


class ChoiceDraft(Draft):
    """The writer gives no letters: the program puts `right` where the plan wants it."""

    right: _Text
    wrong: Annotated[list[_Text], Field(min_length=len(LETTERS) - 1, max_length=len(LETTERS) - 1)]
    also_right: Annotated[_Text | None, BeforeValidator(lambda value: value or None)] = None
    """A spare true answer, which "All others are correct" needs in order to be true."""

    def options(self, answer: str) -> tuple[str, ...]:
        position = LETTERS.index(answer)
        return (*self.wrong[:position], self.right, *self.wrong[position:])


def validated(answer: str, fields: Any) -> Draft:
    try:
        return (ChoiceDraft if answer in LETTERS else Draft).model_validate(fields)
    except ValidationError:
        raise RejectedError("does not fit the schema", fields) from None


@dataclass(frozen=True)
class DraftRequest:
    """One attempt at one question."""

    planned: Question
    caption: str
    language: Language
    asked: Sequence[str] = ()
    """The clip's questions so far."""
    faults: Sequence[str] = ()
    """Why each earlier attempt failed."""
    seed: int = 0


def check_draft(draft: Draft, request: DraftRequest) -> None:
    check_question(draft.question, request)
    texts = [draft.question]
    if isinstance(draft, ChoiceDraft):
        check_options(draft.question, draft.right, draft.wrong)
        texts += [draft.right, *draft.wrong]
    if request.language == ENGLISH:
        for kind in request.planned.types:
            if not re.search(drafted.SIGNS_OF_TYPE.get(kind, ""), " ".join(texts), re.IGNORECASE):
                raise RejectedError("is not about its type", draft.question)


def check_question(question: str, request: DraftRequest) -> None:
    tokens, is_choice = words(question), request.planned.answer in LETTERS
    is_english = request.language == ENGLISH
    is_polar, wants_polar = drafted.opens_as_yes_no(question), is_english and not is_choice
    caption = f" {' '.join(words(request.caption))} "
    faults = {
        "gives away its answer": drafted.TELLING.search(question)
        or re.search(r"[?？]\s*[^?？]+$", question),
        "is not one question": len(tokens) < 3
        or not re.fullmatch(r"[^?？؟]+([?？؟]|か。)", question),
        "is in another language": not request.language.could_be(question),
        "copies the prompt": drafted.PROMPT_TALK.search(question)
        or content(question) in _BARE_TOPICS
        or any(
            f" {' '.join(tokens[start : start + COPIED_WORDS])} " in caption
            for start in range(len(tokens) - COPIED_WORDS + 1)
        ),
        "is not a yes/no question": wants_polar and not is_polar,
        "is a yes/no question": is_english and is_choice and is_polar,
        # Otherwise "not" would be the cheap way to a "no", and a sign of it.
        "is worded in the negative": wants_polar and drafted.NEGATION.search(question),
        "repeats a question": any(content(question) == content(other) for other in request.asked),
    }
    for reason, found in faults.items():
        if found:
            raise RejectedError(reason, question)


def check_options(question: str, right: str, wrong: Sequence[str]) -> None:
    """`wrong` may be incomplete, so that a slow writer can stop at the first fault."""
    options, asked = [right, *wrong], set(content(question))
    contents = [content(option) or words(option) for option in options]
    in_question = [set(option) <= asked for option in contents]
    faults = {
        "has an option that is no answer": not all(contents)
        or any(option.endswith(("?", "？")) for option in options)
        or any(option in (["yes"], ["no"]) for option in contents)
        or adversarial_option(options) is not None,
        # The writer's own "A." would mark the right option wherever it is put.
        "has letters before its options": wrong and cells.without_letters(options) != (*options,),
        "copies the prompt": any(map(drafted.PROMPT_TALK.search, options)),
        "has options that say the same": any(_alike(*pair) for pair in combinations(contents, 2)),
        # "Which comes first, X or Y?" names a wrong option too, and so tells nothing.
        "gives away its answer": wrong and in_question[0] and not any(in_question[1:]),
        "has a right option that stands out by length": len(wrong) > 1
        and len(contents[0]) > 2 * max(map(len, contents[1:])) + 1,
    }
    for reason, found in faults.items():
        if found:
            raise RejectedError(reason, [question, *options])


def _alike(one: list[str], other: list[str]) -> bool:
    """If "a small cat" is right, "a small toy cat" cannot serve as wrong, nor the other way."""
    short, long = sorted((one, other), key=len)
    # One Chinese sign more may well negate.
    may_negate = "not" in long or not " ".join(long).isascii()
    return short == long or (not may_negate and within(long, short))


def within(whole: Sequence[str], part: Sequence[str]) -> bool:
    """Whether `whole` has all words of `part`, in their order."""
    rest = iter(whole)
    return all(word in rest for word in part)
