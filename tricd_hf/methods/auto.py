"""The method that chooses a rule for each question. It is ours, not the paper's."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from torch import Tensor

from tricd_hf.methods.base import BaseMethod
from tricd_hf.methods.blank import Blank
from tricd_hf.methods.claims import DOUBT_SCALE, MOST_WORDS, findings
from tricd_hf.methods.crossed import Crossed
from tricd_hf.methods.inquiry import Inquiry, Verdict
from tricd_hf.methods.options import scored_options
from tricd_hf.methods.presence import absent, presence
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.rivals import Rivals
from tricd_hf.methods.rules import RuleBased, YesNo, with_margin, yes_no_form
from tricd_hf.text.language import is_english
from tricd_hf.text.phrases import denial
from tricd_hf.text.questions import claims_all_it_names, premises
from tricd_hf.text.sentences import claim_words
from tricd_hf.text.things import asked_presence, presence_question
from tricd_hf.text.words import Fact, Words

FEWEST_WORDS = 3  # that claim something, in a question of several facts
TOLERANCE = 1.5  # A claim's log-odds may lie this far below 0 before it turns a yes into a no.


@dataclass(frozen=True)
class Auto(RuleBased):
    """Asks what else the question calls for, and answers from all of it.

    Multiple choice gets the rule `options`, and an open question `premise`. A yes/no question gets
    `presence`, `crossed` or `rivals` where one fits, and `words` if it joins several facts. Once
    the rule `describe` is turned on, a request to describe goes to `blank`.

    ```python
    TriCD(model, processor, method=Auto(words={"side-zh": {"auto": True}}))
    ```

    Args:
        words: A TOML file or a dict that extends the built-in words, or turns rules on or off.
        alpha_negative: `blank`'s, like `plausibility`. Closed questions use neither.
        crossed_scale: The `scale` of `Crossed`.
        rivals_scale: The `scale` of `Rivals`.
    """

    name: str = "auto"
    alpha_negative: float = field(default=Blank.alpha_negative, kw_only=True)
    plausibility: float = field(default=Blank.plausibility, kw_only=True)
    crossed_scale: float = field(default=Crossed.scale, kw_only=True)
    rivals_scale: float = field(default=Rivals.scale, kw_only=True)

    searches = True

    @cached_property
    def _words_on(self) -> Words:
        return self.rules.in_auto()

    def for_question(self, prompt: Prompt) -> BaseMethod:
        if self._words_on.is_request(prompt.question) and not self.as_closed(prompt):
            return Blank(alpha_negative=self.alpha_negative, plausibility=self.plausibility)
        return self

    def decide(self, prompt: Prompt, original: Tensor) -> Inquiry[Verdict]:
        crossed = Crossed(words=self._words_on, scale=self.crossed_scale)
        if (form := yes_no_form(prompt)) is None:
            if not prompt.options:
                return Verdict(original)
            scores = yield from scored_options(prompt)
            verdict = yield from crossed.among_options(prompt, scores)
            return replace(verdict, rule=verdict.rule or "options")
        if thing := asked_presence(prompt.stem, form.sentence):
            (margin,) = yield from presence([presence_question(thing)])
            return Verdict(with_margin(original, form.yes, 1 - form.yes, margin), "presence")
        facts = self._words_on.facts(prompt.stem, form.sentence)
        if len(facts) == 1 and facts[0].alone:
            rivals = Rivals(words=self._words_on, scale=self.rivals_scale)
            return (yield from (crossed if facts[0].flip else rivals).decide(prompt, original))
        return (yield from _of_several_facts(prompt, original, form, facts))

    def check_premises(self, prompt: Prompt) -> Inquiry[Verdict]:
        things = [" ".join(each.text.lower().split()) for each in premises(prompt.question)]
        if not things or prompt.is_sparse:
            return Verdict()
        missing = yield from absent(things)
        return Verdict(rule="premise", missing=missing, reply=denial(missing) if missing else None)


def _of_several_facts(
    prompt: Prompt, original: Tensor, form: YesNo, facts: list[Fact]
) -> Inquiry[Verdict]:
    """A yes needs every claim of the question, so it stands only if `check` would doubt none."""
    # Where a number is only mentioned, as in "Are two men wrestling?", its rivals do harm.
    flips = [fact for fact in facts if fact.flip]
    count = len(claim_words(prompt.stem, form.sentence))
    sentence = prompt.stem[slice(*form.sentence)]
    joins_facts = flips or (count >= FEWEST_WORDS and is_english(sentence))
    if form.yes or count > MOST_WORDS or not (joins_facts and claims_all_it_names(sentence)):
        return Verdict(original)
    margin = float(original[0] - original[1])
    if margin > 0:
        found = yield from findings(prompt, form.sentence, flips, doubted=-TOLERANCE)
        margin = min([margin, *((each.log_odds + TOLERANCE) / DOUBT_SCALE for each in found)])
    return Verdict(with_margin(original, 0, 1, margin), "crossed" if flips else "words")
