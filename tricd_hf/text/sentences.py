"""A text's sentences, the words in them that claim something, and how to take a claim out."""

import re
from bisect import bisect_left
from collections.abc import Iterable

from tricd_hf.text.grammar import NOMINAL, Tokens, tokens_of
from tricd_hf.text.spacing import Spaced, Span, with_replaced
from tricd_hf.text.things import article_for

_TITLE_DOT = r"(?<=\b(?:Mr|Ms|Dr|St|vs))\.|(?<=\bMrs)\.|(?<=\b(?:e\.g|i\.e))\.|(?<=^\d)\."
_CLOSERS = "\"”’')*"
_SENTENCE = re.compile(
    rf"[^.?!。？！\s](?:[^.?!。？！\n]|\.(?=\w)|{_TITLE_DOT})*(?:[.?!。？！]+[{_CLOSERS}]*)?",
    re.MULTILINE,
)
_CLAIMING = ("NOUN", "VERB", "PART", "ADJ", "NUM")
_VERBS = ("VERB", "AUX")
_LONGEST = 150  # tokens; a longer sentence is dropped whole, which keeps the work linear


def sentences(text: str) -> list[Span]:
    """Where each sentence, heading or list item stands, with its closing mark."""
    spaced = Spaced(text)
    found = _SENTENCE.finditer(spaced.text)
    return [spaced.original(each.start(), each.start() + len(each[0].rstrip())) for each in found]


def claim_words(text: str, span: Span) -> list[Span]:
    """The words of the sentence at `span` that say something of the video, and are not denied."""
    tokens, found, denial = tokens_of(text, span), [], ""
    for at, token in enumerate(tokens):
        goes_on = token.word in ("or", "nor") or (
            token.word == "," and not _opens_clause(tokens, at)
        )
        ends_phrase = denial == "without" and token.tag in _VERBS
        if token.among("denial"):
            denial = token.word
        elif ends_phrase or (token.tag in ("PUNCT", "CONJ", "SUB") and not goes_on):
            denial = ""
        is_empty = token.among("no_claim", "frame", "footage", "region")
        if token.tag in _CLAIMING and not (denial or is_empty):
            found.append((token.start, token.end))
    return found


def without_word(text: str, sentence: Span, word: Span) -> str:
    """The sentence without one word, with "a" or "an" to suit the next."""
    tokens = tokens_of(text, sentence)
    dropped = {at for at, each in enumerate(tokens) if each.start < word[1] and word[0] < each.end}
    return " ".join(_without(text, tokens, dropped).split())


def whole_sentences(text: str) -> str:
    """The text without an unfinished last sentence. A lone one is cut to its last whole clause."""
    spans = sentences(text)
    whole = [end for start, end in spans if text[start:end].rstrip(_CLOSERS)[-1:] in ".?!。？！"]
    if whole or not spans:
        return text[: whole[-1]] if whole else text.strip()
    tokens = tokens_of(text)
    verb = next((at for at, token in enumerate(tokens) if token.tag in _VERBS), len(tokens))
    is_cut_off = tokens[-1].tag not in ("NOUN", "VERB", "PART", "ADV", "PRON")
    cuts = [at for at in range(verb + 1, len(tokens)) if tokens[at].tag in ("PUNCT", "SUB", "CONJ")]
    has_verb = cuts and any(token.tag in (*_VERBS, "PART") for token in tokens[cuts[-1] :])
    end = cuts[-1] if cuts and (is_cut_off or not has_verb) else len(tokens)
    while end and (
        tokens[end - 1].tag not in ("NOUN", "VERB", "PART", "ADV", "PRON", "ADJ")
        or (tokens[end - 1].tag == "ADJ" and tokens.at(end - 2).tag in (*NOMINAL, "PREP", "PART"))
    ):
        end -= 1
    return text[: tokens[(end or len(tokens)) - 1].end] + "."


def without_clauses(text: str, spans: Iterable[Span]) -> str:
    """The text less the adjective, phrase, list item, clause or sentence that holds each span."""
    starts, edits = sorted({place for span in spans for place in range(*span)}), {}
    found = sentences(text)
    for (start, end), (following, _) in zip(found, [*found[1:], (len(text), 0)], strict=False):
        inside = set(starts[bisect_left(starts, start) : bisect_left(starts, end)])
        if not inside:
            continue
        tokens = tokens_of(text, (start, end))
        dropped = set(range(len(tokens))) if len(tokens) > _LONGEST else set()
        for at, token in enumerate(tokens):
            if at not in dropped and not inside.isdisjoint(range(token.start, token.end)):
                dropped.update(range(*_unit(tokens, at)))
        if all(at in dropped or token.tag == "PUNCT" for at, token in enumerate(tokens)):
            edits[start, following] = ""
        else:
            edits[start, end] = _without(text, tokens, dropped)
    return with_replaced(text, edits).strip()


def _opens_clause(tokens: Tokens, at: int) -> bool:
    """Whether a verb, with or without a subject, follows the comma or conjunction at `at`."""
    following = tokens.skip(tokens.skip(at + 1, ("CONJ",)), (*NOMINAL, "PRON", "ADV", "PREP"))
    return tokens.at(following).tag in (*_VERBS, "SUB") or tokens.at(at + 1).tag == "PART"


def _unit(tokens: Tokens, at: int) -> tuple[int, int]:
    """The fewest tokens around `at` that can go and leave a sentence."""
    token, after = tokens[at], tokens.at(at + 1)
    verb = next((place for place, each in enumerate(tokens) if each.tag in _VERBS), len(tokens))
    if (
        token.tag in ("ADJ", "NUM")
        and token.word != "one"
        and tokens.at(tokens.phrase_end(at) - 1).tag == "NOUN"
    ):
        if tokens.at(at - 2).tag == "ADJ" and tokens[at - 1].word in ("and", ","):
            return at - 1, at + 1
        return at, at + 1 + (after.word in ("and", ","))
    start, end = at, at + 1
    if token.tag in NOMINAL:
        start = min(place for place in range(at + 1) if tokens.phrase_end(place) > at)
        end = tokens.phrase_end(start)
        while tokens.at(end).word == "of":
            end = tokens.phrase_end(end + 1)
    before = tokens.at(start - 1)
    if token.tag in NOMINAL and (item := _list_item(tokens, start, end, verb)):
        return item
    if token.tag in NOMINAL and before.tag in ("PREP", "VERB", "PART", "AUX"):
        is_part = tokens.at(start - 2).tag in NOMINAL  # "A cup of [tea]" goes as a whole.
        first, last = _unit(tokens, start - 1 - (before.word == "of" and is_part))
        return first, max(last, end)
    if token.tag == "PREP":
        start -= before.word in ("next", "close", "out", "from")
        if tokens.at(start - 1).tag == "AUX" or tokens.at(start - 1).among("no_claim"):
            return _unit(tokens, start - 1)
        end = tokens.phrase_end(at + 1)
        # What describes a dropped thing would otherwise describe the one before it.
        if start > verb or not start:
            end = (
                tokens.skip(end, (*NOMINAL, "PREP", "PART", "PRON"))
                if tokens.at(end).tag != "PREP"
                or tokens.at(end).word in ("with", "of")
                or not start
                else end
            )
        return start, end + (not start and tokens.at(end).word == ",")
    start = tokens.skip(start - 1, ("ADV",), -1) + 1
    if (
        token.tag == "PART"
        and tokens.at(start - 1).tag in ("NOUN", "PUNCT")
        and start
        and verb < len(tokens)
    ):
        return start, verb if at < verb else _clause_end(tokens, at)
    while start > 0 and not (tokens[start].tag in ("SUB", "CONJ", "PUNCT") and start > verb):
        start -= 1
    return (start, _clause_end(tokens, max(at, start + 1))) if start else (0, len(tokens))


def _list_item(tokens: Tokens, start: int, end: int, verb: int) -> tuple[int, int] | None:
    """The noun phrase with its comma or its "and", if it is one of several after the verb."""
    joins = (",", "and", "or")
    first = start - (tokens.at(start - 1).word in joins)
    first -= tokens.at(first - 1).word == ","
    if start < verb < len(tokens):
        return None
    if (
        first < start
        and tokens.at(first - 1).tag in NOMINAL
        and not _opens_clause(tokens, start - 1)
    ):
        return first, tokens.skip(end, (*NOMINAL, "PREP")) if tokens.at(end).word == "with" else end
    last = end + (tokens.at(end).word in joins)
    last += tokens.at(last).word in joins
    is_first = last > end and tokens.at(last).tag in NOMINAL and not _opens_clause(tokens, end)
    return (start, last) if is_first and first == start else None


def _clause_end(tokens: Tokens, at: int) -> int:
    for place in range(at + 1, len(tokens)):
        is_joint = tokens[place].word in (",", ";", "and", "but") and _opens_clause(tokens, place)
        if (
            is_joint
            and tokens.at(place + 1).word not in ("who", "which")
            and any(token.tag in (*_VERBS, "PART") for token in tokens[at:place])
        ):
            return place
    return tokens.skip(len(tokens) - 1, ("PUNCT",), -1) + 1


def _without(text: str, tokens: Tokens, dropped: set[int]) -> str:
    """The sentence less some tokens, with its articles, commas and first capital mended."""
    pieces: list[str] = []
    last = -1
    for at, token in enumerate(tokens):
        if at in dropped:
            continue
        word, gap = text[token.start : token.end], text[tokens[last].end : token.start]
        if at > last + 1 and not pieces:
            word = word[0].upper() + word[1:] if text[tokens[0].start].isupper() else word
        elif at > last + 1:
            gap = "" if token.word in ".,;:!?)" or token.tag == "POS" else " "
            if tokens[last].among("article"):
                article = article_for(word)
                pieces[-1] = article.capitalize() if pieces[-1][0].isupper() else article
            if tokens[last].word == "," and token.tag == "PUNCT":
                del pieces[-2:]
        pieces += [gap if pieces else "", word]
        last = at
    return "".join(pieces)
