"""A cache layer that takes a token without copying those before it.

transformers' own concatenates at each step. For three branches that copy can take as long as the
step's matrix products.
"""

from typing import Any

from torch import Tensor
from transformers.cache_utils import DynamicLayer

SPARE_TOKENS = 64


class GrowingLayer(DynamicLayer):
    """`keys` and `values` are the filled start of larger tensors. What is filled never changes."""

    _room: tuple[Tensor, Tensor] | None = None

    def update(
        self, key_states: Tensor, value_states: Tensor, *unused: Any, **options: Any
    ) -> tuple[Tensor, Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        start = self.get_seq_length()
        end = start + key_states.shape[-2]
        if self._room is None or end > self._room[0].shape[-2]:
            self._room = (
                _with_room(self.keys, start, key_states),
                _with_room(self.values, start, value_states),
            )
        keys, values = self._room
        keys[..., start:end, :], values[..., start:end, :] = key_states, value_states
        self.keys: Tensor = keys[..., :end, :]
        self.values: Tensor = values[..., :end, :]
        return self.keys, self.values

    def __getstate__(self) -> dict[str, Any]:
        """A copy shares what is filled, and makes room of its own when it grows."""
        return {name: value for name, value in vars(self).items() if name != "_room"}


def grow_in_place(cache: Any) -> None:
    """Put such a layer in the place of each plain one. Sliding and recurrent layers stay."""
    for index, layer in enumerate(cache.layers):
        if type(layer) is DynamicLayer:
            cache.layers[index] = GrowingLayer()
            vars(cache.layers[index]).update(vars(layer))


def _with_room(filled: Tensor, count: int, new: Tensor) -> Tensor:
    *rows_and_heads, tokens, width = new.shape
    room = new.new_empty(*rows_and_heads, count + tokens + SPARE_TOKENS, width)
    if count:
        room[..., :count, :] = filled
    return room
