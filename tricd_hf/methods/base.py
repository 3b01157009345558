"""The base of every method: what it needs of a model, what it asks, and what it concludes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import IntEnum
from numbers import Real
from typing import Any, ClassVar, cast

import torch
from torch import Tensor

from tricd_hf.errors import TriCDError
from tricd_hf.methods.formula import plausible
from tricd_hf.methods.inquiry import Inquiry, Verdict
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.variant import ORIGINAL, Variant
from tricd_hf.methods.views import View


class Needs(IntEnum):
    """What a method must get from a model. Each includes those before it."""

    TEXT = 0
    LABEL_LOGITS = 1
    EVERY_TOKEN = 2
    FEATURES = 3


@dataclass(frozen=True)
class BaseMethod:
    """A way to decode. As it is, it decodes plainly.

    A method that mixes logits gives `variants` and `mix`. One that asks further questions, in any
    number of rounds, gives `decide` for closed questions and `check_premises` for open ones.

    Args:
        name: For `method=` and `--method`, once the method is registered.
    """

    name: str

    revision: ClassVar[int] = 1
    """It rises when the method answers otherwise, so that a run never mixes old rows with new."""
    takes_policy: ClassVar[bool] = False
    """Whether a policy or the paper's preset, which are made for TriCD, may choose its settings."""
    searches: ClassVar[bool] = False
    """Whether a long video is searched for its frames, unless the user chose them."""
    revises: ClassVar[bool] = False
    """Whether its text is checked, and the flagged clauses dropped, before it is returned."""

    # These have no annotation, so that they are no fields. A subclass may make them its own.
    pinned = cast("tuple[str, ...]", ())
    plausibility = 0.0
    sees_video = True

    @property
    def needs(self) -> Needs:
        return Needs.LABEL_LOGITS

    @property
    def reads_question(self) -> bool:
        """Whether it must be given the prompt's text, which `generate` has only as tokens."""
        return True

    def views(self) -> list[View]:
        """The views that it runs whatever the question is."""
        return []

    def formula(self) -> dict[str, float]:
        """Those of the paper's beta, alphas and cut-off that it uses, for traces and rows."""
        return {}

    def definition(self) -> dict[str, Any]:
        """All that decides its answers, as a run folder records it."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        recorded = {
            k: v.fingerprint() if hasattr(v, "fingerprint") else v for k, v in values.items()
        }
        return recorded | ({"method_revision": self.revision} if self.revision > 1 else {})

    def for_prompt(self, ids: Tensor) -> "BaseMethod":
        """The method for the prompt with these token ids. Arguments still win over the result.

        Args:
            ids: The prompt's tokens, [length], without padding.
        """
        return self

    def for_question(self, prompt: Prompt) -> "BaseMethod":
        """The method that answers `prompt`. Its name is reported as the rule that ran.

        Args:
            prompt: The question, with its labels if it is closed.
        """
        return self

    def as_closed(self, prompt: Prompt) -> Prompt | None:
        """The prompt whose labels decide how a generated reply opens; None if it has none.

        Args:
            prompt: The one that `for_question` was given.
        """
        return None

    def variants(self, prompt: Prompt) -> dict[str, Variant]:
        """What to run beside `prompt`, by name. With none, the prompt is decoded plainly.

        Args:
            prompt: The one that `for_question` was given.
        """
        return {}

    def mix(self, logits: Mapping[str, Tensor]) -> Tensor:
        """The logits to choose from.

        Args:
            logits: Those of "original" and of each variant, all [..., choices]. The choices are
                the labels of a closed question, or else the vocabulary.
        """
        return logits[ORIGINAL]

    def needs_variants(self, original: Tensor) -> Tensor:
        """For each row, whether the variants could change the choice.

        Args:
            original: The original prompt's logits, [..., choices].
        """
        return plausible(original, self.plausibility).sum(-1) > 1

    def decide(self, prompt: Prompt, original: Tensor) -> Inquiry[Verdict]:
        """Choose among a closed question's labels. By default that takes one round of `variants`.

        Args:
            prompt: The question, with its labels.
            original: The labels' logits for the unedited prompt.
        """
        if not (variants := self.variants(prompt)):
            return Verdict(original)
        others = (yield variants) if self.needs_variants(original).any() else {}
        mixed = mix_with_cut_off(self, {ORIGINAL: original, **others}, original)
        if not mixed.max().isfinite():
            raise not_finite(self)
        return Verdict(mixed)

    def check_premises(self, prompt: Prompt) -> Inquiry[Verdict]:
        """Look at an open question before the model answers it.

        Args:
            prompt: The question.
        """
        yield from ()
        return Verdict()


def variants_of(method: BaseMethod, prompt: Prompt) -> Mapping[str, Variant]:
    """Its `variants`, which a user's subclass may have got wrong."""
    variants = method.variants(prompt)
    if not isinstance(variants, Mapping) or not all(
        name != ORIGINAL and isinstance(variant, Variant) for name, variant in variants.items()
    ):
        raise TriCDError(
            f"{method.name}'s `variants` must return a dict of Variant, without the name "
            f"{ORIGINAL!r}, not {variants!r}."
        )
    return variants


def mix_with_cut_off(method: BaseMethod, logits: Mapping[str, Tensor], allowed: Tensor) -> Tensor:
    """The method's mix, with its cut-off.

    Args:
        logits: The original's, and the variants' if they ran.
        allowed: The original's logits with banned tokens at -inf. The cut-off is taken among
            the others, so that one always remains.
    """
    original = mixed = logits[ORIGINAL]
    if len(logits) > 1:
        mixed = method.mix(logits)
        if not isinstance(mixed, Tensor) or mixed.shape != original.shape:
            raise TriCDError(
                f"{method.name}'s `mix` must return a tensor shaped like the original logits, "
                f"{list(original.shape)}, not {getattr(mixed, 'shape', type(mixed).__name__)}."
            )
        # Variants may have run for the sake of another row, which must not change this one.
        mixed = torch.where(method.needs_variants(allowed)[..., None], mixed, original)
    if method.plausibility:
        mixed = mixed.masked_fill(~plausible(allowed, method.plausibility), -torch.inf)
    return mixed


def not_finite(method: BaseMethod) -> TriCDError:
    return TriCDError(f"{method.name}'s `mix` gave NaN or infinity. Check its weights.")


def check_range(name: str, value: Any, highest: float = math.inf) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and 0 <= float(value) <= highest):
        allowed = "0 or more" if highest == math.inf else f"between 0 and {highest}"
        raise TriCDError(f"{name} must be a number {allowed}, not {value!r}.")
