"""A branch: a prompt with some video features, and the model's state after it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor
from transformers import DynamicCache

from tricd_hf.backbones.family import Family, Inputs, device_of
from tricd_hf.backbones.hooks import own_pass
from tricd_hf.decoding import few_rows
from tricd_hf.decoding.caches import grow_in_place, holds_every_token, join_rows, select_rows
from tricd_hf.decoding.tree import TokenTree


@dataclass(frozen=True)
class Tokens:
    """The text side of a batch of left-padded prompts."""

    ids: Tensor  # [rows, length]
    mask: Tensor | None  # [rows, length]; None without padding
    positions: Tensor  # [..., rows, length]
    types: Tensor | None  # [rows, length]; not 0 at vision tokens, where the family marks them

    @classmethod
    def of(cls, family: Family, inputs: Inputs) -> Self:
        ids, mask = inputs["input_ids"], inputs.get("attention_mask")
        positions = inputs.get("position_ids")
        if positions is None:
            positions = family.positions(inputs)
        types = inputs.get("mm_token_type_ids")
        device = device_of(family.model)
        return cls(
            ids.to(device),
            None if mask is None or mask.all() else mask.to(device),
            positions.expand(*positions.shape[:-2], *ids.shape).to(device),
            None if types is None else types.to(device),
        )

    def part(self, rows: Sequence[int], end: int | None = None) -> "Tokens":
        def cut(values: Any) -> Any:
            return None if values is None else values[..., list(rows), :end]

        return Tokens(cut(self.ids), cut(self.mask), cut(self.positions), cut(self.types))

    def unpadded(self, row: int, values: Tensor) -> Tensor:
        """`values`, [length, ...], without those at the padding of `row`."""
        return values if self.mask is None else values[self.mask[row].bool().to(values.device)]


@dataclass
class Branch:
    """One row for each prompt. It yields logits for the tokens so far, and can take more."""

    family: Family
    cache: Any
    mask: Tensor | None
    next_position: Tensor  # [..., rows, 1]
    logits: Tensor  # [rows, vocabulary], float32

    @classmethod
    def start(
        cls, family: Family, tokens: Tokens, features: Mapping[str, Tensor], cache: Any = None
    ) -> Self:
        """Run the prompts, with `features` at the placeholders of each modality.

        A `cache` holds their opening already, and becomes this branch's own.
        """
        if cache is None:
            cache = DynamicCache(config=family.model.config.get_text_config(decoder=True))
        grow_in_place(cache)
        known = cache.get_seq_length()
        media = {} if tokens.types is None else {"mm_token_type_ids": tokens.types[:, known:]}
        outputs = {name: family.pack(values, name) for name, values in features.items()}
        logits = _forward(
            family, tokens.ids[:, known:], tokens.mask, tokens.positions[..., known:], cache, 1,
            mm_encoder_outputs=outputs, **media,
        )  # fmt: skip
        return cls(family, cache, tokens.mask, tokens.positions[..., -1:] + 1, logits[:, -1])

    def advance(self, ids: Tensor) -> None:
        """Take `ids`, [rows, n]."""
        ids = ids.to(self.next_position.device)
        positions = self.next_position + torch.arange(ids.shape[1], device=ids.device)
        self.next_position = positions[..., -1:] + 1
        if self.mask is not None:
            self.mask = torch.cat([self.mask, self.mask.new_ones(ids.shape)], dim=1)
        self.logits = _forward(self.family, ids, self.mask, positions, self.cache, 1)[:, -1]

    @property
    def takes_trees(self) -> bool:
        """Recurrent and sliding layers, and flash attention, take no mask of our own making."""
        attention = self.family.model.config.get_text_config()._attn_implementation
        return attention in ("sdpa", "eager") and holds_every_token(self.cache)

    def peek(self, tree: TokenTree) -> Tensor:
        """The logits after each of the tree's paths. This branch, of one row, stays as it is."""
        device = self.next_position.device
        mask = None
        if len(tree.paths) > 1:
            mask = tree.mask(self.cache.get_seq_length(), self.family.model.dtype).to(device)
        positions = self.next_position + tree.depths.to(device)
        # A list: a tensor would be on the first GPU, and the hidden states on the last.
        ends = sorted({path[-1] for path in tree.paths})
        cache = select_rows(self.cache, torch.zeros(1, dtype=torch.long))
        logits = _forward(self.family, tree.ids[None].to(device), mask, positions, cache, ends)
        return logits[0, [ends.index(path[-1]) for path in tree.paths]]

    def select(self, rows: Tensor) -> "Branch":
        """A branch of these rows, which may repeat. This one stays as it is."""
        rows = rows.to(self.next_position.device)
        return replace(
            self,
            cache=select_rows(self.cache, rows),
            mask=None if self.mask is None else self.mask[rows],
            next_position=self.next_position[..., rows, :],
            logits=self.logits[rows.to(self.logits.device)],
        )

    @staticmethod
    def join(branches: Sequence["Branch"]) -> "Branch":
        """One batch from branches that have come equally far through the same batch of prompts."""
        if len(branches) == 1:
            return branches[0]
        masks = [branch.mask for branch in branches if branch.mask is not None]
        return Branch(
            branches[0].family,
            join_rows([branch.cache for branch in branches]),
            torch.cat(masks) if masks else None,
            torch.cat([branch.next_position for branch in branches], dim=-2),
            torch.cat([branch.logits for branch in branches]),
        )


@torch.no_grad()
def _forward(
    family: Family,
    ids: Tensor,
    mask: Tensor | None,
    positions: Tensor,
    cache: Any,
    keep: int | list[int],
    **media: Any,
) -> Tensor:
    # Positions are always passed: Qwen models otherwise use an offset left by an earlier call.
    with own_pass(), few_rows.for_tokens(ids):
        output = family.model(
            input_ids=ids,
            attention_mask=mask,
            position_ids=positions,
            cache=cache,
            use_cache=True,
            logits_to_keep=keep,
            return_dict=True,
            **media,
        )
    logits = output.logits
    if logits.shape[1] == ids.shape[1]:  # VideoLLaMA3 ignores logits_to_keep
        logits = logits[:, [-keep] if isinstance(keep, int) else keep]
    return logits.float()
