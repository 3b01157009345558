"""The prompts of a user's own `generate` call, with a backend for each of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tricd_hf.backbones.family import Clip, Family, Inputs
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.backends.local.branch import Branch
from tricd_hf.backends.local.cache import can_be_cut, cut, select_rows, text_prefix
from tricd_hf.backends.local.inputs import clips_of
from tricd_hf.backends.local.rewriting import Rewriter, UnsafeRewriteError
from tricd_hf.backends.local.tokens import Tokens
from tricd_hf.decoding.contrast import Contrast, local_opening
from tricd_hf.decoding.deciding import Opening, decision_of
from tricd_hf.errors import TriCDError, warn_once
from tricd_hf.methods.encoded import EncodedVideo
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver, Plan, PromptStates
from tricd_hf.methods.views import View


class BatchInputs:
    """What a processor returned. Whatever `generate` could not decode exactly is refused here.

    Args:
        resolver: The method.
        inputs: As for `TriCDProcessor`, like `messages` and `labels`.
    """

    def __init__(
        self, family: Family, resolver: MethodResolver, inputs: Inputs, messages: Any, labels: Any
    ) -> None:
        if resolver.method.revises:
            raise TriCDError(
                f"The method {resolver.method.name!r} takes words back, which `generate` cannot "
                'do. Call `TriCD.describe` or `TriCD.ask`, or generate with method="blank" and '
                "`check` the text."
            )
        self.family, self.resolver = family, resolver
        self.clips = clips_of(family, inputs)
        self.tokens = Tokens.of(family, inputs)
        self.rewriters = Rewriter.for_batch(family, self.tokens, messages, labels)


class Batch:
    """Left-padded prompts whose videos `generate` has encoded.

    Args:
        inputs: Each prompt once.
        encoded: `mm_encoder_outputs`, in which each prompt stands `copies` times in a row.
    """

    def __init__(self, inputs: BatchInputs, encoded: Mapping[str, Any], copies: int = 1) -> None:
        self._family, self._resolver = inputs.family, inputs.resolver
        self._tokens, self._rewriters = inputs.tokens, inputs.rewriters
        self._text_prefix = None
        self._features = {
            modality: self._by_sample(modality, output, inputs.clips, copies)
            for modality, output in encoded.items()
            if output is not None
        }
        self.backends = [self._backend(sample, clip) for sample, clip in enumerate(inputs.clips)]

    def _by_sample(
        self, modality: str, output: Any, clips: Sequence[Clip | None], copies: int
    ) -> Sequence[Tensor]:
        counts = self._family.placeholders(self._tokens.ids, modality).sum(-1).tolist()
        if modality == self._family.modality:
            counts = [
                count if clip is None or clip.kept is None else clip.size
                for count, clip in zip(counts, clips, strict=True)
            ]
        repeated = [count for count in counts for _ in range(copies)]
        return self._family.unpack(output).split(repeated, dim=1)[::copies]

    def _backend(self, sample: int, clip: Clip | None) -> LocalBackend:
        family = self._family
        media = {
            name: each[sample] for name, each in self._features.items() if each[sample].numel()
        }
        video = None
        if clip is not None:
            own = media[family.modality][:, clip.offset : clip.offset + clip.size]
            video = EncodedVideo(family, clip, own)
        return LocalBackend(family, self._rewriters[sample], video, media)

    def contrast(
        self, logits: Tensor, hidden: Tensor, cache: Any, copies: int, branch: Branch | None = None
    ) -> Contrast:
        """Plan each prompt, and settle how its reply opens.

        Args:
            logits: The original prompts' last, [prompts, vocabulary].
            hidden: Their last hidden states, [prompts, length, width].
            cache: The keys and values of the original prompts, so that none is run twice.
            copies: As for `Contrast`, whose `original` is `branch`.
        """
        family, tokens, resolver = self._family, self._tokens, self._resolver
        plans, openings = [], []
        can_cut = can_be_cut(cache)
        for sample, backend in enumerate(self.backends):
            try:
                plan = self._plan(sample, hidden)
                if plan.rule and plan.prompt.question and (can_cut or not tokens.padding(sample)):
                    prefix = self._prefix(sample, cache) if can_cut else None
                    backend.adopt(plan.prompt, logits[sample], hidden[sample, -1], prefix)
                opening = local_opening(backend, plan, tokens.unpadded(sample).ids[0])
            except UnsafeRewriteError as error:
                name = resolver.method.name
                warn_once(f"The method {name} leaves a prompt to plain decoding: {error}")
                plan = resolver.plain(Prompt(""))
                opening = Opening(decision_of(plan))
            if not plan.mixes_every_token:
                backend.drop_prefixes()
            plans.append(plan)
            openings.append(opening)
        if any(plan.mixes_every_token for plan in plans):
            self._text_prefix = text_prefix(family, tokens.ids, tokens.types, self._features, cache)
        return Contrast(self.backends, plans, openings, copies, self.start, branch)

    def _plan(self, sample: int, hidden: Tensor) -> Plan:
        resolver, rewriter = self._resolver, self._rewriters[sample]
        video = self.backends[sample].video
        plain = resolver.plain(Prompt(""))
        if video is None:
            return plain
        resolver.check_frames(len(video.clip.pixels))
        own = self._tokens.unpadded(sample)
        parts = (hidden[sample, self._tokens.padding(sample) :],)
        states = PromptStates(own.ids[0], own.vision_span(self._family)[1], parts)
        plan = resolver.plan(rewriter.prompt if plain.rule else plain.prompt, states)
        for variant in plan.variants.values():
            if not variant.keeps_tokens:  # A fault must show now, while plain is still open.
                rewriter.tokens(variant.applied_to(plan.prompt), variant.view is not None)
        return plan

    def _prefix(self, sample: int, cache: Any) -> Any:
        """A copy of one prompt's keys and values, up to the end of its video."""
        tokens, row = self._tokens, sample * len(cache.layers[0].keys) // len(self.backends)
        start, end = tokens.padding(sample), tokens.unpadded(sample).vision_span(self._family)[1]
        return cut(cache, slice(row, row + 1), slice(start, start + end))

    def start(self, rows: Sequence[tuple[int, View]]) -> Branch:
        """One branch, from one pass, with a row for each pair of a prompt and a view."""
        seen = [self.backends[sample].features(view) for sample, view in rows]
        features = {
            modality: torch.cat(parts, dim=1)
            for modality in self._features
            if (parts := [row[modality] for row in seen if modality in row])
        }
        samples, cache = [sample for sample, _ in rows], None
        if self._text_prefix is not None:
            cache, self._text_prefix = select_rows(self._text_prefix, torch.tensor(samples)), None
        return Branch.start(self._family, self._tokens.part(samples), features, cache)
