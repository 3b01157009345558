"""Rival questions, for counts. It is ours, not the paper's."""

from dataclasses import dataclass, field

from torch import Tensor

from tricd_hf.methods.inquiry import Inquiry, Verdict, margins
from tricd_hf.methods.options import rotated
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.rules import RuleBased, with_margin, yes_no_form
from tricd_hf.methods.variant import ORIGINAL, Variant
from tricd_hf.text.spacing import with_replaced
from tricd_hf.text.words import Fact


@dataclass(frozen=True)
class Rivals(RuleBased):
    """Asks the same question with each other number. A yes stands only if its number fits best.

    The options of a multiple-choice question take each letter in turn, which cancels the model's
    liking for a letter. The video is encoded and read only once.

    ```python
    TriCD(model, processor, method="rivals").ask("clip.mp4", "Are there three dogs?")
    ```

    Args:
        words: A TOML file or a dict that extends the built-in words.
        scale: Turns the asked word's lead over its rivals into log-odds.
    """

    name: str = "rivals"
    scale: float = field(default=2.0, kw_only=True)

    def decide(self, prompt: Prompt, original: Tensor) -> Inquiry[Verdict]:
        if (form := yes_no_form(prompt)) is None:
            if not prompt.options:
                return Verdict(original)
            return Verdict((yield from rotated(prompt)), self.name)
        # Where a number is only mentioned, as in "Are two men wrestling?", rivals do harm.
        found = self.rules.facts(prompt.stem, form.sentence)
        if len(facts := [fact for fact in found if fact.alone and not fact.flip]) != 1:
            return Verdict(original)
        margin = float(original[form.yes] - original[1 - form.yes])
        if margin > 0:
            margin = min(margin, (yield from self.lead(prompt, facts[0], form.yes)))
        return Verdict(with_margin(original, form.yes, 1 - form.yes, margin), self.name)

    def lead(self, prompt: Prompt, fact: Fact, yes: int = 0) -> Inquiry[float]:
        """The log-odds that the asked word fits better than its best rival.

        Args:
            prompt: A yes/no question.
            fact: One that was found in `prompt.stem`.
            yes: Which of the two labels affirms.
        """
        asked = {
            f"rival_{rival}": prompt.with_stem(with_replaced(prompt.stem, {span: rival}))
            for span, rivals in fact.others.items()
            for rival in rivals
        }
        variants = {
            name: Variant.asking(each) for name, each in {ORIGINAL: prompt, **asked}.items()
        }
        m = yield from margins(variants, yes)
        return self.scale * (m.pop(ORIGINAL) - max(m.values()))
