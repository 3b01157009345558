"""The rule `options`, for multiple choice. It is ours, not the paper's."""

import torch
from torch import Tensor

from tricd_hf.methods.inquiry import Inquiry
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.variant import Variant
from tricd_hf.text.options import special_options

MOST_ROTATIONS = 6


def rotated(prompt: Prompt) -> Inquiry[Tensor]:
    """Each option's mean log-probability, as the ordinary options take each other's letters.

    "None of the above" keeps its place, and nothing moves if an option names others by theirs.
    """
    special = special_options(prompt.options)
    moving = [n for n in range(len(prompt.options)) if n not in special]
    count = 1 if "refers" in special.values() else max(min(len(moving), MOST_ROTATIONS), 1)
    variants = {}
    for turn in (number * len(moving) // count for number in range(count)):
        moved = dict(zip(moving, moving[turn:] + moving[:turn], strict=True))
        order = [moved.get(place, place) for place in range(len(prompt.options))]
        variants[f"rotated_{turn}"] = Variant.asking(prompt.with_order(order))
    logits = yield variants
    return torch.stack([each.log_softmax(-1) for each in logits.values()]).mean(0)


def scored_options(prompt: Prompt, original: Tensor) -> Inquiry[Tensor]:
    return (yield from rotated(prompt))
