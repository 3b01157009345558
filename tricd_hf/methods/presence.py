"""Whether a thing is in the video. `auto`, its rules and `check` all measure that here.

One model leans to yes and the next to no, so a thing's margin is placed beside those of a few
unrelated things on the same video.
"""

from collections.abc import Sequence
from statistics import mean

from tricd_hf.methods.inquiry import Inquiry, margins
from tricd_hf.methods.prompt import closed_prompt
from tricd_hf.methods.variant import Variant
from tricd_hf.text.phrases import UNRELATED
from tricd_hf.text.things import presence_question

# The unrelated things' mean margin is kept within these bounds, since one may be there after all.
LOWEST_ZERO, HIGHEST_ZERO = -3.0, 0.0
LEAD = 2.0  # over that mean, at which a thing is as likely there as not
ABSENT = -0.75
"""The log-odds below which a thing counts as absent, where a user has taken it for granted."""


def presence(questions: Sequence[str]) -> Inquiry[list[float]]:
    """For each question such as `presence_question` makes, the log-odds that its thing is there."""
    if not questions:
        return []
    unrelated = _asking(list(map(presence_question, UNRELATED)), "unrelated")
    found = yield from margins(_asking(questions, "presence") | unrelated)
    zero = min(max(mean(found[name] for name in unrelated), LOWEST_ZERO), HIGHEST_ZERO)
    return [found[question, "presence"] - zero - LEAD for question in questions]


def absent(things: Sequence[str]) -> Inquiry[tuple[str, ...]]:
    """Those of `things` that are not there. Unrelated ones are asked only if they can matter."""
    questions = list(map(presence_question, things))
    found = yield from margins(_asking(questions, "presence"))
    if min(found.values()) - HIGHEST_ZERO - LEAD >= ABSENT:
        return ()
    log_odds = yield from presence(questions)
    return tuple(thing for thing, value in zip(things, log_odds, strict=True) if value < ABSENT)


def _asking(questions: Sequence[str], name: str) -> dict[tuple[str, str], Variant]:
    return {(question, name): Variant.asking(closed_prompt(question)) for question in questions}
