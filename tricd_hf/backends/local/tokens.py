"""The text side of prompts: token ids, their mask and their positions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from tricd_hf.backbones.family import Family, Inputs, device_of


@dataclass(frozen=True)
class Tokens:
    """A batch of left-padded prompts."""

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

    def part(self, rows: Sequence[int], start: int = 0, end: int | None = None) -> "Tokens":
        def cut(values: Any) -> Any:
            return None if values is None else values[..., list(rows), start:end]

        return Tokens(cut(self.ids), cut(self.mask), cut(self.positions), cut(self.types))

    def padding(self, row: int) -> int:
        return 0 if self.mask is None else int((self.mask[row] == 0).sum())

    def unpadded(self, row: int) -> "Tokens":
        return replace(self.part([row], self.padding(row)), mask=None)

    # The rest is for one prompt without padding.

    def vision_span(self, family: Family) -> tuple[int, int]:
        """The place of the first vision token, and the place just after the last."""
        vision = family.placeholders(self.ids[0], family.modality)
        if self.types is not None:
            vision = vision | (self.types[0] != 0)
        places = vision.nonzero()[:, 0].tolist()
        return places[0], places[-1] + 1

    def spliced(self, start: int, end: int, ids: Sequence[int]) -> "Tokens":
        """This prompt with other text in place of the text from `start` to `end`."""
        new = self.ids.new_tensor([ids])

        def splice(values: Tensor, middle: Tensor, shift: int = 0) -> Tensor:
            return torch.cat([values[..., :start], middle, values[..., end:] + shift], dim=-1)

        # Text counts up by one on every position axis, and all that follows it moves along.
        counted = self.positions[..., start, None] + torch.arange(len(ids), device=new.device)
        return Tokens(
            splice(self.ids, new),
            None,
            splice(self.positions, counted, len(ids) - (end - start)),
            None if self.types is None else splice(self.types, self.types.new_zeros(new.shape)),
        )
