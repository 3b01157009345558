"""Rival questions, for counts. It is ours, not the paper's."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from tricd_hf.methods.closed import ClosedMethod, found_in_question, with_margin
from tricd_hf.methods.method import Method
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.variant import ORIGINAL, Variant
from tricd_hf.text.forms import Form, with_replaced


@dataclass(frozen=True)
class Rivals(ClosedMethod):
    """Asks the same question with each other number. A yes stands only if its number fits best.

    Where the options of a multiple-choice question are rivals, each takes each letter in turn,
    which cancels the model's liking for a letter. The video is encoded and read only once.

    ```python
    TriCD(model, processor, method="rivals").ask("clip.mp4", "Are there three dogs?")
    ```

    Args:
        words: A TOML file or a dict that extends the built-in words.
        scale: Turns the asked word's lead over its rivals into log-odds.
    """

    name: str = "rivals"
    scale: float = field(default=2.0, kw_only=True)
    _questions: tuple[tuple[str, str], ...] = found_in_question(())
    _yes: int | None = found_in_question(None)
    """Which label affirms; None in multiple choice."""

    def for_question(self, prompt: Prompt) -> Method:
        form = self._form(prompt)
        if form.sentence:
            return self._with(_questions=self._reworded(prompt.question, form), _yes=form.yes)
        return self._with(_questions=self._rotated(prompt.question, form), _yes=None)

    def variants(self, prompt: Prompt) -> dict[str, Variant]:
        return {name: Variant(question=text) for name, text in self._questions}

    def needs_variants(self, original: Tensor) -> Tensor:
        chosen = original.argmax(-1)
        return chosen >= 0 if self._yes is None else chosen == self._yes

    def mix(self, logits: Mapping[str, Tensor]) -> Tensor:
        each = [logits[ORIGINAL], *(logits[name] for name, _ in self._questions)]
        if self._yes is None:
            back = [values.log_softmax(-1).roll(turn, -1) for turn, values in enumerate(each)]
            return torch.stack(back).mean(0)
        m = torch.stack([values[..., self._yes] - values[..., 1 - self._yes] for values in each])
        margin = torch.minimum(m[0], self.scale * (m[0] - m[1:].amax(0)))
        return with_margin(each[0], self._yes, 1 - self._yes, margin)

    def _reworded(self, text: str, form: Form) -> tuple[tuple[str, str], ...]:
        assert form.sentence
        offset, sentence = form.sentence[0], text[slice(*form.sentence)]
        rules = [rule for rule in self._rules if not rule.flip]
        found = [each for rule in rules for each in rule.asked_about(sentence).items()]
        if len(found) != 1:
            return ()
        (((start, end), rivals),) = found
        span = (offset + start, offset + end)
        return tuple((f"rival_{rival}", with_replaced(text, {span: rival})) for rival in rivals)

    def _rotated(self, text: str, form: Form) -> tuple[tuple[str, str], ...]:
        options = [text[slice(*span)] for span in form.options]
        for rule in self._rules:
            found = [rule.in_choice(option) for option in options]
            if rule.flip or not found or any(len(places) != 1 for places in found):
                continue
            rest = {
                with_replaced(o, dict.fromkeys(f, "")) for o, f in zip(options, found, strict=True)
            }
            if len({each.lower().rstrip("s.") for each in rest}) == 1:
                turns = {n: options[n:] + options[:n] for n in range(1, len(options))}
                return tuple(
                    (
                        f"rotated_{n}",
                        with_replaced(text, dict(zip(form.options, turned, strict=True))),
                    )
                    for n, turned in turns.items()
                )
        return ()
