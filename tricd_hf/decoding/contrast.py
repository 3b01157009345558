"""The state of one `generate` call: its branches, and the mixing of their logits."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tricd_hf.backbones.family import device_of
from tricd_hf.decoding.batch import Source
from tricd_hf.decoding.branch import Branch
from tricd_hf.decoding.methods import Method
from tricd_hf.decoding.trace import Tracer


def end_tokens(model: Any) -> list[int]:
    end = model.generation_config.eos_token_id
    return [end] if isinstance(end, int) else list(end or ())


class Contrast:
    """Runs the positive and negative branches, in one batch, when their logits can matter.

    `generate` has `copies` rows for each sample: its beams or returned sequences. So has each
    term, which is one branch of one sample.
    """

    def __init__(self, source: Source, plans: Sequence[Method], copies: int, model: Any) -> None:
        self._source = source
        self._copies = copies
        self._terms = [
            (sample, factor, view)
            for sample, plan in enumerate(plans)
            for factor, view in plan.branches().values()
        ]
        self._branches: Branch | None = None
        self._steps_taken = 0  # by the branches, which may lag behind
        self._generated: Tensor | None = None

        device = device_of(model)
        rows = [sample * copies + copy for sample, _, _ in self._terms for copy in range(copies)]
        self._follows = torch.tensor(rows, dtype=torch.long, device=device)  # row of `generate`
        cut_offs = [plan.plausibility if plan.branches() else 0.0 for plan in plans]
        self._log_cut_off = torch.tensor(cut_offs, device=device).log().repeat_interleave(copies)
        self._has_cut_off = any(cut_offs)

        self.tracer = Tracer(plans, copies, end_tokens(model), model.generation_config.pad_token_id)

    def follow(self, generated: Tensor) -> None:
        """Take the tokens chosen so far, [rows, steps], whose rows beam search may have moved."""
        before, self._generated = self._generated, generated.clone()
        if self._copies == 1 or before is None or torch.equal(before, generated[:, :-1]):
            return
        old = before.unflatten(0, (-1, 1, self._copies))
        new = generated[:, :-1].unflatten(0, (-1, self._copies, 1))
        within_sample = (old == new).all(-1).int().argmax(-1)  # [samples, copies]
        self._reorder(within_sample.to(self._follows.device))

    def mix(self, original: Tensor, scores: Tensor) -> Tensor:
        """`scores`, moved by as much as the contrast moves the `original` log-probabilities.

        Both are [rows, vocabulary]. Penalties and bans that `scores` have passed stay in force.
        """
        assert self._generated is not None
        original = original.to(scores.device, torch.float32)
        mixed = scores
        if self._terms:
            implausible = self._implausible(original, scores)
            logits = original.clone()
            if implausible is None or self._has_choice(implausible):
                self._add_terms(logits, original)
            if implausible is not None:
                logits.masked_fill_(implausible, -torch.inf)
            mixed = scores + (logits.log_softmax(-1) - original.log_softmax(-1))
        self.tracer.step(self._generated, mixed.argmax(-1) != scores.argmax(-1))
        return mixed

    def _implausible(self, original: Tensor, scores: Tensor) -> Tensor | None:
        if not self._has_cut_off:
            return None
        # Among the tokens that are not banned, so that one always remains.
        allowed = original.masked_fill(scores.isneginf(), -torch.inf)
        return allowed < allowed.amax(-1, keepdim=True) + self._log_cut_off.to(allowed)[:, None]

    def _has_choice(self, implausible: Tensor) -> bool:
        candidates = (~implausible).sum(-1)
        return bool((candidates[self._follows.to(candidates.device)] > 1).any())

    def _add_terms(self, logits: Tensor, original: Tensor) -> None:
        branches = self._branch_logits().to(logits.device).split(self._copies)
        for (sample, factor, _), branch in zip(self._terms, branches, strict=True):
            rows = slice(sample * self._copies, (sample + 1) * self._copies)
            logits[rows] += factor * (branch - original[rows])

    def _branch_logits(self) -> Tensor:
        assert self._generated is not None
        if self._branches is None:
            self._branches = self._start()
        missed = self._generated[:, self._steps_taken :]
        if missed.shape[1]:
            self._branches.advance(missed.to(self._follows.device)[self._follows])
            self._steps_taken += missed.shape[1]
        return self._branches.logits

    def _start(self) -> Branch:
        for sample, _, view in self._terms:
            video = self._source.videos[sample]
            assert video is not None
            if (weights := view.weights(video)) is not None:
                self.tracer.weights[sample] = video.visible(weights, dim=0)
        return self._copied(self._source.start([(sample, view) for sample, _, view in self._terms]))

    def _copied(self, branch: Branch) -> Branch:
        if self._copies == 1:
            return branch
        return branch.select(torch.arange(len(branch.logits)).repeat_interleave(self._copies))

    def _reorder(self, within_sample: Tensor) -> None:
        self.tracer.reorder(self._rows(within_sample))
        if self._branches is not None:
            self._branches = self._branches.select(self._rows(self._by_term(within_sample)))

    def _by_term(self, by_sample: Tensor) -> Tensor:
        return by_sample[[sample for sample, _, _ in self._terms]]

    def _rows(self, within_group: Tensor) -> Tensor:
        """Row numbers from places, [groups, copies], that count within their group."""
        starts = torch.arange(len(within_group), device=within_group.device) * self._copies
        return (within_group + starts[:, None]).flatten()


class JoinedContrast(Contrast):
    """Runs the original rows too. Once the other branches have started, all share one pass."""

    def __init__(
        self, source: Source, plans: Sequence[Method], copies: int, model: Any, original: Branch
    ) -> None:
        super().__init__(source, plans, copies, model)
        self._batch = self._copied(original)
        self._own_rows = len(plans) * copies

    @property
    def original_logits(self) -> Tensor:
        return self._batch.logits[: self._own_rows]

    @property
    def _joined(self) -> bool:
        return len(self._batch.logits) > self._own_rows

    def follow(self, generated: Tensor) -> None:
        if self._branches is not None:
            self._batch, self._branches = Branch.join([self._batch, self._branches]), None
        super().follow(generated)
        if generated.shape[1]:
            newest = generated[:, -1:].to(self._follows.device)
            self._batch.advance(
                torch.cat([newest, newest[self._follows]]) if self._joined else newest
            )

    def _has_choice(self, implausible: Tensor) -> bool:
        return self._joined or super()._has_choice(implausible)

    def _branch_logits(self) -> Tensor:
        return self._batch.logits[self._own_rows :] if self._joined else super()._branch_logits()

    def _reorder(self, within_sample: Tensor) -> None:
        super()._reorder(within_sample)
        groups = [within_sample, self._by_term(within_sample)] if self._joined else [within_sample]
        self._batch = self._batch.select(self._rows(torch.cat(groups)))
