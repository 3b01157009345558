"""What a writer must hand in, and what it is told about each type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tricd_hf.authoring.plan import LETTERS, QuestionSpec
from tricd_hf.text.language import Language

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

    def options(self, position: int) -> tuple[str, ...]:
        return (*self.wrong[:position], self.right, *self.wrong[position:])


def validated(spec: QuestionSpec, fields: Any) -> Draft:
    try:
        return (ChoiceDraft if spec.is_choice else Draft).model_validate(fields)
    except ValidationError:
        raise RejectedError("does not fit the schema", fields) from None


@dataclass(frozen=True)
class DraftRequest:
    """One attempt at one question."""

    spec: QuestionSpec
    caption: str
    language: Language
    asked: Sequence[str] = ()
    """The clip's questions so far."""
    faults: Sequence[str] = ()
    """Why each earlier attempt failed."""
    seed: int = 0
