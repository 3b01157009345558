"""Two ways to put several continuations of one prompt into one pass."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Continuations = Sequence[Sequence[int]]


class Packed(NamedTuple):
    ids: Tensor  # [rows, length]
    depths: Tensor  # [length], the number of tokens before each in its continuation
    mask: Tensor | None  # [1, 1, length, cached + length], additive; None for the causal one
    places: list[tuple[int, list[int]]]  # each continuation's row, and its tokens' places there


def as_tree(continuations: Continuations, cached: int, dtype: torch.dtype) -> Packed:
    """One row, without padding, in which continuations share the tokens that they start with."""
    nodes: dict[tuple[int, int], int] = {}  # (parent, token) -> place in the row
    places = []
    for continuation in continuations:
        path = [-1]
        for token in continuation:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        places.append((0, path[1:]))
    # [token, other]: whether `other` is the token itself or comes before it on its path.
    visible = torch.eye(len(nodes), dtype=torch.bool)
    for (parent, _), place in nodes.items():
        if parent >= 0:
            visible[place] |= visible[parent]
    mask = None
    if len(places) > 1:
        mask = torch.zeros(1, 1, len(nodes), cached + len(nodes), dtype=dtype)
        mask[..., cached:].masked_fill_(~visible, torch.finfo(dtype).min)
    return Packed(torch.tensor([[token for _, token in nodes]]), visible.sum(1) - 1, mask, places)


def as_rows(continuations: Continuations) -> Packed:
    """A row for each. Padding on the right needs no mask, since no token attends to a later one."""
    longest = max(map(len, continuations))
    ids = torch.tensor([[*row, *[row[-1]] * (longest - len(row))] for row in continuations])
    places = [(row, list(range(len(own)))) for row, own in enumerate(continuations)]
    return Packed(ids, torch.arange(longest), None, places)
