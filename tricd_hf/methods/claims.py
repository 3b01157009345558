"""How well a video supports each claim of a sentence. It is ours, not the paper's.

A model judges a sentence badly, but compares two well. So a word is doubted if the sentence fits
the video better without it. `check` and `auto`'s rule `words` both test their claims here.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tricd_hf.methods.crossed import difference, opposites
from tricd_hf.methods.inquiry import Inquiry, margins, together
from tricd_hf.methods.presence import presence
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.rivals import Rivals
from tricd_hf.methods.variant import ORIGINAL, Variant
from tricd_hf.text.clauses import without_word
from tricd_hf.text.grammar import tokens_of
from tricd_hf.text.sentences import claim_words, is_heard, only_named
from tricd_hf.text.spacing import Span
from tricd_hf.text.things import find_things, presence_question
from tricd_hf.text.vocabulary import VocabularySource
from tricd_hf.text.words import Fact

MOST_WORDS = 40  # that claim something; the work grows with their square
# On the scale of `presence`, these put the default threshold at a doubt of 1.5 and a D of -0.3.
UNDOUBTED, DOUBT_SCALE, CROSSED_SCALE = 0.5, 2.0, 8.0
DOUBTED = -2.5


class Finding(NamedTuple):
    span: Span
    kind: str
    log_odds: float


def findings(
    prompt: Prompt,
    span: Span,
    facts: Sequence[Fact],
    vocabulary: VocabularySource = None,
    doubted: float = DOUBTED,
) -> Inquiry[list[Finding]]:
    """The log-odds that each claim holds. No two claims overlap.

    Args:
        prompt: A yes/no question.
        span: Where its claims stand in `prompt.stem`.
        facts: Those of place, order and number that stand there.
        vocabulary: Replaces the built-in list of things.
        doubted: A thing keeps the log-odds of its presence, unless its words fall below these.
    """
    text, offset = prompt.stem, span[0]
    named = find_things(text[slice(*span)], vocabulary)
    things = [(offset + thing.start, offset + thing.end) for thing in named]
    words = claim_words(text, span)
    questions = [presence_question(thing.text) for thing in named]
    # Without its only claim a sentence says nothing, so "It is raining" is asked about as it is.
    lone = words if len(words) == 1 and not (named or is_heard(text[slice(*words[0])])) else []
    words = words if 1 < len(words) <= MOST_WORDS else []
    asked = presence([text] if lone else questions)
    present, gains, *of_facts = yield from together(
        [asked, _gains(prompt, words), *(_of_fact(prompt, fact) for fact in facts)]
    )
    found = [
        Finding(place, fact.kind if fact.kind in ("position", "order", "count") else "word", value)
        for fact, value in zip(facts, of_facts, strict=True)
        for place in fact.others
    ]
    found += [Finding(word, "word", present.pop()) for word in lone]
    for thing, value in zip(things, present, strict=True):
        # A thing can be there, and still be the wrong word in this sentence.
        own = [_word_odds(word, gains, value) for word in words if _overlap(word, thing)]
        found.append(Finding(thing, "thing", min([value, *(x for x in own if x < doubted)])))
    seen = [word for word in words if not is_heard(text[slice(*word)])]
    found += [Finding(word, "word", _word_odds(word, gains)) for word in seen]
    kept: list[Finding] = []
    unseen = only_named(tokens_of(text, span))
    for each in found:
        if each.span[0] not in unseen and not any(_overlap(each.span, k.span) for k in kept):
            kept.append(each)
    return sorted(kept)


def _gains(prompt: Prompt, words: Sequence[Span]) -> Inquiry[dict[Span, float]]:
    """How much the margin of yes rises when each word is left out."""
    if not words:
        return {}
    whole = (0, len(prompt.stem))
    asked = {
        (word, f"without_{prompt.stem[slice(*word)]}"): Variant.asking(
            prompt.with_stem(without_word(prompt.stem, whole, word))
        )
        for word in words
    }
    m = yield from margins({ORIGINAL: Variant.asking(prompt), **asked})
    return {name[0]: m[name] - m[ORIGINAL] for name in asked}


def _word_odds(word: Span, gains: dict[Span, float], present: float = 0.0) -> float:
    # Leaving out any word helps a false sentence a little, so the others' best gain counts against.
    others = max([0.0, *(gain for other, gain in gains.items() if other != word)])
    return UNDOUBTED - DOUBT_SCALE * (gains[word] - others / 2 - present / 2)


def _of_fact(prompt: Prompt, fact: Fact) -> Inquiry[float]:
    if fact.flip is None:
        return (yield from Rivals().lead(prompt, fact))
    return CROSSED_SCALE * difference((yield from margins(opposites(prompt, fact))))


def _overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]
