"""Noticing that a model would now compute something else, so that no cache outlives its weights."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor, nn

from tricd_hf.backbones.family import device_of

SAMPLES = 8  # of each weight
_ADAPTER_SWITCHES = ("_disable_adapters", "_active_adapter", "merged_adapters", "scaling")


@torch.no_grad()
def model_state(model: Any) -> Hashable:
    """It changes with the weights, their place and type, the adapters in use, and autocast.

    A weight's version counts its changes in place. Fused optimisers and `.data` pass that count
    by, so a few values of each weight are read as well.
    """
    device = device_of(model).type
    state: list[Any] = [torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device)]
    samples: dict[Any, list[Tensor]] = defaultdict(list)
    for module in model.modules():
        if "_disable_adapters" in (own := vars(module)):
            state.append(repr([own.get(name) for name in _ADAPTER_SWITCHES]))
        for weight in own["_parameters"].values():
            if weight is None or weight.is_meta:
                continue
            state.append((id(weight), 0 if weight.is_inference() else weight._version))
            if type(weight) is nn.Parameter and weight.is_contiguous():
                count = min(SAMPLES, weight.numel())
                spread = weight.as_strided((count,), (weight.numel() // max(count, 1),))
                samples[weight.device, weight.dtype].append(spread)
    values = {key: torch.cat(parts).cpu().view(torch.uint8) for key, parts in samples.items()}
    return hash((*state, *((key, each.numpy().tobytes()) for key, each in values.items())))
