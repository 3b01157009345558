"""What a logits processor is not told: the raw logits, hidden states and the encoded video."""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from transformers import Cache

from tricd_hf.backbones.family import Family
from tricd_hf.backbones.hooks import in_own_pass


@dataclass(frozen=True)
class Pass:
    """One forward call of the model. It keeps no KV cache alive."""

    ids: Tensor | None  # None with inputs_embeds
    positions: Tensor | None
    cache_reference: Callable[[], Any]  # a weak one
    cache_type: type | None
    cached_length: Any  # after the call; an int, or a tensor that is read only if needed
    logits: Tensor  # [rows, positions, vocabulary]
    encoded: Any
    tower_inputs: tuple[Tensor, ...]
    hidden: Any  # [rows, positions, width]


class _Seen(threading.local):
    def __init__(self) -> None:
        self.tower_inputs: deque[Tensor] = deque(maxlen=2)  # images and videos
        self.hidden: Tensor | None = None
        self.last: Pass | None = None


class Recorder:
    """Hooks that keep each thread's latest pass. They go away with this object."""

    def __init__(self, family: Family) -> None:
        self._seen = _Seen()
        decoder = family.model.get_decoder()
        watched = [(family.tower, _saw_tower), (decoder, _saw_decoder), (family.model, _saw_model)]
        handles = [
            module.register_forward_hook(_hook(weakref.ref(self._seen), saw), with_kwargs=True)
            for module, saw in watched
        ]
        self._remove_hooks = weakref.finalize(self, lambda: [h.remove() for h in handles])

    def take(self) -> Pass | None:
        """This thread's latest pass, once."""
        last, self._seen.last = self._seen.last, None
        return last

    def close(self) -> None:
        self._remove_hooks()
        self._seen = _Seen()


def _hook(reference: "weakref.ref[_Seen]", saw: Callable[..., None]) -> Callable[..., None]:
    def hook(module: Any, *call: Any) -> None:
        seen = reference()
        # While another thread adds or removes a hook, torch may call it without the keywords.
        if seen is not None and len(call) == 3 and not in_own_pass():
            saw(seen, *call)

    return hook


def _saw_tower(seen: _Seen, arguments: tuple, keywords: dict[str, Any], output: Any) -> None:
    tensors = [value for value in (*arguments, *keywords.values()) if isinstance(value, Tensor)]
    seen.tower_inputs.extend(tensor.detach() for tensor in tensors[:1])


def _saw_decoder(seen: _Seen, arguments: tuple, keywords: dict[str, Any], output: Any) -> None:
    seen.hidden = output[0].detach()


def _saw_model(seen: _Seen, arguments: tuple, keywords: dict[str, Any], output: Any) -> None:
    logits = getattr(output, "logits", None)
    cache: Any = keywords.get("cache")
    seen.last = None
    if logits is not None and not logits.requires_grad:  # else it is not `generate` that calls
        seen.last = Pass(
            ids=arguments[0] if arguments else keywords.get("input_ids"),
            positions=keywords.get("position_ids"),
            cache_reference=weakref.ref(cache) if isinstance(cache, Cache) else lambda: None,
            cache_type=None if cache is None else type(cache),
            cached_length=cache.get_seq_length() if hasattr(cache, "get_seq_length") else None,
            logits=logits,
            encoded=keywords.get("mm_encoder_outputs"),
            tower_inputs=tuple(seen.tower_inputs),
            hidden=seen.hidden,
        )
    seen.tower_inputs.clear()
    seen.hidden = None
