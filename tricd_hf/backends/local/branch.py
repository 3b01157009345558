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
from tricd_hf.backends.local.cache import (
    cut,
    grow_in_place,
    holds_every_token,
    join_rows,
    select_rows,
)
from tricd_hf.backends.local.tokens import Tokens
from tricd_hf.backends.local.tree import TokenTree

TREE_TOKENS = 2_048  # of questions in one pass
ROW_TOKENS = 16_384  # in one pass where each question has a copy of the cache


class Fork(NamedTuple):
    """A continuation that has been run."""

    logits: Tensor  # [vocabulary]
    hidden: Tensor  # [length, width]
    branch: Callable[[], "Branch"]
    """Makes a branch that goes on from it, with a cache of its own."""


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

    def peek(self, continuations: Sequence[Sequence[int]]) -> list[tuple[Tensor, Tensor]]:
        """Run continuations of this branch's one row, several in a pass. The branch stays as it is.

        Returns:
            For each, the logits after it, [vocabulary], and its hidden states, [length, width].
        """
        longest = max(map(len, continuations))
        if self.takes_trees:
            # What all share, such as a chat's history, runs once.
            shared = len(commonprefix([tuple(each) for each in continuations]))  # noqa: RUF071
            run, count = self._peek_as_tree, TREE_TOKENS // max(longest - shared, 1)
        else:
            run, count = self._peek_as_rows, ROW_TOKENS // (self.cache.get_seq_length() + longest)
        count = max(count, 1)
        starts = range(0, len(continuations), count)
        return [each for start in starts for each in run(continuations[start : start + count])]

    @property
    def takes_trees(self) -> bool:
        """Recurrent and sliding layers, and flash attention, take no mask of our own making."""
        attention = self.family.model.config.get_text_config()._attn_implementation
        return attention in ("sdpa", "eager", amd_kernels.BY_HEAD) and holds_every_token(self.cache)

    def fork(self, continuations: Sequence[Sequence[int]]) -> list[Fork]:
        """As `peek`, in one pass, and each continuation can go on. It needs `takes_trees`."""
        tree, known = TokenTree(continuations), self.cache.get_seq_length()
        ran, places = self.select(torch.zeros(1, dtype=torch.long)), [(0, p) for p in tree.paths]
        mask = tree.mask(known, self.family.model.dtype)
        results = ran._run(tree.ids[None], tree.depths, mask, places)

        def branch(path: list[int], logits: Tensor) -> Branch:
            cache = cut(ran.cache, slice(None), [*range(known), *(known + at for at in path)])
            return Branch(self.family, cache, None, self.next_position + len(path), logits[None])

        return [
            Fork(logits, hidden, partial(branch, path, logits))
            for path, (logits, hidden) in zip(tree.paths, results, strict=True)
        ]

    def _peek_as_tree(self, continuations: Sequence[Sequence[int]]) -> list[tuple[Tensor, Tensor]]:
        tree, mask = TokenTree(continuations), None
        if len(tree.paths) > 1:
            mask = tree.mask(self.cache.get_seq_length(), self.family.model.dtype)
        return self._peek(tree.ids[None], tree.depths, mask, [(0, path) for path in tree.paths])

    def _peek_as_rows(self, continuations: Sequence[Sequence[int]]) -> list[tuple[Tensor, Tensor]]:
        # Padding on the right needs no mask, because no token attends to a later one.
        longest = max(map(len, continuations))
        ids = torch.tensor([[*row, *[row[-1]] * (longest - len(row))] for row in continuations])
        places = [(row, list(range(len(own)))) for row, own in enumerate(continuations)]
        return self._peek(ids, torch.arange(longest), None, places)

    def _peek(
        self, ids: Tensor, depths: Tensor, mask: Tensor | None, places: list[tuple[int, list[int]]]
    ) -> list[tuple[Tensor, Tensor]]:
        """`places` gives each continuation's row of `ids`, and the places of its tokens there."""
        return self.select(torch.zeros(len(ids), dtype=torch.long))._run(ids, depths, mask, places)

    def _run(
        self, ids: Tensor, depths: Tensor, mask: Tensor | None, places: list[tuple[int, list[int]]]
    ) -> list[tuple[Tensor, Tensor]]:
        device = self.next_position.device
        positions = self.next_position + depths.to(device)
        mask = None if mask is None else mask.to(device)
        # A list: a tensor would be on the first GPU, and the hidden states on the last.
        ends = sorted({path[-1] for _, path in places})
        with last_hidden_states(self.family.model) as hidden:
            logits = _forward(self.family, ids.to(device), mask, positions, self.cache, ends)
        return [(logits[row, ends.index(path[-1])], hidden()[row, path]) for row, path in places]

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
    with own_pass(), amd_kernels.for_tokens(ids):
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
