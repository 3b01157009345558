"""A cache layer that takes a token without copying those before it.

transformers' own concatenates at each step. For three branches that copy can take as long as the
step's matrix products.
"""

from typing import Any, NamedTuple

from torch import Tensor
from transformers.cache_utils import DynamicLayer

SPARE_TOKENS = 64


class _Room(NamedTuple):
    keys: Tensor
    values: Tensor
    filled_keys: Tensor
    """No longer the layer's `keys` once it has been cropped, reordered or moved."""


class GrowingLayer(DynamicLayer):
    """`keys` and `values` are the filled start of larger tensors. What is filled never changes."""

    keys: Tensor
    values: Tensor
    _room: _Room | None = None

    def update(
        self, key_states: Tensor, value_states: Tensor, *unused: Any, **options: Any
    ) -> tuple[Tensor, Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        start = self.get_seq_length()
        end = start + key_states.shape[-2]
        room = self._room
        if room and room.filled_keys is self.keys and end <= room.keys.shape[-2]:
            keys, values = room.keys, room.values
        else:
            keys = _with_room(self.keys, start, key_states)
            values = _with_room(self.values, start, value_states)
        keys[..., start:end, :], values[..., start:end, :] = key_states, value_states
        self.keys, self.values = keys[..., :end, :], values[..., :end, :]
        self._room = _Room(keys, values, self.keys)
        return self.keys, self.values

    def __getstate__(self) -> dict[str, Any]:
        """A copy shares what is filled, and makes room of its own when it grows."""
        return {name: value for name, value in vars(self).items() if name != "_room"}


def _with_room(filled: Tensor, count: int, new: Tensor) -> Tensor:
    *rows_and_heads, tokens, width = new.shape
    room = new.new_empty(*rows_and_heads, count + tokens + SPARE_TOKENS, width)
    if count:
        room[..., :count, :] = filled
    return room
