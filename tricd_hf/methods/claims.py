"""How well a video supports each claim of a sentence. It is ours, not the paper's."""

from typing import NamedTuple

from tricd_hf.methods.inquiry import Inquiry
from tricd_hf.methods.presence import presence
from tricd_hf.text.spacing import Span
from tricd_hf.text.things import find_things, presence_question
from tricd_hf.text.vocabulary import Vocabulary


class Finding(NamedTuple):
    span: Span
    kind: str
    log_odds: float


def findings(sentence: str, vocabulary: Vocabulary) -> Inquiry[list[Finding]]:
    things = find_things(sentence, vocabulary)
    odds = yield from presence([presence_question(thing.text) for thing in things])
    return [Finding((t.start, t.end), "thing", v) for t, v in zip(things, odds, strict=True)]
