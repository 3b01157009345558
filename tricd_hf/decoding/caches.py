"""Picking, cutting and joining KV caches, also those with recurrent layers (Qwen3.5)."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicLayer

from tricd_hf.decoding.growing_layer import GrowingLayer


def grow_in_place(cache: Any) -> None:
    """Put a `GrowingLayer` in the place of each plain one. Sliding and recurrent layers stay."""
    for index, layer in enumerate(cache.layers):
        if type(layer) is DynamicLayer:
            cache.layers[index] = GrowingLayer()
            vars(cache.layers[index]).update(vars(layer))


def select_rows(cache: Any, rows: Tensor) -> Any:
    """A cache of these rows. Running it leaves `cache` as it is."""

    def select(name: str, states: list[Tensor]) -> Tensor:
        (state,) = states
        # The keys and values that are there never change, so a view serves.
        if len(state) == 1 and name in ("keys", "values"):
            return state.expand(len(rows), *state.shape[1:])
        return state.index_select(0, rows.to(state.device))

    return _rebuild([cache], select)


def join_rows(caches: Sequence[Any]) -> Any:
    """One cache with the rows of all `caches`, which have the same length."""
    return _rebuild(caches, lambda name, states: torch.cat(states))


def holds_every_token(cache: Any) -> bool:
    return all(type(layer) in (DynamicLayer, GrowingLayer) for layer in cache.layers)


def first_tokens(cache: Any, count: int, rows: int) -> Any:
    """The start of a cache that `holds_every_token`, once for each of `rows` runs of equal rows."""

    def start(name: str, states: list[Tensor]) -> Tensor:
        (state,) = states
        return state[:: len(state) // rows, :, :count].clone()  # a view would keep all alive

    return _rebuild([cache], start)


def _rebuild(caches: Sequence[Any], combine: Callable[[str, list[Tensor]], Tensor]) -> Any:
    def merged(name: str, values: list[Any]) -> Any:
        first = values[0]
        if isinstance(first, dict):
            return {key: merged(name, [value[key] for value in values]) for key in first}
        if isinstance(first, Tensor):
            return combine(name, values) if first.ndim > 1 else first.clone()
        return first

    cache = copy.copy(caches[0])
    cache.layers = [copy.copy(layer) for layer in cache.layers]
    for index, layer in enumerate(cache.layers):
        for name in vars(layer):
            values = [getattr(source.layers[index], name) for source in caches]
            setattr(layer, name, merged(name, values))
    return cache
