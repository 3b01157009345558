"""A batch of prompts as a processor returned it, from which any branch can be started."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from tricd_hf.backbones.family import Clip, Family, Inputs
from tricd_hf.decoding import refusals
from tricd_hf.decoding.branch import Branch, Tokens
from tricd_hf.decoding.caches import select_rows
from tricd_hf.decoding.encoded import EncodedVideo
from tricd_hf.decoding.methods import METHODS, Method
from tricd_hf.decoding.opening import opening_of
from tricd_hf.decoding.recipe import Recipe
from tricd_hf.decoding.views import View
from tricd_hf.errors import TriCDError


class Source(Protocol):
    """Prompts that can be run with any view of their videos."""

    @property
    def videos(self) -> Sequence[EncodedVideo | None]: ...

    def start(self, rows: Sequence[tuple[int, View]]) -> Branch:
        """A branch with one row for each pair of a sample and a view."""


def clips_of(family: Family, inputs: Inputs) -> list[Clip | None]:
    """The video of each row. Inputs that cannot be decoded exactly are refused."""
    if not isinstance(inputs, Mapping):
        raise TriCDError(
            f"`inputs` must be what the processor returned, not a {type(inputs).__name__}. "
            "With apply_chat_template, pass tokenize=True and return_dict=True."
        )
    if inputs.get("inputs_embeds") is not None:
        raise refusals.embeddings()
    ids, mask = inputs.get("input_ids"), inputs.get("attention_mask")
    if not isinstance(ids, Tensor) or ids.ndim != 2:
        raise TriCDError('`inputs` has no batch of input_ids. Pass return_tensors="pt".')
    if mask is not None and not mask[:, -1].all():
        raise TriCDError(
            '`inputs` is padded on the right. Set processor.tokenizer.padding_side = "left".'
        )
    if (
        mask is None
        and len(ids) > 1
        and family.processor.tokenizer.pad_token_id in ids[:, 0].tolist()
    ):
        raise TriCDError("`inputs` is padded but has no attention_mask. Pass the processor's.")
    try:
        clips = family.clips(inputs) if inputs.get(family.pixel_key) is not None else []
    except KeyError as key:
        raise TriCDError(f"`inputs` has no {key}. Pass all that the processor returned.") from key
    if not any(clips):
        raise TriCDError(
            "`inputs` holds no video, so there is nothing to contrast. "
            "Pass one to the processor, or generate without TriCD."
        )
    return clips


def question_start(family: Family, ids: Tensor, types: Tensor | None) -> int:
    """The place in one row just after its last vision token."""
    vision = family.placeholders(ids, family.modality)
    if types is not None:
        vision = vision | (types != 0)
    return int(vision.nonzero()[-1]) + 1


class Batch:
    """`encoded` is `mm_encoder_outputs`, in which each sample stands `copies` times in a row."""

    def __init__(
        self,
        family: Family,
        tokens: Tokens,
        clips: Sequence[Clip | None],
        encoded: Mapping[str, Any],
        copies: int = 1,
    ) -> None:
        self.family = family
        self.tokens = tokens
        self._opening = None
        self._features = {
            modality: self._by_sample(modality, output, clips, copies)
            for modality, output in encoded.items()
            if output is not None
        }
        self.videos = [
            EncodedVideo(family, clip, features[:, clip.offset : clip.offset + clip.size])
            if clip
            else None
            for clip, features in zip(clips, self._features[family.modality], strict=True)
        ]

    def _by_sample(
        self, modality: str, output: Any, clips: Sequence[Clip | None], copies: int
    ) -> Sequence[Tensor]:
        counts = self.family.placeholders(self.tokens.ids, modality).sum(-1).tolist()
        if modality == self.family.modality:
            counts = [
                count if clip is None or clip.kept is None else clip.size
                for count, clip in zip(counts, clips, strict=True)
            ]
        repeated = [count for count in counts for _ in range(copies)]
        return self.family.unpack(output).split(repeated, dim=1)[::copies]

    def keep_opening(self, cache: Any) -> None:
        """Let the next `start` go on from the text before the video, in the original's `cache`."""
        tokens = self.tokens
        self._opening = opening_of(self.family, tokens.ids, tokens.types, self._features, cache)

    def start(self, rows: Sequence[tuple[int, View]]) -> Branch:
        features = {
            modality: torch.cat([self._seen(modality, *row) for row in rows], dim=1)
            for modality in self._features
        }
        present = {modality: values for modality, values in features.items() if values.shape[1]}
        samples, cache = [sample for sample, _ in rows], None
        if self._opening is not None:
            cache, self._opening = select_rows(self._opening, torch.tensor(samples)), None
        return Branch.start(self.family, self.tokens.part(samples), present, cache)

    def _seen(self, modality: str, sample: int, view: View) -> Tensor:
        features, video = self._features[modality][sample], self.videos[sample]
        if video is None or modality != self.family.modality:
            return features
        start, end = video.clip.offset, video.clip.offset + video.clip.size
        edited = video.visible(view.features(video)).to(features)
        return torch.cat([features[:, :start], edited, features[:, end:]], dim=1)

    def plans(self, recipe: Recipe, hidden: Tensor | None) -> list[Method]:
        """Each sample's settings. `hidden` is [samples, length, width] if the recipe reads it."""
        plans = []
        for sample, video in enumerate(self.videos):
            if video is None:
                plans.append(METHODS["plain"])
                continue
            recipe.check_frames(len(video.clip.pixels))
            tokens = self.tokens
            ids = tokens.unpadded(sample, tokens.ids[sample])
            types = None if tokens.types is None else tokens.unpadded(sample, tokens.types[sample])
            states = None if hidden is None else tokens.unpadded(sample, hidden[sample])
            plans.append(recipe.plan(ids, states, question_start(self.family, ids, types)))
        return plans
