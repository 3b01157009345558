"""From a method, a policy and a user's arguments to the settings for one prompt."""

import logging
from dataclasses import dataclass, field, replace
from functools import cache
from os import PathLike
from typing import Any, Self

from torch import Tensor

from tricd_hf.backbones.loading import first_device
from tricd_hf.decoding.methods import MIXING, SETTINGS, Method, as_method
from tricd_hf.policy.policy import Choice, TriCDPolicy
from tricd_hf.policy.shipped import FIXED_TOOLS_CHOSEN_FOR, shipped_policy
from tricd_hf.video.spatial import saliency_model

logger = logging.getLogger(__name__)

PolicyLike = TriCDPolicy | str | PathLike[str] | None
_OF_NEGATIVE, _OF_POSITIVE = {"tools", "alpha_negative"}, {"beta", "weighting"}


@dataclass(frozen=True)
class Recipe:
    """An argument wins over the policy, and the policy over the method."""

    method: Method
    policy: TriCDPolicy | None = None
    arguments: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def create(
        cls, model_name: str, method: str | Method, policy: PolicyLike, **arguments: Any
    ) -> Self:
        """Check all that can be checked without the model. An argument of None is not given."""
        if unknown := sorted(set(arguments) - set(SETTINGS)):
            raise TypeError(f"Unknown setting {unknown[0]!r}. Choose from {', '.join(SETTINGS)}.")
        arguments = {name: value for name, value in arguments.items() if value is not None}
        method = replace(as_method(method), **arguments)
        arguments = {name: getattr(method, name) for name in arguments}
        if set(MIXING) <= set(method.pinned):
            policy = None
        elif policy == "auto":
            policy = shipped_policy(model_name)
        elif policy is not None and not isinstance(policy, TriCDPolicy):
            policy = TriCDPolicy.from_pretrained(policy)
        assert policy is None or isinstance(policy, TriCDPolicy)
        return cls(method, policy, arguments)

    def fetch(self, device: str | None = None) -> None:
        """Load the saliency model, if needed, ahead of the large one: the paper's is gated."""
        if self.uses_dino:
            saliency_model(self.saliency_model, first_device(device))

    def check(self, model: Any) -> Self:
        """Refuse a policy for another model, and say when the tools were chosen for none."""
        default_tools = self.method.tools == Method("").tools and "tools" not in self._settled
        if self.policy is not None:
            self.policy.check_model(model)
        elif default_tools and self.method.alpha_negative:
            _note_untuned(model.name_or_path, self.method.tools_in_use()[0].name)
        return self

    @property
    def reads_hidden_states(self) -> bool:
        return self.policy is not None and self.policy.reads_hidden_states

    @property
    def uses_dino(self) -> bool:
        """Whether some question may need spatial saliency."""
        method = self.method
        policy_decides = self.policy is not None and "alpha_positive" not in self._settled
        never_positive = self.policy and self.policy.config.settings.alpha_positive == 0
        if policy_decides and never_positive and not self.arguments.keys() & _OF_POSITIVE:
            return False
        no_spatial = method.beta == 0 and (self.policy is None or "beta" in self._settled)
        return (policy_decides or method.alpha_positive > 0) and not no_spatial

    @property
    def saliency_model(self) -> Any:
        own = self.policy.config.settings.saliency_model if self.policy else None
        return self.arguments.get("saliency_model") or own or self.method.saliency_model

    def plan(self, ids: Tensor, hidden: Tensor | None, question_start: int) -> Method:
        """The method with every setting decided, for the unpadded prompt `ids`.

        `hidden`, [length, width], are its last hidden states; the video ends at `question_start`.
        """
        method = self.method
        if self.policy is not None:
            choice = self.policy.choose(hidden, question_start)
            overruled = self._settled | self._branches_asked_for(choice)
            method = replace(method, **{k: v for k, v in choice.items() if k not in overruled})
        return replace(method.for_prompt(ids), **self.arguments)

    def _branches_asked_for(self, choice: Choice) -> set[str]:
        """The settings by which `choice` leaves out a branch that an argument speaks of."""
        names = set()
        if not choice.get("tools") and self.arguments.keys() & _OF_NEGATIVE:
            names |= _OF_NEGATIVE
        if choice.get("alpha_positive") == 0 and self.arguments.keys() & _OF_POSITIVE:
            names.add("alpha_positive")
        return names

    def check_frames(self, count: int) -> None:
        if self.policy is not None:
            self.policy.check_frames(count)

    @property
    def _settled(self) -> set[str]:
        return {*self.method.pinned, *self.arguments}


@cache
def _note_untuned(model_name: str, tool: str) -> None:
    if model_name not in FIXED_TOOLS_CHOSEN_FOR:
        logger.warning(
            "TriCD has no policy for %s, so it uses the fixed tool `%s`, which was not chosen "
            "for this model. `tricd train` chooses tools from your own questions.",
            model_name or "this model",
            tool,
        )
