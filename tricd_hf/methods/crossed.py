"""Crossed contrast, for questions on where and when. It is ours, not the paper's."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from torch import Tensor

from tricd_hf.methods.inquiry import Inquiry, Verdict, margins, together
from tricd_hf.methods.presence import ABSENT, presence
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.rules import RuleBased, with_margin, yes_no_form
from tricd_hf.methods.variant import ORIGINAL, Variant
from tricd_hf.methods.views import Perturbed
from tricd_hf.text.spacing import with_replaced
from tricd_hf.text.words import Fact
from tricd_hf.video.tools import as_tools


@dataclass(frozen=True)
class Crossed(RuleBased):
    """Asks a question and its opposite, of the video and of its mirror image or reversal.

    With `m` the logit of yes minus that of no, the biases of both the video and the wording
    cancel in `D = m(v, q) - m(flip v, q) - m(v, swap q) + m(flip v, swap q)`. In multiple choice,
    two opposite options trade places, and `D` decides between them.

    `D` says which opposite fits better, but not that either does. So a yes also needs the subject
    to be present. Where no subject is found, it needs one `m` above 0.

    ```python
    TriCD(model, processor, method=Crossed(words="my-words.toml"))
    ```

    Args:
        words: A TOML file or a dict that extends the built-in words.
        scale: Turns `D` into log-odds. The default fitted both SmolVLM2 models best.
    """

    name: str = "crossed"
    scale: float = field(default=4.0, kw_only=True)

    def decide(self, prompt: Prompt, original: Tensor) -> Inquiry[Verdict]:
        if (form := yes_no_form(prompt)) is None:
            return (yield from self.among_options(prompt, original))
        facts = [fact for fact in self.rules.facts(prompt.stem, form.sentence) if fact.flip]
        if not facts:
            return Verdict(original)
        each = yield from together(self.log_odds(prompt, fact, form.yes) for fact in facts)
        if not all(fact.alone for fact in facts):  # The question claims more, which must hold too.
            each.append(float(original[form.yes] - original[1 - form.yes]))
        return Verdict(with_margin(original, form.yes, 1 - form.yes, min(each)), self.name)

    def log_odds(self, prompt: Prompt, fact: Fact, yes: int = 0) -> Inquiry[float]:
        """That a yes/no question holds, as far as one of its facts of place or order goes.

        Args:
            prompt: The question.
            fact: One that was found in `prompt.stem`.
            yes: Which of the two labels affirms.
        """
        four = margins(opposites(prompt, fact), yes)
        m, present = yield from together([four, presence([fact.presence] if fact.presence else [])])
        return min(self.scale * difference(m), present[0] - ABSENT if present else max(m.values()))

    def among_options(self, prompt: Prompt, scores: Tensor) -> Inquiry[Verdict]:
        """Where the best option has an opposite, decide between the two.

        Args:
            prompt: A multiple-choice question.
            scores: What its options have scored so far.
        """
        best = int(scores.argmax())
        for flip, pairs in self.rules.opposite_options(prompt.stem, prompt.options):
            for first, second in (pair for pair in pairs if best in pair):
                order = list(range(len(scores)))
                order[first], order[second] = second, first
                swapped = replace(prompt.with_order(order), labels=prompt.labels)
                logits = yield _four(prompt, swapped, flip)
                m = {name: float(each[first] - each[second]) for name, each in logits.items()}
                margin = self.scale * difference(m)
                return Verdict(with_margin(scores, first, second, margin), self.name)
        return Verdict(scores)


def opposites(prompt: Prompt, fact: Fact) -> dict[str, Variant]:
    """A yes/no question and its opposite, each on the video and on the flipped video."""
    assert fact.flip is not None
    swapped = with_replaced(prompt.stem, {span: each[0] for span, each in fact.others.items()})
    return _four(prompt, prompt.with_stem(swapped), fact.flip)


def difference(m: Mapping[str, float]) -> float:
    return m[ORIGINAL] - m["flipped"] - m["swapped"] + m["flipped_swapped"]


def _four(prompt: Prompt, swapped: Prompt, flip: str) -> dict[str, Variant]:
    flipped = Perturbed(as_tools(flip), seed=0)
    return {
        ORIGINAL: Variant.asking(prompt),
        "flipped": Variant.asking(prompt, flipped),
        "swapped": Variant.asking(swapped),
        "flipped_swapped": Variant.asking(swapped, flipped),
    }
