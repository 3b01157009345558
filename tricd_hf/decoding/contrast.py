"""The state of one `generate` call: its branches, and the mixing of their logits."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from tricd_hf.backbones.family import device_of, end_tokens
from tricd_hf.backends.local import precision, reasoning
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.backends.local.branch import Branch
from tricd_hf.decoding.deciding import Opening, decision_of, opening_of
from tricd_hf.decoding.trace import Tracer
from tricd_hf.errors import warn_once
from tricd_hf.methods.base import mix_with_cut_off, not_finite
from tricd_hf.methods.method import PLAIN
from tricd_hf.methods.resolver import Plan
from tricd_hf.methods.variant import ORIGINAL
from tricd_hf.methods.views import View

StartTogether = Callable[[Sequence[tuple[int, View]]], Branch]
"""Starts one branch with a row for each pair of a sample and a view."""

FORCING = 1e5
"""How far other tokens fall where one is due. It is finite, so that a later ban still wins."""
IN_REASONING = (
    "The model reasons first, so no rule could act, and the reply is its own. Turn thinking off: "
    "leave out thinking=True, or pass enable_thinking=False to apply_chat_template."
)


def local_opening(backend: LocalBackend, plan: Plan, prompt_ids: Tensor) -> Opening:
    """As `opening_of`, unless the reply starts with reasoning, where no answer is due yet."""
    thinks = reasoning.opened_by(backend.family.processor.tokenizer, prompt_ids)
    if plan.rule is None or plan.mixes_every_token or not thinks:
        with suppress(reasoning.ReasonsFirstError):
            return opening_of(backend, plan)
    warn_once(IN_REASONING)
    plain = decision_of(Plan(plan.prompt, rule=PLAIN.name))
    return Opening(replace(plain, notes=(*plain.notes, IN_REASONING)))


@dataclass
class _Group:
    """Branches of one prompt length, which run as one batch with `copies` rows for each."""

    members: list[tuple[int, str]]
    """The sample and the name of each branch."""
    branch: Branch
    steps: int = 0
    """How many generated tokens it has taken. It starts late if its logits cannot matter."""

    @property
    def samples(self) -> list[int]:
        return [sample for sample, _ in self.members]


class Contrast:
    """Runs each sample's variants when their logits can matter, and mixes them.

    Args:
        backends: One for each sample, like `plans` and `openings`.
        copies: The rows that `generate` has for each sample: its beams or returned sequences.
        start: For the variants that keep the original's tokens.
        original: The original prompts, if they are to run here too. The variants that keep their
            tokens then share their pass.
    """

    def __init__(
        self,
        backends: Sequence[LocalBackend],
        plans: Sequence[Plan],
        openings: Sequence[Opening],
        copies: int,
        start: StartTogether,
        original: Branch | None = None,
    ) -> None:
        model = backends[0].family.model
        self._backends = backends
        self._plans = plans
        self._copies = copies
        self._start_together = start
        self._device = device_of(model)
        self._generated = torch.empty(0)
        self._originals: _Group | None = None
        if original is not None:
            self._originals = self._group([(s, ORIGINAL) for s in range(len(plans))], original)
        self._variants: list[_Group] | None = None
        self._mixed_samples = [
            sample for sample, plan in enumerate(plans) if plan.mixes_every_token
        ]
        """The samples whose every token is mixed."""
        ends = end_tokens(model, backends[0].family.processor.tokenizer)
        self._forced: dict[int, Tensor] = {}
        for sample, (opening, backend) in enumerate(zip(openings, backends, strict=True)):
            if opening.text:
                (tokens,) = backend.tokeniser.reply_tokens((opening.text,), with_video=True)
                end = ends[:1] if opening.is_whole else []
                self._forced[sample] = torch.tensor([*tokens, *end], device=self._device)
        decisions = [opening.decision for opening in openings]
        self.tracer = Tracer(decisions, copies, ends, model.generation_config.pad_token_id)

    @property
    def original_logits(self) -> Tensor:
        assert self._originals is not None
        return self._originals.branch.logits[: len(self._plans) * self._copies]

    def follow(self, generated: Tensor) -> None:
        """Take the tokens chosen so far, [rows, steps], whose rows beam search may have moved."""
        self._join_originals()
        before, self._generated = self._generated, generated.clone()
        if self._copies > 1 and generated.shape[1] and not torch.equal(before, generated[:, :-1]):
            old = before.unflatten(0, (-1, 1, self._copies))
            new = generated[:, :-1].unflatten(0, (-1, self._copies, 1))
            self._reorder((old == new).all(-1).int().argmax(-1).to(self._device))
        if self._originals is not None:
            self._catch_up(self._originals)

    def mix(self, original: Tensor, scores: Tensor) -> Tensor:
        """`scores`, moved by as much as the method moves the `original` log-probabilities.

        Both are [rows, vocabulary]. Penalties and bans that `scores` have passed stay in force.
        """
        original = original.to(scores.device, torch.float32)
        changes, inputs = self._mix_every_token(original, scores)
        # The one wait for the device in a step. Which logits are at fault is found only then.
        tops = [each.amax(-1) for each in (original, *inputs, *changes.values())]
        if not torch.cat(tops).isfinite().all():
            precision.check_finite(torch.cat([original, *inputs]))
            raise not_finite(self._plans[self._mixed_samples[0]].method)
        mixed = scores.clone() if changes or self._forced else scores
        for sample, logits in changes.items():
            rows = self._rows_of(sample)
            mixed[rows] += logits.log_softmax(-1) - original[rows].log_softmax(-1)
        self._force(mixed)
        self.tracer.step(self._generated, mixed.argmax(-1) != scores.argmax(-1))
        return mixed

    def _force(self, scores: Tensor) -> None:
        """Put the next token of each opening first, in the rows that have followed it so far."""
        step = self._generated.shape[1]
        for sample, tokens in self._forced.items():
            if step < len(tokens):
                rows, tokens = self._rows_of(sample), tokens.to(scores.device)
                follows = (self._generated[rows].to(scores.device) == tokens[:step]).all(-1, True)
                follows &= scores[rows].index_select(1, tokens[step, None]).isfinite()
                others = torch.arange(scores.shape[1], device=scores.device) != tokens[step]
                scores[rows] -= FORCING * (follows & others)

    def _mix_every_token(
        self, original: Tensor, scores: Tensor
    ) -> tuple[dict[int, Tensor], list[Tensor]]:
        """The mixed logits by sample, and those of the variants."""
        if not self._mixed_samples:
            return {}, []
        allowed = original.masked_fill(scores.isneginf(), -torch.inf)
        methods = {
            s: (self._plans[s].method, allowed[self._rows_of(s)]) for s in self._mixed_samples
        }
        logits = {sample: {ORIGINAL: original[self._rows_of(sample)]} for sample in methods}
        # Until the variants start, a step waits to learn whether they must. Then they keep pace.
        needed = (method.needs_variants(own) for method, own in methods.values())
        if self._variants is None and torch.cat(list(needed)).any():
            self._variants = self._start_variants()
        variants = []
        for group in self._groups if self._variants is not None else ():
            self._catch_up(group)
            parts = group.branch.logits.to(original.device).split(self._copies)
            for (sample, name), values in zip(group.members, parts, strict=True):
                if name != ORIGINAL:
                    logits[sample][name] = values
                    variants.append(values)
        mixed = {
            s: mix_with_cut_off(method, logits[s], own) for s, (method, own) in methods.items()
        }
        return mixed, variants

    def _start_variants(self) -> list[_Group]:
        """Those that keep the original's tokens come first. Padding would be inexact for others."""
        together, apart = {}, []
        for sample in self._mixed_samples:
            backend, plan = self._backends[sample], self._plans[sample]
            for name, variant in plan.variants.items():
                if (view := variant.view) is not None and variant.keeps_tokens:
                    together[sample, name] = (sample, view)
                else:
                    apart.append(
                        self._group([(sample, name)], backend.start(plan.prompt, variant)[0])
                    )
                if view and backend.video and (weights := view.weights(backend.video)) is not None:
                    self.tracer.weights[sample] = backend.video.visible(weights, dim=0)
        if not together:
            return apart
        return [self._group(list(together), self._start_together(list(together.values()))), *apart]

    def _join_originals(self) -> None:
        """Once the variants have started, those with the original's tokens share its pass."""
        if not (self._originals and self._variants):
            return
        first = self._variants[0]
        sample, name = first.members[0]
        if self._plans[sample].variants[name].keeps_tokens:
            self._originals.members += first.members
            self._originals.branch = Branch.join([self._originals.branch, first.branch])
            del self._variants[0]

    def _catch_up(self, group: _Group) -> None:
        missed = self._generated[:, group.steps :]
        if missed.shape[1]:
            by_sample = missed.unflatten(0, (-1, self._copies))
            group.branch.advance(by_sample[group.samples].flatten(0, 1))
            group.steps += missed.shape[1]

    def _reorder(self, parents: Tensor) -> None:
        """`parents`, [samples, copies], are the beams that the present ones came from."""
        self.tracer.reorder(self._flat(parents))
        for group in self._groups:
            group.branch = group.branch.select(self._flat(parents[group.samples]))

    @property
    def _groups(self) -> list[_Group]:
        return [*([self._originals] if self._originals else []), *(self._variants or ())]

    def _group(self, members: list[tuple[int, str]], branch: Branch) -> _Group:
        if self._copies > 1:
            branch = branch.select(torch.arange(len(members)).repeat_interleave(self._copies))
        return _Group(members, branch)

    def _rows_of(self, sample: int) -> slice:
        return slice(sample * self._copies, (sample + 1) * self._copies)

    def _flat(self, places: Tensor) -> Tensor:
        """Row numbers from `places`, [members, copies], which count within their member."""
        starts = torch.arange(len(places), device=places.device) * self._copies
        return (places + starts[:, None]).flatten()
