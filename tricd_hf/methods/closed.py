"""What the methods for yes/no and multiple-choice questions share."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from tricd_hf.methods.method import MIXING, Method
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.variant import Variant
from tricd_hf.text.forms import Form
from tricd_hf.text.words import Rule, WordsLike, as_words


@dataclass(frozen=True)
class ClosedMethod(Method):
    """Chooses among a question's labels. As it is, it decodes plainly and reports their odds.

    Args:
        words: A TOML file or a dict that extends the built-in words.
    """

    alpha_positive: float = field(default=0.0, kw_only=True)
    alpha_negative: float = field(default=0.0, kw_only=True)
    pinned: tuple[str, ...] = field(default=MIXING, kw_only=True)
    words: WordsLike = field(default=None, kw_only=True, repr=False, compare=False)

    takes_policy: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "words", as_words(self.words))

    @property
    def _rules(self) -> list[Rule]:
        return list(as_words(self.words).rules.values())

    def _form(self, prompt: Prompt) -> Form:
        return as_words(self.words).form_of(prompt.question, prompt.labels)

    def _with(self, **found: Any) -> Method:
        # The model is often sure and wrong about these questions, so no cut-off may apply.
        return replace(self, plausibility=0.0, **found)

    def variants(self, prompt: Prompt) -> dict[str, Variant]:
        return {}

    def answer_labels(self, prompt: Prompt) -> tuple[str, ...]:
        return self._form(prompt).labels


def found_in_question(default: Any) -> Any:
    """A field that `for_question` fills. It is no setting, so no run records it."""
    return field(default=default, kw_only=True, repr=False, metadata={"recorded": False})


def with_margin(logits: Tensor, first: int, second: int, margin: Tensor) -> Tensor:
    """`logits` with `margin` between two labels. The better one's logit is the best they had."""
    best = torch.maximum(logits[..., first], logits[..., second])
    result = logits.clone()
    result[..., first], result[..., second] = best + margin.clamp(max=0), best - margin.clamp(min=0)
    return result
