"""Taking words out of a text, so that what is left still reads as whole sentences."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from tricd_hf.text.grammar import JOINTS, NOMINAL, VERBS, Sentence, Token, tokens_of
from tricd_hf.text.sentences import CLOSERS, sentences
from tricd_hf.text.spacing import Span
from tricd_hf.text.things import article_for

_COMMAS = (",", "and", "or")
_LONGEST = 100  # tokens; a longer sentence is dropped whole, which keeps the work linear


def without_word(text: str, sentence: Span, word: Span) -> str:
    """The sentence without one word, with "a" or "an" to suit the next."""
    tokens = tokens_of(text, sentence)
    left = [token for token in tokens if token.end <= word[0] or word[1] <= token.start]
    return " ".join(_without(text, tokens, left).split())


def whole_sentences(text: str) -> str:
    """The text without an unfinished last sentence. A lone one is cut to its last whole clause."""
    for start, end in reversed(sentences(text)):
        last = text[start:end].rstrip(CLOSERS)[-1:]
        ends_line = text[end : end + 1] == "\n" and last != ":"
        if (last in ".?!。？！" or ends_line) and any(map(str.isalpha, text[start:end])):
            return text[:end]
    tokens = tokens_of(text)
    if not tokens:
        return ""
    joints = [at for at in range(_main_verb(tokens), len(tokens)) if tokens[at].tag in JOINTS]
    end = joints[-1] if joints else len(tokens)
    # "A man holds a red" and "a man in the kitchen is" stop inside a phrase.
    while (tokens.at(end - 1).tag in ("DET", "NUM", "POS", "PREP", "AUX", *JOINTS) and end) or (
        tokens.at(end - 1).tag == "ADJ" and tokens.at(end - 2).tag in ("DET", "ADJ")
    ):
        end -= 1
    whole = text[: tokens[end - 1].end]
    return whole + ("。" if "\u3040" <= whole[-1] <= "\u9fff" else ".")


def without_clauses(text: str, spans: Iterable[Span]) -> str:
    """The text less the adjective, phrase, list item, clause or sentence that holds each span."""
    places = {place for span in spans for place in range(*span)}
    kept, gap, done, lost = [], "", 0, ""
    for start, end in sentences(text):
        # A paragraph still ends where its last sentence goes.
        gap = max(text[done:start], gap, key=lambda each: each.count("\n"))
        sentence, done = text[start:end], end
        # A pronoun must not be left to point at another thing than the one that went.
        if sentence.split()[0].lower().split("'")[0] in lost.split():
            continue
        lost = ""
        if not places.isdisjoint(range(start, end)):
            tokens = tokens_of(text, (start, end))
            left = Sentence(tokens if len(tokens) <= _LONGEST else ())
            for token in tokens:
                if token in left and not places.isdisjoint(range(token.start, token.end)):
                    first, last = _unit(left, at := left.index(token))
                    del left[min(first, at) : max(last, at + 1)]
            if left.at(len(left) - 2).tag == "CONJ" and left[-1].tag == "PUNCT":
                del left[-2]
            sentence = _without(text, tokens, left)
            if any(token.tag == "NOUN" and token not in left for token in tokens):
                lost = "it its they their"
            if not any(map(str.isalpha, sentence)):
                lost += " he his she her"
                continue
        kept += [gap, sentence]
        gap = ""
    return "".join(kept).strip()


def _main_verb(tokens: Sentence) -> int:
    """The first verb's place, or else the first participle's, or else the end."""
    places = (
        at for tags in (VERBS, ["PART"]) for at, each in enumerate(tokens) if each.tag in tags
    )
    return next(places, len(tokens))


def _unit(tokens: Sentence, at: int) -> tuple[int, int]:
    """The fewest tokens around `at` that can go and leave a sentence."""
    token, end = tokens[at], tokens.phrase_end(at)
    if token.tag in ("ADJ", "NUM") and token.word != "one" and tokens[end - 1].tag == "NOUN":
        if tokens.at(at - 2).tag == "ADJ" and tokens[at - 1].word in _COMMAS:
            return at - 1, at + 1
        return at, at + 1 + (tokens[at + 1].word in _COMMAS)
    if token.tag == "PREP":
        return _prepositional_phrase(tokens, at)
    if token.tag not in NOMINAL:
        return _clause(tokens, at)
    start, end = tokens.phrase_start(at), _described_end(tokens, end)
    before = tokens.at(start - 1)
    if item := _list_item(tokens, start, end):
        return item
    if before.tag not in ("PREP", "PART", *VERBS):
        return _clause(tokens, at)
    # A phrase cannot stay without its noun, and "a cup of [tea]" goes as a whole.
    is_part = before.word == "of" and tokens.at(start - 2).tag in NOMINAL
    first, last = _unit(tokens, start - 1 - is_part)
    return first, max(last, end)


def _described_end(tokens: Sentence, end: int) -> int:
    """The end of what describes a noun, which must not be left to describe the noun before it."""
    while tokens.at(end).is_any("PREP", "PART", "next", "who", "that"):
        rest = tokens.skip(end + 1, ("PREP", "PART", "ADV", *(VERBS * (tokens[end].tag == "SUB"))))
        is_own = tokens[end].is_any("of", "with", "PART", "SUB")
        if not (is_own or tokens.at(rest).tag == "PRON") or end == _main_verb(tokens):
            break
        end = tokens.phrase_end(rest)
    is_relative = tokens.at(end).word == "," and tokens.at(end + 1).word in ("which", "who")
    return _clause(tokens, end + 1)[1] if is_relative and end > _main_verb(tokens) else end


def _prepositional_phrase(tokens: Sentence, at: int) -> tuple[int, int]:
    start = at - (tokens.at(at - 1).word in ("next", "close", "out", "from", "up"))
    before, end = tokens.at(start - 1), _described_end(tokens, tokens.phrase_end(at + 1))
    while tokens[at].word == "with" and tokens.at(end).word in ("on", "above", "below", "behind"):
        end = tokens.phrase_end(end + 1)  # "He talks, with a [clock] on the wall."
    # "Is" and "covered" say nothing without their phrase.
    needs_it = before.tag == "PART" and not before.word.endswith("ing")
    needs_it = needs_it and tokens.at(start - 2).tag != "AUX"
    if needs_it or before.tag == "AUX" or (before.among("no_claim") and before.tag != "NOUN"):
        return _clause(tokens, start - 1)
    opens = not start and any(token.word == "," for token in tokens[: _main_verb(tokens)])
    return start, [token.word for token in tokens].index(",") + 1 if opens else end


def _list_item(tokens: Sentence, start: int, end: int) -> tuple[int, int] | None:
    """The noun phrase with its comma or its "and", if it is one of several and not the subject."""
    verb = _main_verb(tokens)
    first = start - (tokens.at(start - 1).word in _COMMAS)
    first -= tokens.at(first - 1).word == ","
    last = end + (tokens.at(end).word in _COMMAS)
    last += tokens.at(last).word in _COMMAS
    is_subject = not any(token.word in ("with", "in") for token in tokens[1:start])
    if start < verb < len(tokens) and is_subject:
        return None
    if first < start and tokens.at(first - 1).tag in NOMINAL:
        return (first, end) if start < verb or not tokens.opens_clause(start - 1) else None
    goes_on = first == start and last > end and tokens.at(last).tag in NOMINAL
    return (start, last) if goes_on and (last < verb or not tokens.opens_clause(end)) else None


def _clause(tokens: Sentence, at: int) -> tuple[int, int]:
    """The clause or participle's phrase around `at`, or the whole sentence for the main clause."""
    verb = _main_verb(tokens)
    joints = (
        place
        for place in range(max(at, verb) + 1, len(tokens))
        if tokens[place].word in (*_COMMAS, ";", "but")
        and tokens.opens_clause(place)
        and any(_is_verb_of(tokens, n, at) for n in range(at, place))
    )
    end = next(joints, tokens.skip(len(tokens) - 1, ("PUNCT",), -1) + 1)
    start = tokens.skip(at - 1, ("ADV",), -1) + 1
    if tokens[at].tag == "PART" and at != verb and tokens.at(start - 1).tag in (*NOMINAL, "PUNCT"):
        return (start - (tokens.at(start - 1).word == ","), verb) if at < verb else (start, end)
    start = max((place for place in range(verb, at + 1) if tokens[place].tag in JOINTS), default=0)
    if start:
        return tokens.skip(start - 1, ("CONJ",), -1) + 1, end
    # In "he holds a cup and smiles", the second verb takes the place of the first.
    has_second = tokens.at(end).word == "and" and tokens.at(end + 1).tag == tokens[at].tag
    return (at, end + 1) if has_second and at >= verb else (0, len(tokens))


def _is_verb_of(tokens: Sentence, place: int, at: int) -> bool:
    """In "a dog, tied to a post, barks", "tied" only describes the noun at `at`."""
    is_aside = tokens[at].tag in NOMINAL and tokens.at(place - 1).word == ","
    return tokens[place].tag in VERBS or (tokens[place].tag == "PART" and not is_aside)


def _without(text: str, tokens: Sentence, left: Sequence[Token]) -> str:
    """What is `left` of the `tokens`, with its articles, commas and first capital mended."""
    kept, following = Sentence(left), {a.start: b for a, b in pairwise(tokens)}
    gaps = [text[a.end : b.start] for a, b in pairwise(kept)]
    words = [text[token.start : token.end] for token in kept]
    for at, (token, after) in enumerate(pairwise(kept)):
        if following[token.start] is after:
            continue
        gaps[at] = "" if after.word in ".,;:!?)" or after.tag == "POS" else " "
        if token.among("article"):
            words[at] = words[at][0] + article_for(words[at + 1])[1:]
        if token.word == "," and after.tag == "PUNCT":
            words[at] = ""
        # "A cup, a pot and [a pan]" leaves "a cup and a pot".
        comma = kept.phrase_start(at) - 1
        ended_list = after.tag != "DET" and re.match(r",?\s+and\b", text[token.end : after.start])
        if ended_list and kept.at(comma).word == "," and kept.at(comma - 1).tag == "NOUN":
            words[comma] = " and"
    if words and text[tokens[0].start].isupper():
        words[0] = words[0][:1].upper() + words[0][1:]
    return "".join(word + gap for word, gap in zip(words, [*gaps, ""], strict=False))
