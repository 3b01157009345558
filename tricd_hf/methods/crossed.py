"""Crossed contrast, for questions on where and when. It is ours, not the paper's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import torch
from torch import Tensor

from tricd_hf.methods.closed import ClosedMethod, found_in_question, with_margin
from tricd_hf.methods.method import Method
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.variant import ORIGINAL, Variant
from tricd_hf.methods.views import Perturbed
from tricd_hf.text.forms import Form, Span, with_replaced
from tricd_hf.text.words import Rule, as_words
from tricd_hf.video.tools import as_tools

_BRANCHES = ("flipped", "swapped", "flipped_swapped")


@dataclass(frozen=True)
class Swap:
    """The opposite of a question, and the tool that makes the opposite true."""

    flip: str
    question: str
    pairs: tuple[tuple[int, int], ...]
    """The labels that trade places: yes and no, or two options."""


@dataclass(frozen=True)
class Crossed(ClosedMethod):
    """Asks a question and its opposite, of the video and of its mirror image or reversal.

    With `m` the logit of yes minus that of no, the biases of both the video and the wording
    cancel in `D = m(v, q) - m(flip v, q) - m(v, swap q) + m(flip v, swap q)`. In multiple choice,
    two opposite options trade places, and `D` decides between them.

    `D` says which opposite fits better, but not that either does. So a yes also needs a yes to
    "Is there a <subject> in the video?". Where no subject is found, it needs one `m` above 0.

    ```python
    TriCD(model, processor, method=Crossed(words="my-words.toml"))
    ```

    Args:
        words: A TOML file or a dict that extends the built-in words.
        scale: Turns `D` into log-odds. The default fitted both SmolVLM2 models best.
    """

    name: str = "crossed"
    scale: float = field(default=4.0, kw_only=True)
    _swaps: tuple[Swap, ...] = found_in_question(())
    _is_yes_no: bool = found_in_question(False)
    _presence: str | None = found_in_question(None)

    def for_question(self, prompt: Prompt) -> Method:
        form = self._form(prompt)
        find = _swap_words if form.sentence else _swap_options
        found = (find(prompt.question, form, rule) for rule in self._rules if rule.flip)
        swaps = tuple(dict.fromkeys(filter(None, found)))
        if not form.sentence:
            return self._with(_swaps=swaps, _is_yes_no=False, _presence=None)
        if len(swaps) != 1:  # With two, it asks about two things, and neither decides it.
            return self._with(_swaps=(), _presence=None)
        asked = as_words(self.words).presence.question_for(prompt.question[slice(*form.sentence)])
        presence = asked and with_replaced(prompt.question, {form.sentence: asked})
        return self._with(_swaps=swaps, _is_yes_no=True, _presence=presence)

    def variants(self, prompt: Prompt) -> dict[str, Variant]:
        variants: dict[str, Variant] = {}
        for swap in self._swaps:
            flipped = Perturbed(as_tools(swap.flip), seed=0)
            edits = (
                Variant(flipped),
                Variant(question=swap.question),
                Variant(flipped, swap.question),
            )
            variants.update(zip(self._names(swap), edits, strict=True))
        return variants | ({"presence": Variant(question=self._presence)} if self._presence else {})

    def needs_variants(self, original: Tensor) -> Tensor:
        paired = [label for swap in self._swaps for pair in swap.pairs for label in pair]
        return torch.isin(original.argmax(-1), torch.tensor(paired))

    def mix(self, logits: Mapping[str, Tensor]) -> Tensor:
        mixed = logits[ORIGINAL]
        for swap in self._swaps:
            four = torch.stack([logits[name] for name in (ORIGINAL, *self._names(swap))])
            for first, second in swap.pairs:
                m = four[..., first] - four[..., second]
                margin = self.scale * (m[0] - m[1] - m[2] + m[3])
                if self._presence:
                    there = logits["presence"]
                    margin = torch.minimum(margin, there[..., first] - there[..., second])
                elif self._is_yes_no:
                    margin = torch.minimum(margin, m.amax(0))
                mixed = with_margin(mixed, first, second, margin)
        return mixed

    def _names(self, swap: Swap) -> list[str]:
        number = self._swaps.index(swap) + 1
        return [name if number == 1 else f"{name}_{number}" for name in _BRANCHES]


def _opposites(found: Mapping[Span, tuple[str, ...]], offset: int = 0) -> dict[Span, str]:
    return {(offset + start, offset + end): others[0] for (start, end), others in found.items()}


def _swap_words(text: str, form: Form, rule: Rule) -> Swap | None:
    assert form.sentence and rule.flip
    if not (found := rule.asked_about(text[slice(*form.sentence)])):
        return None
    swapped = with_replaced(text, _opposites(found, form.sentence[0]))
    return Swap(rule.flip, swapped, ((form.yes, 1 - form.yes),))


def _swap_options(text: str, form: Form, rule: Rule) -> Swap | None:
    """Two options that differ only in opposite words are what the question asks about."""
    assert rule.flip
    # Such a word in the question itself would come to mean something else in the flipped video.
    if not form.options or rule.in_choice(text[: form.options[0][0]]):
        return None
    options = [text[slice(*span)] for span in form.options]
    opposites = [with_replaced(each, _opposites(rule.in_choice(each))).lower() for each in options]
    pairs = []
    replacements: dict[Span, str] = {}
    for a, b in combinations(range(len(options)), 2):
        first, second = options[a].lower(), options[b].lower()
        free = not replacements.keys() & {form.options[a], form.options[b]}
        if free and first != second and (opposites[a] == second or opposites[b] == first):
            pairs.append((a, b))
            replacements |= {form.options[a]: options[b], form.options[b]: options[a]}
    return Swap(rule.flip, with_replaced(text, replacements), tuple(pairs)) if pairs else None
