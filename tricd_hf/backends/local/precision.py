"""What 16 bits do to a model's logits: they overflow, and they are rounded.

bfloat16 holds a logit near 20 in steps of 0.125. That is as large as the differences between a
question and its opposite, from which `crossed` and `rivals` decide.
"""

from typing import Any

import torch
from torch import Tensor, nn

from tricd_hf.errors import TriCDError

LIKELIEST = 64
OVERFLOW = "The model's logits overflowed. Load it in bfloat16 or float32 (--dtype)."


def check_finite(logits: Tensor) -> None:
    """Refuse `logits`, [..., vocabulary], with NaN or +inf, or with -inf throughout."""
    if not logits.amax(-1).isfinite().all():
        raise TriCDError(OVERFLOW)


@torch.no_grad()
def unrounded(model: Any, logits: Tensor, hidden: Tensor) -> Tensor:
    """`logits`, [vocabulary], with the likeliest recomputed in float32 from `hidden`, [width]."""
    head = model.get_output_embeddings()
    # Only a plain output layer, which is neither quantised nor offloaded, can be repeated here.
    is_plain = type(head) is nn.Linear and type(head.weight) is nn.Parameter
    if not is_plain or head.weight.is_meta or head.weight.dtype.itemsize != 2:
        return logits
    rounded, tokens = logits.topk(min(LIKELIEST, len(logits)))
    rows = tokens.to(head.weight.device)
    exact = head.weight[rows].float() @ hidden.to(rows.device, torch.float32)
    exact = (exact if head.bias is None else exact + head.bias[rows]).to(logits.device)
    # A model that scales or caps its logits afterwards differs by more than rounding.
    step = torch.finfo(head.weight.dtype).eps * rounded.abs().max()
    return torch.where(
        (exact - rounded).abs().max() <= step, logits.scatter(0, tokens, exact), logits
    )
