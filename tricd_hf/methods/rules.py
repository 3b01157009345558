"""What the methods that choose a rule by the question's words share."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from tricd_hf.methods.base import BaseMethod
from tricd_hf.methods.prompt import Prompt, as_evaluated
from tricd_hf.text.forms import form_of
from tricd_hf.text.spacing import Span
from tricd_hf.text.words import Words, WordsLike, as_words


@dataclass(frozen=True)
class RuleBased(BaseMethod):
    """Asks a closed question as `tricd eval` does, however it was laid out, and decides by rules.

    Args:
        words: A TOML file or a dict that extends the built-in words.
    """

    words: WordsLike = field(default=None, kw_only=True, repr=False, compare=False)

    revision = 2

    def __post_init__(self) -> None:
        object.__setattr__(self, "words", as_words(self.words))

    @property
    def rules(self) -> Words:
        return as_words(self.words)

    def as_closed(self, prompt: Prompt) -> Prompt | None:
        if prompt.labels and prompt.stem:
            return prompt
        return as_evaluated(prompt, self.rules.form_of(prompt.question, prompt.labels))


class YesNo(NamedTuple):
    sentence: Span
    """Where the question stands in the prompt's stem."""
    yes: int
    """Which of the two labels affirms it."""


def yes_no_form(prompt: Prompt) -> YesNo | None:
    """None unless the prompt is one yes/no question."""
    form = form_of(prompt.stem, prompt.options or prompt.labels)
    return YesNo(form.sentence, form.yes) if form.sentence else None


def with_margin(logits: Tensor, first: int, second: int, margin: float) -> Tensor:
    """`logits` with `margin` between two labels. The better one's logit is the best they had."""
    best, result = torch.maximum(logits[first], logits[second]), logits.clone()
    result[first], result[second] = best + min(margin, 0), best - max(margin, 0)
    return result
