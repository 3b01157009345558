"""The paper's formula as a method, which is also what users subclass."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, ClassVar

import torch
from torch import Tensor

from tricd_hf import defaults
from tricd_hf.errors import TriCDError
from tricd_hf.methods.base import BaseMethod, Needs, check_range, variants_of
from tricd_hf.methods.formula import contrast
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.variant import ORIGINAL, Variant
from tricd_hf.methods.views import WEIGHTINGS, Perturbed, View, Weighted
from tricd_hf.video.tools import ToolLike, as_tools

MIXING = ("alpha_positive", "alpha_negative", "tools", "beta", "weighting", "plausibility")
SETTINGS = (*MIXING, "saliency_model", "seed")


@dataclass(frozen=True)
class Method(BaseMethod):
    """TriCD, `q = q_o + alpha_positive * (q_p - q_o) + alpha_negative * (q_o - q_n)`.

    Other settings are an instance. Another positive or negative video is a subclass with
    `positive_view` or `negative_view`. Anything else is a subclass with `variants` and `mix`.

    ```python
    register_method(Method("strong-blur", alpha_negative=2, tools=["blur"], pinned=("tools",)))
    ```

    Args:
        name: For `method=` and `--method`, once the method is registered.
        alpha_positive: The weight of the saliency-weighted video.
        alpha_negative: The weight of the perturbed video.
        tools: The perturbations that make the negative video.
        beta: The share of spatial saliency, 0..1; the rest is motion.
        weighting: How saliency becomes token weights: "centered", "linear" or "sigmoid".
        plausibility: Drop tokens below this share of the top original probability.
        saliency_model: A DINO model or its id.
        seed: Fixes the tools' random choices.
        pinned: The settings that make this method what it is. No flag or policy changes them.
        sees_video: False for a control that answers without the video.
    """

    _: KW_ONLY
    alpha_positive: float = 0.8
    alpha_negative: float = 0.4
    tools: Sequence[ToolLike] = ("reverse",)
    beta: float = 0.5
    weighting: str = "centered"
    plausibility: float = 0.0
    saliency_model: Any = None
    seed: int = defaults.SEED
    pinned: tuple[str, ...] = ()
    sees_video: bool = True

    takes_policy: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "tools", as_tools(self.tools))
        check_range("alpha_positive", self.alpha_positive)
        check_range("alpha_negative", self.alpha_negative)
        check_range("beta", self.beta, 1)
        check_range("plausibility", self.plausibility, 1)
        pinned = (self.pinned,) if isinstance(self.pinned, str) else tuple(self.pinned)
        object.__setattr__(self, "pinned", pinned)
        if unknown := sorted(set(pinned) - set(SETTINGS)):
            raise TriCDError(f"Cannot pin {unknown[0]!r}. Choose from {', '.join(SETTINGS)}.")
        if self.weighting not in WEIGHTINGS:
            raise TriCDError(
                f"Unknown weighting {self.weighting!r}. Choose from {', '.join(WEIGHTINGS)}."
            )
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise TriCDError(f"seed must be a whole number, 0 or more, not {self.seed!r}.")

    def variants(self, prompt: Prompt) -> dict[str, Variant]:
        return {name: Variant(view) for name, (_, view) in self.branches().items()}

    def mix(self, logits: Mapping[str, Tensor]) -> Tensor:
        factors = {"positive": self.alpha_positive, "negative": -self.alpha_negative}
        factors |= {name: factor for name, (factor, _) in self.branches().items()}
        if unknown := logits.keys() - {ORIGINAL, *factors}:
            raise TriCDError(f"{self.name} has the variant {min(unknown)!r}, so it needs a `mix`.")
        return contrast(logits, factors)

    def answer_labels(self, prompt: Prompt) -> tuple[str, ...]:
        """If not empty, a generated reply opens with the best of these, and is plain after that.

        Args:
            prompt: The one that `for_question` was given.
        """
        return ()

    def as_closed(self, prompt: Prompt) -> Prompt | None:
        labels = tuple(self.answer_labels(prompt))
        return replace(prompt, labels=labels) if labels else None

    # The paper's two branches.

    def positive_view(self) -> View | None:
        return Weighted(self.beta, self.weighting, self.saliency_model)

    def negative_view(self) -> View | None:
        tools = as_tools(self.tools)
        seed = self.seed if any(tool.draws for tool in tools) else 0  # Seeds then share the view.
        return Perturbed(tools, seed) if tools else None

    def branches(self) -> dict[str, tuple[float, View]]:
        """Each branch of the formula that counts, with its factor on `q_branch - q_o`."""
        candidates = {
            "positive": (self.alpha_positive, self.positive_view()),
            "negative": (-self.alpha_negative, self.negative_view()),
        }
        return {
            role: (factor, view) for role, (factor, view) in candidates.items() if factor and view
        }

    # What it declares.

    @property
    def needs(self) -> Needs:
        by_tokens = self.for_prompt(torch.arange(8)) is not self
        if by_tokens or not all(view.edits_only_frames for view in self.views()):
            return Needs.FEATURES
        if type(self) is Method and not self.branches():
            return Needs.TEXT
        return Needs.LABEL_LOGITS if self.reads_question else Needs.EVERY_TOKEN

    @property
    def reads_question(self) -> bool:
        """A user's subclass need not say so: it is given a prompt that notices being read."""
        unread: Any = _UnreadPrompt()
        try:
            method = self.for_question(unread)
            keeps_tokens = all(each.keeps_tokens for each in variants_of(method, unread).values())
            return method is not self or not keeps_tokens or bool(self.answer_labels(unread))
        except (_PromptWasRead, Exception):  # Any other fault shows again on the real prompt.
            return True

    def views(self) -> list[View]:
        variants = {} if self.reads_question else self.variants(Prompt(""))
        return [variant.view for variant in variants.values() if variant.view is not None]

    def formula(self) -> dict[str, float]:
        branches = {} if self.reads_question else self.branches()
        weights = {f"alpha_{role}": role in branches for role in ("positive", "negative")}
        used = weights | {"beta": True, "plausibility": bool(branches)}
        return {name: getattr(self, name) for name in used if used[name]}

    def definition(self) -> dict[str, Any]:
        return super().definition() | {"tools": [tool.to_dict() for tool in as_tools(self.tools)]}


class _PromptWasRead(BaseException):
    """No `except Exception` in a user's method catches it."""


class _UnreadPrompt:
    def __getattr__(self, name: str) -> Any:
        raise _PromptWasRead


PLAIN = Method("plain", alpha_positive=0, alpha_negative=0, plausibility=0.0, pinned=MIXING)
