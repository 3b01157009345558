"""A branch: a prompt with some video features, and the model's state after it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os.path import commonprefix
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from transformers import DynamicCache

from tricd_hf.backbones import amd_kernels
from tricd_hf.backbones.family import Family
from tricd_hf.backbones.hooks import last_hidden_states, own_pass
from tricd_hf.backends.local import cache as caches
from tricd_hf.backends.local.packing import Continuations, as_rows, as_tree
from tricd_hf.backends.local.tokens import Tokens

TREE_TOKENS = 2_048  # of questions in one pass
ROW_TOKENS = 16_384  # in one pass where each question has a copy of the cache


class Fork(NamedTuple):
    """A continuation that has been run."""

    logits: Tensor  # [vocabulary]
    hidden: Tensor  # [length, width]
    branch: Callable[[], "Branch"]
    """Makes a branch that goes on from it, with a cache of its own. It needs `takes_trees`."""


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

        A `cache` holds their first tokens already, and becomes this branch's own.
        """
        if cache is None:
            cache = DynamicCache(config=family.model.config.get_text_config(decoder=True))
        caches.grow_in_place(cache)
        known = cache.get_seq_length()
        outputs = {name: family.pack(values, name) for name, values in features.items()}
        media: dict[str, Any] = {"mm_encoder_outputs": outputs}
        if tokens.types is not None:
            media["mm_token_type_ids"] = tokens.types[:, known:]
        ids, positions = tokens.ids[:, known:], tokens.positions[..., known:]
        branch = cls(family, cache, tokens.mask, positions[..., -1:] + 1, torch.empty(0))
        branch.logits = branch._forward(ids, tokens.mask, positions, **media)[:, -1]
        return branch

    def advance(self, ids: Tensor) -> None:
        """Take `ids`, [rows, n]."""
        ids = ids.to(self.next_position.device)
        positions = self.next_position + torch.arange(ids.shape[1], device=ids.device)
        self.next_position = positions[..., -1:] + 1
        if self.mask is not None:
            self.mask = torch.cat([self.mask, self.mask.new_ones(ids.shape)], dim=1)
        self.logits = self._forward(ids, self.mask, positions)[:, -1]

    @property
    def takes_trees(self) -> bool:
        """Recurrent and sliding layers, and flash attention, take no mask of our own making."""
        attention = self.family.model.config.get_text_config()._attn_implementation
        takes_masks = attention in ("sdpa", "eager", amd_kernels.BY_HEAD)
        return takes_masks and caches.holds_every_token(self.cache)

    def fork(self, continuations: Continuations) -> list[Fork]:
        """Run continuations of this branch's one row in one pass. The branch stays as it is."""
        model, device = self.family.model, self.next_position.device
        known = self.cache.get_seq_length()
        pack = partial(as_tree, cached=known, dtype=model.dtype) if self.takes_trees else as_rows
        ids, depths, mask, places = pack(continuations)
        ran = self.select(torch.zeros(len(ids), dtype=torch.long))
        positions = ran.next_position + depths.to(device)
        mask = None if mask is None else mask.to(device)
        # A list: a tensor would be on the first GPU, and the hidden states on the last.
        ends = sorted({path[-1] for _, path in places})
        with last_hidden_states(model) as hidden:
            logits = ran._forward(ids.to(device), mask, positions, ends)

        def fork(row: int, path: list[int]) -> Fork:
            last = logits[row, ends.index(path[-1])]
            return Fork(last, hidden()[row, path], partial(ran._along, known, path, last))

        return [fork(*place) for place in places]

    def _along(self, known: int, path: list[int], logits: Tensor) -> "Branch":
        """A branch of the `known` tokens, and of one `path` in the tree that ran after them."""
        cache = caches.cut(self.cache, slice(None), [*range(known), *(known + at for at in path)])
        return Branch(self.family, cache, None, self.next_position + len(path), logits[None])

    def peek(self, continuations: Continuations) -> list[tuple[Tensor, Tensor]]:
        """The logits and hidden states of `fork`, from passes that fit in memory."""
        longest = max(map(len, continuations))
        if self.takes_trees:
            # What all share, such as a chat's history, runs once.
            shared = len(commonprefix([tuple(each) for each in continuations]))  # noqa: RUF071
            count = TREE_TOKENS // max(longest - shared, 1) or 1
        else:
            count = ROW_TOKENS // (self.cache.get_seq_length() + longest) or 1
        results = []
        for start in range(0, len(continuations), count):  # Each pass's cache goes before the next.
            results += [fork[:2] for fork in self.fork(continuations[start : start + count])]
        return results

    def select(self, rows: Tensor) -> "Branch":
        """A branch of these rows, which may repeat. This one stays as it is."""
        rows = rows.to(self.next_position.device)
        return replace(
            self,
            cache=caches.select_rows(self.cache, rows),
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
            caches.join_rows([branch.cache for branch in branches]),
            torch.cat(masks) if masks else None,
            torch.cat([branch.next_position for branch in branches], dim=-2),
            torch.cat([branch.logits for branch in branches]),
        )

    @torch.no_grad()
    def _forward(
        self,
        ids: Tensor,
        mask: Tensor | None,
        positions: Tensor,
        keep: int | list[int] = 1,
        **media: Any,
    ) -> Tensor:
        # Positions are always passed: Qwen models otherwise use an offset left by an earlier call.
        with own_pass(), amd_kernels.for_tokens(ids):
            logits = self.family.model(
                input_ids=ids,
                attention_mask=mask,
                position_ids=positions,
                cache=self.cache,
                use_cache=True,
                logits_to_keep=keep,
                return_dict=True,
                **media,
            ).logits
        if logits.shape[1] == ids.shape[1]:  # VideoLLaMA3 ignores logits_to_keep
            logits = logits[:, [-keep] if isinstance(keep, int) else keep]
        return logits.float()
