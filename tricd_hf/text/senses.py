"""Whether a word such as "left" or "before" speaks of place, order or number, by its grammar."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from tricd_hf.text.grammar import EDGE, JOINTS, LISTS, NOMINAL, Sentence, Token, concreteness, is_a
from tricd_hf.text.mentions import is_plural
from tricd_hf.text.spacing import Span

_ABSTRACT = 3.5  # Below this rating a noun has no place in a picture: "the boiling point".


class Sense(NamedTuple):
    """The phrase in which a word has a rule's sense: `tokens[start:end]`."""

    start: int
    end: int
    has_object: bool = False


def sense_of(tokens: Sentence, word: Span, roles: Sequence[str], flip: str | None) -> Sense | None:
    """The phrase of the `word`, if it plays one of the `roles` there."""
    places = [at for at, token in enumerate(tokens) if word[0] <= token.start < word[1]]
    quotes = sum(token.word in '"“”' for token in tokens if token.start < word[0])
    if not places or quotes % 2:
        return None
    at, after = places[0], places[-1] + 1
    rest = tokens[after - 1].word[word[1] - tokens[after - 1].start :]
    if rest not in ("", "-hand", "-left", "-right"):  # "first-person"
        return None
    found = (ROLES[role](tokens, at, after, flip) for role in roles)
    return next(filter(None, found), None)


def is_alone(tokens: Sentence, senses: Sequence[Sense | None], flip: str | None) -> bool:
    """Whether the sentence claims nothing else. A phrase, given as None, vouches for that."""
    found = [sense for sense in senses if sense]
    if not found or (len(senses) > 1 and flip != "reverse"):
        return len(senses) == 1 or (not found and bool(flip))
    start, end, has_object = min(found)
    if not flip:
        return _only_counts(tokens, start, end)
    first = _subject_start(tokens)
    is_named = tokens.at(first).among("definite") or tokens.at(first).tag == "PRON"
    said = [each for each in tokens[tokens.phrase_end(first) : start] if not _is_link(each)]
    # "A starfish in a nightcap" claims a nightcap, where "the starfish in the nightcap" names one.
    if tokens.at(first).among("quantifier") or start <= first or (said and not is_named):
        return False
    if flip == "reverse":  # What happens is what is named.
        return not _joins_on(tokens, "AUX")
    acts = any(token.tag in ("VERB", "SUB") for token in said)
    if acts or any(a.tag == "PART" and b.among("article") for a, b in pairwise(said)):
        return False
    while tokens.at(end).tag == "PREP" and tokens.phrase_end(end + 1) > end + 1:
        end = tokens.phrase_end(end + 1)
        if not (has_object or tokens[end - 1].among("frame")):
            return False
    return all(token.tag == "PUNCT" for token in tokens[end:])


def subject_of(tokens: Sentence, senses: Mapping[Span, Sense | None]) -> Span | None:
    """Where the thing is named whose place or time these words give, without its article."""
    first = _subject_start(tokens)
    # A pattern does not say where its phrase starts, so there the subject ends with its noun.
    starts = (
        sense.start if sense else min(tokens.phrase_end(first), sum(t.end <= word for t in tokens))
        for (word, _), sense in senses.items()
    )
    last = min(starts, default=first)
    stops = (at for at in range(first, last) if tokens[at].tag in ("VERB", "AUX", "SUB", "PUNCT"))
    end = next(stops, last)
    verb = tokens.at(end) if tokens.at(end).tag == "VERB" else EDGE
    # In "the clip shows a cup left of a pot", the place is not the subject's.
    acts = verb.word and (not verb.among("linking") or tokens.at(end + 1).tag in ("DET", "NUM"))
    head = min(end, tokens.phrase_end(first)) - 1
    while end > head + 1 and (_is_link(tokens[end - 1]) or tokens[end - 1].tag in ("PREP", "CONJ")):
        end -= 1
    end -= end == head + 2 and tokens[end - 1].tag == "PART"
    # Neither "Anna" nor "his cup" can be asked about without its context.
    is_common = tokens.at(first).word in ("the", "a", "an") or is_plural(tokens.at(head).word)
    first += tokens.at(first).tag == "DET"
    if acts or first > head or not is_common:
        return None
    is_no_thing = tokens[head].among("pronoun") or tokens[head].word in ("video", "clip")
    return None if is_no_thing else (tokens[first].start, tokens[end - 1].end)


def _subject_start(tokens: Sentence) -> int:
    first = tokens.skip(0, ("AUX",))
    return tokens.skip(first + (tokens.at(first).word == "there"), ("AUX",))


def _is_link(token: Token) -> bool:
    return token.tag == "AUX" or token.among("linking", "adverb")


def _joins_on(tokens: Sentence, *tags: str) -> bool:
    """Whether a conjunction adds something that opens with one of these tags."""
    return any(a.tag == "CONJ" and b.tag in tags for a, b in pairwise(tokens))


def _only_counts(tokens: Sentence, start: int, end: int) -> bool:
    if tokens.at(start - 1).word in ("exactly", "just", "only", "there") or end == start + 1:
        return not _joins_on(tokens, "AUX", "NUM", "DET")
    return all(
        token.tag in ("AUX", "PUNCT", "PREP", "DET", "PRON") or token.among("no_claim", "frame")
        for token in (*tokens[:start], *tokens[end:])
    )


def _is_visible(noun: Token) -> bool:
    is_abstract = 0 < concreteness(noun.word) < _ABSTRACT
    return not is_abstract or noun.among("frame", "written", "figure", "pronoun")


def _with_object(tokens: Sentence, start: int, place: int, is_place: bool = True) -> Sense | None:
    """The phrase from `start` to the end of the noun phrase at `place`, if there is one."""
    end = tokens.phrase_end(place)
    while tokens.at(end - 1).tag == "ADJ" and tokens.at(end - 2).tag == "NOUN":
        end -= 1  # "Is the car left of the tree red?"
    head = tokens.at(end - 1)
    is_bare = end == place + 1 and head.tag != "PRON" and not is_plural(head.word)
    is_idiom = head.among("unit") or (is_bare and concreteness(head.word))  # "under water"
    is_thing = _is_visible(head) and head.tag != "NUM" and not is_idiom
    return Sense(start, end, True) if end > place and (is_thing or not is_place) else None


def _past_frame(tokens: Sentence, place: int) -> int:
    """The place after "in the picture" or "of the clip", if that stands at `place`."""
    end = tokens.phrase_end(place + 1)
    is_frame = tokens.at(place).word in ("in", "on", "of") and tokens.at(end - 1).among("frame")
    return end if is_frame else place


def _region(tokens: Sentence, at: int, after: int, flip: str | None) -> Sense | None:
    corners = LISTS["corner"]
    while tokens.at(at - 1).word in corners:
        at -= 1
    while tokens.at(after).word in {*corners, "hand"} and tokens.at(after + 1).among("region"):
        after += 1
    after += tokens.at(after).word in ("left", "right")
    has_noun = tokens.at(after).among("region")
    after += has_noun
    if tokens.at(at - 1).tag == "POS":  # "to the man's left"
        at = tokens.phrase_start(at - 1) + 1
    article, following = tokens.at(at - 1), tokens.at(after)
    # "In her top" is clothing, but "to her left" is a place.
    is_open = article.word == "the" or has_noun or (flip == "mirror_horizontal")
    if tokens.at(at - 2).word not in LISTS["region_opener"] or article.tag != "DET" or not is_open:
        return None
    if following.tag == "NOUN" and not has_noun and not following.word.endswith("s"):
        return None  # "in the left hand"
    if following.word != "of" or _past_frame(tokens, after) > after:
        return Sense(at - 2, _past_frame(tokens, after))
    # The top of a hill and the end of a road stay what they are in a flipped video.
    return _with_object(tokens, at - 2, after + 1) if flip == "mirror_horizontal" else None


def _preposition(tokens: Sentence, at: int, after: int, flip: str | None) -> Sense | None:
    sense = _with_object(tokens, at, after)
    is_worn = sense and is_a(tokens[sense.end - 1].word, "clothes")
    is_layer = is_worn and tokens[at].word not in ("above", "below")  # "a shirt under his coat"
    return None if is_layer or tokens.at(at - 1).tag == "DET" else sense


def _comparison(tokens: Sentence, at: int, after: int, flip: str | None) -> Sense | None:
    end, word = _past_frame(tokens, after), tokens.at(after).word
    start = at - (tokens.at(at - 1).word in ("further", "farther", "more"))
    if tokens.at(at - 1).tag == "DET":
        return None
    if tokens.at(end).word == "than" or (word == "of" and flip == "mirror_horizontal"):
        place = after + 1 if word == "of" else end + 1
        return _with_object(tokens, start, place, is_place=flip != "reverse")
    return Sense(start, end) if end > after and flip != "mirror_horizontal" else None


def _rank(tokens: Sentence, at: int, after: int, flip: str | None) -> Sense | None:
    end = max(tokens.phrase_end(at - 1), after + (tokens.at(after).word == "one"))
    is_shown = any(token.among("linking") or token.word == "to" for token in tokens[end : end + 2])
    if tokens.at(at - 1).word != "the" or (flip == "reverse" and not is_shown):
        return None
    return Sense(at - 1, end, True)


def _sequence(tokens: Sentence, at: int, after: int, flip: str | None) -> Sense | None:
    """To kneel "before" a thing gives a place, unless the thing is shown or done, or acts."""
    head = tokens.at(tokens.phrase_end(after) - 1)
    verbs = [token for token in tokens[:at] if token.tag in ("VERB", "PART")]
    verb = verbs[-1] if verbs else EDGE
    is_done = verb.word.endswith("ed") and not verb.among("linking")
    next_verb = tokens.at(tokens.skip(after, (*NOMINAL, "PRON", "PREP", "ADV")))
    is_clause = next_verb.tag in ("VERB", "AUX") or next_verb.word.endswith("ed")
    is_event = head.among("frame", "footage") or not _is_visible(head)
    is_time = tokens[at].word == "after" or tokens.at(after).word.endswith("ing") or is_clause
    is_time = is_time or verb.among("no_claim") or is_done or (is_event and head.word != "camera")
    return Sense(at, len(tokens)) if is_time and tokens.at(after).tag != "PUNCT" else None


def _adverb(tokens: Sentence, at: int, after: int, flip: str | None) -> Sense | None:
    before, ends_clause = tokens.at(at - 1), tokens.at(after).tag in JOINTS
    is_idiom = before.tag in ("DET", "PREP", "POS") or before.among("body_part")
    return Sense(at, after) if ends_clause and not is_idiom else None


def _verb(tokens: Sentence, at: int, after: int, flip: str | None) -> Sense | None:
    subject = tokens[: 3 if tokens.at(at - 1).word in ("and", "then") else at][-3:]
    is_of_clip = any(token.among("frame") or token.word == "it" for token in subject)
    return Sense(at, after) if is_of_clip and tokens.at(after).word in ("with", "on") else None


def _link(tokens: Sentence, at: int, after: int, flip: str | None) -> Sense | None:
    # One car that is followed by another is ahead of it, whichever way the video runs.
    is_shown = any(token.among("no_claim", "frame", "footage") for token in tokens[:at])
    is_time = tokens.at(after - 1).word != "by" or is_shown
    return Sense(at, after) if at and is_time and tokens.at(after).tag != "PUNCT" else None


def _number(tokens: Sentence, at: int, after: int, flip: str | None) -> Sense | None:
    before, end = tokens.at(at - 1), tokens.phrase_end(at)
    if tokens.at(after).tag == "PUNCT" and any(token.word == "number" for token in tokens[:3]):
        return Sense(at, after) if any(token.word == "of" for token in tokens[:4]) else None
    nouns = [token for token in tokens[after:end] if token.tag == "NOUN"]
    # "The two men" only says who is meant, and "player 2" is a name.
    is_label = before.tag in NOMINAL and not before.among("linking")
    is_exact = not (is_label or before.among("roughly") or tokens.at(after).tag in ("CONJ", "NUM"))
    return Sense(at, end) if is_exact and nouns and not nouns[0].among("unit") else None


# words.toml gives an example of each.
ROLES = {
    "region": _region,
    "preposition": _preposition,
    "comparison": _comparison,
    "rank": _rank,
    "sequence": _sequence,
    "adverb": _adverb,
    "verb": _verb,
    "link": _link,
    "number": _number,
}
