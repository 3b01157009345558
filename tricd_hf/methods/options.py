"""The rule `options`, for multiple choice. It is ours, not the paper's."""

import torch
from torch import Tensor

from tricd_hf.methods.inquiry import Inquiry, margins
from tricd_hf.methods.prompt import Prompt, closed_prompt
from tricd_hf.methods.variant import Variant
from tricd_hf.text.options import special_options
from tricd_hf.text.phrases import option_question

MOST_ROTATIONS = 6
# Models choose "None of the above" and "All of the above" too rarely.
SPECIAL_OFFSET = 0.5


def scored_options(prompt: Prompt) -> Inquiry[Tensor]:
    """A logit for each option: its mean log-probability over the rotations.

    Where an option says that none of the others holds, or that all do, each of those is also asked
    about alone. "None" then loses what the best of them gets, and "All" gains what the worst gets.
    """
    scores = yield from rotated(prompt)
    special = special_options(prompt.options)
    signs = {at: -1 if kind == "none" else 1 for at, kind in special.items() if kind != "refers"}
    ordinary = [at for at in scores.argsort(descending=True).tolist() if at not in special]
    if not (signs and ordinary):
        return scores
    alone: list[float] = []
    result = scores.clone()
    for places in (ordinary[:1], ordinary[1:]):
        texts = {(at, "alone"): option_question(prompt.stem, prompt.options[at]) for at in places}
        asked = {name: Variant.asking(closed_prompt(text)) for name, text in texts.items()}
        alone += (yield from margins(asked)).values()
        for at, sign in signs.items():
            result[at] = scores[at] + min(sign * margin for margin in alone) + SPECIAL_OFFSET
        # Further options can only lower these, so the likeliest alone often settles it.
        if int(result.argmax()) not in signs:
            break
    return result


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
