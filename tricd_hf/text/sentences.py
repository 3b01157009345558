"""A text's sentences, and the words in them that claim something."""

import re

from tricd_hf.text.grammar import JOINTS, NOMINAL, VERBS, Sentence, tokens_of
from tricd_hf.text.spacing import Spaced, Span

_TITLE_DOT = r"(?<=\b(?:Mr|Ms|Dr|St|vs))\.|(?<=\bMrs)\.|(?<=\b(?:e\.g|i\.e))\.|(?<=^\d)\."
CLOSERS = "\"”’')*"
_SENTENCE = re.compile(
    rf"[^.?!。？！\s](?:[^.?!。？！\n]|\.(?=\w)|{_TITLE_DOT})*(?:[.?!。？！]+[{CLOSERS}]*)?",
    re.MULTILINE,
)
_CLAIMING = ("NOUN", "VERB", "PART", "ADJ", "NUM")


def sentences(text: str) -> list[Span]:
    """Where each sentence, heading or list item stands, with its closing mark."""
    spaced = Spaced(text)
    found = _SENTENCE.finditer(spaced.text)
    return [spaced.original(each.start(), each.start() + len(each[0].rstrip())) for each in found]


def claim_words(text: str, span: Span | None = None) -> list[Span]:
    """The words of the sentence at `span` that say something of the video, and are not denied."""
    tokens, found, denial = tokens_of(text, span), [], ""
    for at, token in enumerate(tokens):
        goes_on = token.is_any("or", "nor") or (token.word == "," and not tokens.opens_clause(at))
        ends_phrase = denial == "without" and token.tag in (*VERBS, "PART")
        if token.among("denial"):
            denial = token.word
        elif ends_phrase or (token.tag in JOINTS and not goes_on):
            denial = ""
        is_empty = token.among("no_claim", "frame", "footage", "region")
        if token.tag in _CLAIMING and not (denial or is_empty):
            found.append((token.start, token.end))
    return found


def only_named(tokens: Sentence) -> set[int]:
    """The starts of the words that need not be seen, as in "waits for a bus" or "like a dog"."""
    found, is_open, has_noun = set(), False, False
    for at, token in enumerate(tokens):
        goes_on = token.is_any("NOUN", "POS", "and", "or")
        is_listed = tokens.at(at - 1).word in ("and", "or") and token.tag in NOMINAL
        if token.tag == "PUNCT" or (has_noun and not (goes_on or is_listed)):
            is_open = False
        if is_open:
            found.add(token.start)
            has_noun = token.is_any("NOUN", "PRON", "and", "or")
        elif token.among("naming") and tokens.at(at + 1).tag != "NUM":
            # "Higher than the lamp" places two things, and "bigger than a coin" only one.
            is_open, has_noun = token.word != "than" or tokens.at(at + 1).among("article"), False
    return found


def is_heard(word: str) -> bool:
    """Whether a word tells of speech or sound, which frames can neither confirm nor refute."""
    return tokens_of(word).has("sound", "saying", "speaking")
