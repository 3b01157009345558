"""What a method did for each sample of a `generate` call."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tricd_hf.decoding.answer import Decision


@dataclass(frozen=True)
class Trace(Decision):
    """What a method did for one sample of a `generate` call. It has every field of `Decision` too.

    ```python
    print(tricd.trace[0].rule, tricd.trace[0].changed_steps)
    ```

    Args:
        weights: One factor for each video token; None if no weighted branch had to run.
        changed_steps: The steps, from 0, at which the best token was not the plain model's. With
            several sequences or beams, those of the sample's first.
    """

    weights: Tensor | None
    changed_steps: list[int]


class Tracer:
    """Collects traces while `generate` runs, without waiting for the device."""

    def __init__(
        self,
        decisions: Sequence[Decision],
        copies: int,
        end_tokens: Sequence[int],
        pad_token: int | None,
    ) -> None:
        self.weights: dict[int, Tensor] = {}
        self._decisions = decisions
        self._copies = copies
        self._end_tokens = torch.tensor(end_tokens, dtype=torch.long)
        self._pad_token = -1 if pad_token is None or pad_token in end_tokens else pad_token
        self._changed = torch.zeros(len(decisions) * copies, 0, dtype=torch.bool)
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
        steps = [row.nonzero()[:, 0].tolist() for row in changed[:: self._copies]]
        return [
            Trace(self.weights.get(sample), steps[sample], **vars(decision))
            for sample, decision in enumerate(self._decisions)
        ]
