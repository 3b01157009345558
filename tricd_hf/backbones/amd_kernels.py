"""Faster kernels for AMD CPUs, on which MKL takes slow routes.

It repacks the whole weight of a matrix product for anything above one row, which makes a decoding
step of three branches cost nearly three times as much as one. Small blocks of the weight avoid that
copy. And its attention does not use the CPU's bfloat16 instructions, which plain products do.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode
from transformers import AttentionInterface, AttentionMaskInterface

MOST_ROWS = 8
BLOCK = 16
BY_HEAD = "sdpa_by_head"
FEWEST_SCORES, MOST_SCORES = 2**15, 2**23  # of one head; outside these, torch's kernel is better


class BlockedLinear(TorchFunctionMode):
    """Applies to this thread only, and changes results by float32 rounding only."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple = (), kwargs: Any = None
    ) -> Any:
        if func is linear and not kwargs and _suits(*args[:2]):
            return _blocked(*args)
        return func(*args, **(kwargs or {}))


def _suits(values: Tensor, weight: Tensor) -> bool:
    return (
        type(weight) is nn.Parameter  # and so not quantised
        and weight.is_cpu
        and values.dtype == weight.dtype == torch.float32
        and weight.is_contiguous()
        and len(weight) % BLOCK == 0
    )


def _blocked(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    blocks = weight.view(-1, BLOCK, weight.shape[1]).mT  # [blocks, inputs, BLOCK]
    rows = values.reshape(-1, weight.shape[1])
    parts = torch.bmm(rows.expand(len(blocks), -1, -1), blocks)  # [blocks, rows, BLOCK]
    result = parts.transpose(0, 1).reshape(*values.shape[:-1], len(weight))
    return result if bias is None else result + bias


def for_tokens(ids: Tensor) -> AbstractContextManager[Any]:
    """The context in which to run the model on `ids`."""
    helps = ids.is_cpu and 1 < ids.numel() <= MOST_ROWS and _mkl_on_amd()
    return BlockedLinear() if helps else nullcontext()


def attention_for(model_type: str, device: Any, dtype: torch.dtype) -> str | None:
    """The `attn_implementation` to load a model with, where transformers' default is slow."""
    # Like eager attention, it rounds scores to bfloat16. That is known to harm Qwen2, whose scores
    # are large, so it serves only the family on whose real weights it was compared with float32.
    if model_type != "smolvlm":
        return None
    is_native = dtype == torch.bfloat16 and torch.cpu.get_capabilities().get("avx512_bf16")
    return BY_HEAD if device == "cpu" and is_native and _mkl_on_amd() else None


def attend_by_head(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    """Eager attention, one head at a time so that its scores stay in the CPU's cache."""
    mask, (rows, heads, length, width) = attention_mask, query.shape
    is_causal = options.get("is_causal")
    is_causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    is_special = any(options.get(name) is not None for name in ("softcap", "position_bias"))
    suits = query.is_cpu and FEWEST_SCORES <= length * key.shape[2] <= MOST_SCORES
    if not suits or is_special or module.training or (is_causal and mask is None):
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    if mask is not None and mask.dtype == torch.bool:
        mask = query.new_zeros(mask.shape).masked_fill_(~mask, torch.finfo(query.dtype).min)
    query, group = query * (options.get("scaling") or width**-0.5), heads // key.shape[1]
    output = query.new_empty(rows, length, heads, value.shape[-1])
    for row, head in product(range(rows), range(heads)):
        scores = query[row, head] @ key[row, head // group].T
        if mask is not None:
            scores += mask.expand(rows, heads, -1, -1)[row, head]
        output[row, :, head] = scores.softmax(-1) @ value[row, head // group]
    return output, None


AttentionInterface.register(BY_HEAD, attend_by_head)
AttentionMaskInterface.register(BY_HEAD, AttentionMaskInterface()["sdpa"])


@cache
def _mkl_on_amd() -> bool:
    name = torch.cpu.get_capabilities().get("cpu_name", "")
    return torch.backends.mkl.is_available() and name.startswith("AMD")
