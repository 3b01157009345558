"""What TriCD did for each sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tricd_hf.decoding.methods import Method


@dataclass(frozen=True)
class Trace:
    tools: list[str]
    """The names of the tools that made the negative video."""
    beta: float
    alpha_positive: float
    alpha_negative: float
    weights: Tensor | None
    """One factor for each video token of the prompt; None if no weighted branch had to run."""
    changed_steps: list[int]
    """The steps, from 0, at which the best token was not the plain model's. With several
    sequences or beams, those of the sample's first."""


class Tracer:
    """Collects traces while `generate` runs, without waiting for the device."""

    def __init__(
        self, plans: Sequence[Method], copies: int, end_tokens: Sequence[int], pad_token: int | None
    ) -> None:
        self.weights: dict[int, Tensor] = {}
        self._plans = plans
        self._copies = copies
        self._end_tokens = torch.tensor(end_tokens, dtype=torch.long)
        self._pad_token = -1 if pad_token is None or pad_token in end_tokens else pad_token
        self._changed = torch.zeros(len(plans) * copies, 0, dtype=torch.bool)
        self._generated = self._changed.long()

    def step(self, generated: Tensor, changed: Tensor) -> None:
        self._generated = generated
        self._changed = torch.cat([self._changed.to(changed.device), changed[:, None]], dim=1)

    def reorder(self, parents: Tensor) -> None:
        self._changed = self._changed[parents.to(self._changed.device)]

    def traces(self) -> list[Trace]:
        # A row goes on being scored after its end token, while others finish.
        # Where a stop string or the caller's own end token ended it, only the padding tells.
        generated = self._generated.cpu()
        padding = generated == self._pad_token
        ended = (torch.isin(generated, self._end_tokens) | padding).cumsum(1) > 0
        changed = self._changed.to("cpu", copy=True)
        changed[:, 1:] &= ~ended
        changed[:, :-1] &= ~padding
        return [
            Trace(
                tools=[tool.name for tool in plan.tools_in_use()],
                beta=plan.beta,
                alpha_positive=plan.alpha_positive,
                alpha_negative=plan.alpha_negative,
                weights=self.weights.get(sample),
                changed_steps=changed[sample * self._copies].nonzero()[:, 0].tolist(),
            )
            for sample, plan in enumerate(self._plans)
        ]
