"""Whether a thing is in the video. `auto`, its rules and `check` all measure that here."""

from collections.abc import Sequence
from statistics import median

from tricd_hf.methods.inquiry import Inquiry, margins
from tricd_hf.methods.prompting import closed_prompt
from tricd_hf.methods.variant import Variant
from tricd_hf.text.things import presence_question

UNRELATED = ("giraffe", "submarine", "violin")


def presence(questions: Sequence[str]) -> Inquiry[list[float]]:
    """For each question such as `presence_question` makes, the log-odds that its thing is there."""
    if not questions:
        return []
    asked = {(question, "presence"): question for question in questions}
    references = {(thing, "unrelated"): presence_question(thing) for thing in UNRELATED}
    prompts = {name: closed_prompt(question) for name, question in (asked | references).items()}
    found = yield from margins({name: Variant.asking(each) for name, each in prompts.items()})
    absent = median(found[name] for name in references)
    return [found[question, "presence"] - absent - 1 for question in questions]
