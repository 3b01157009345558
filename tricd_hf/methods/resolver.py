"""Which setting wins: from a method, a policy, flags and arguments to the plan for a prompt."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from typing import Any, Self

import torch
from torch import Tensor

from tricd_hf import defaults
from tricd_hf.errors import TriCDError, warn_once
from tricd_hf.methods.base import BaseMethod, Needs, variants_of
from tricd_hf.methods.method import MIXING, PLAIN, SETTINGS, Method
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.registry import as_method
from tricd_hf.methods.variant import Variant
from tricd_hf.methods.views import View, tool_names
from tricd_hf.policy.policy import Action, TriCDPolicy
from tricd_hf.video.saliency_maps import saliency_model

PolicyLike = TriCDPolicy | str | PathLike[str] | None
_OF_NEGATIVE, _OF_POSITIVE = {"tools", "alpha_negative"}, {"beta", "weighting"}


@dataclass(frozen=True)
class Plan:
    """Every setting is decided here, and nothing has run yet."""

    prompt: Prompt
    method: BaseMethod = PLAIN
    variants: Mapping[str, Variant] = field(default_factory=dict)
    closed: Prompt | None = None
    """If there is one, a generated reply opens with its best label, and is plain after that."""
    rule: str | None = None
    """The name of what runs, if the method reads the question. Its verdict may name another."""

    @property
    def mixes_every_token(self) -> bool:
        return bool(self.variants) and self.closed is None


@dataclass(frozen=True)
class PromptStates:
    """What a local model knows of the original prompt, and a policy decides by."""

    ids: Tensor  # [length], without padding
    question_start: int
    """The place just after the video's last token."""
    hidden_parts: tuple[Tensor, ...] = ()
    """The last hidden states, [length, width], in pieces, so that prompts can share the first."""

    @property
    def hidden(self) -> Tensor:
        return torch.cat(self.hidden_parts)


@dataclass(frozen=True)
class MethodResolver:
    """The first of these that has a value decides a setting:

    1. a Python argument, which is given to this one method;
    2. the method itself, if it pins the setting;
    3. a command's flag, which is shared by all its methods;
    4. the policy;
    5. the preset;
    6. the method.
    """

    method: BaseMethod
    policy: TriCDPolicy | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    """The arguments and flags that count. `method` holds them already."""

    @classmethod
    def create(
        cls,
        method: str | BaseMethod,
        policy: PolicyLike,
        flags: Mapping[str, Any] | None = None,
        preset: Mapping[str, Any] | None = None,
        **arguments: Any,
    ) -> Self:
        """Check all that can be checked without the model. A value of None is not given."""
        if unknown := sorted(set(arguments) - set(SETTINGS)):
            raise TypeError(f"Unknown setting {unknown[0]!r}. Choose from {', '.join(SETTINGS)}.")
        base = as_method(method)

        def given(settings: Mapping[str, Any] | None, pinned: tuple[str, ...]) -> dict[str, Any]:
            free = settings_of(base) - set(pinned)
            return {k: v for k, v in (settings or {}).items() if v is not None and k in free}

        for name in set(MIXING) - settings_of(base):
            if arguments.get(name) is not None:
                warn_once(f"{name} has no effect on {base.name}.")
        arguments = given(flags, base.pinned) | given(arguments, ())
        method = replace(
            base, **given(preset if base.takes_policy else {}, base.pinned) | arguments
        )
        if set(MIXING) <= set(method.pinned) or not method.takes_policy or policy == "auto":
            policy = None
        elif policy is not None and not isinstance(policy, TriCDPolicy):
            policy = TriCDPolicy.from_pretrained(policy)
        assert policy is None or isinstance(policy, TriCDPolicy)
        return cls(method, policy, {name: getattr(method, name) for name in arguments})

    def plan(self, prompt: Prompt, states: PromptStates | None = None) -> Plan:
        """Decide what runs for `prompt`. Only a local model has `states`, which a policy needs."""
        method = self.method
        if states is not None:
            if self.policy is not None:
                hidden = states.hidden if self.policy.reads_hidden_states else None
                method = self._following(self.policy.choose(hidden, states.question_start))
            method = replace(method.for_prompt(states.ids), **self.arguments)
        variants = variants_of(method := method.for_question(prompt), prompt)
        rule = (method if variants else PLAIN).name if self.method.reads_question else None
        return Plan(prompt, method, variants, method.as_closed(prompt), rule)

    def with_flags(self, **flags: Any) -> Self:
        """The same with further settings, as far as they are given and the method has them."""
        return self.create(self.method, self.policy, self.arguments | flags)

    def prompts_for(self, prompt: Prompt) -> list[Prompt]:
        """`prompt`, and the closed question that it is asked as, so that one pass reads both."""
        return [prompt, *filter(None, [self.method.as_closed(prompt)])]

    def plain(self, prompt: Prompt) -> Plan:
        """The plan where the method cannot apply."""
        return Plan(prompt, rule=PLAIN.name if self.method.reads_question else None)

    def _following(self, choice: Action) -> BaseMethod:
        """The method with a policy's `choice`, as far as nothing wins over that."""
        settled = {*self.method.pinned, *self.arguments}
        # An argument that speaks of a branch brings it back, where the policy leaves it out.
        if not choice.get("tools") and self.arguments.keys() & _OF_NEGATIVE:
            settled |= _OF_NEGATIVE
        if choice.get("alpha_positive") == 0 and self.arguments.keys() & _OF_POSITIVE:
            settled.add("alpha_positive")
        return replace(self.method, **{k: v for k, v in choice.items() if k not in settled})

    @property
    def needs(self) -> Needs:
        return self.method.needs if self.policy is None else Needs.FEATURES

    @property
    def classes(self) -> list[type]:
        """Those that decide its answers, and that a plugin may define."""
        tools = [*getattr(self.method, "tools", ()), *(self.policy.tools if self.policy else ())]
        return [type(self.method), *map(type, tools)]

    def require_video(self) -> None:
        if not self.method.sees_video:
            raise TriCDError(
                f"The method {self.method.name!r} is a control for `tricd eval`. "
                "To generate without the video, leave it out of the prompt."
            )

    def views(self) -> list[View]:
        """The views that this may run, as far as they are known without the questions."""
        methods = [self.method]
        if self.policy is not None:
            methods = [self._following(choice) for choice in self.policy.positive_choices()]
        return [view for method in methods for view in method.views()]

    @property
    def saliency_model(self) -> Any:
        """The DINO model, or its id, that some view will use; None if none will."""
        used = (view.dino for view in self.views() if view.dino is not None)
        return next(used, None)

    def fetch(self) -> None:
        """Load the saliency model ahead of the large one, since the paper's is gated."""
        if self.saliency_model is not None:
            saliency_model(self.saliency_model)

    def check(self, model: Any) -> None:
        """Refuse a policy for another model, and say when the tools were chosen for none."""
        name, default = model.name_or_path, Method("").negative_view()
        # The default tool was chosen on the default model's answers.
        is_chosen = name == defaults.MODEL or "tools" in {*self.method.pinned, *self.arguments}
        if self.policy is not None:
            self.policy.check_model(model)
        elif not is_chosen and default in self.method.views():
            warn_once(
                f"TriCD has no policy for {name or 'this model'}, so it uses the fixed tool "
                f"`{tool_names([default])[0]}`, which was not chosen for this model. "
                "`tricd train` chooses tools from your own questions."
            )

    def check_frames(self, count: int) -> None:
        if self.policy is not None:
            self.policy.check_settings(frames=count)

    def describe(self) -> dict[str, Any]:
        """All that defines the method, as a run folder records it."""
        method, policy = self.method, self.policy
        if self.needs == Needs.TEXT:
            return {"name": method.name, "sees_video": method.sees_video}
        if policy is not None:
            own = policy.settings
            settled = {*method.pinned, *self.arguments}
            method = replace(method, **{k: v for k, v in own.items() if k not in settled})
        if "saliency_model" not in settings_of(method):
            return method.definition()
        return method.definition() | {
            "saliency_model": getattr(self.saliency_model, "name_or_path", self.saliency_model),
            "policy": policy and policy.fingerprint(),
            "overrides": sorted(self.arguments) if policy else [],
        }


def settings_of(method: BaseMethod) -> set[str]:
    return {each.name for each in fields(method)}
