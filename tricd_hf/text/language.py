"""Telling English from other languages.

Libraries that count letter sequences fail on short captions, so this goes by the words.
"""

import re
from itertools import pairwise

from tricd_hf.text.grammar import LISTS, LONGEST_WORD, concreteness, lexicon

_AFFIXES = re.compile(r"^(?:un|re|de)?(.{3,}?)(?:e?s|ing|ed|ers?)?$")


def is_english(text: str) -> bool:
    """Whether the English words outweigh the foreign ones and the unknown ones, names aside."""
    english = other = 0.0
    for before, written in pairwise(["", *re.findall(r"[^\W\d_]+", text)]):
        word = written.lower()
        is_name = written[0].isupper() and written.isascii()
        if word in LISTS["foreign"] and not (is_name and before):
            other += 2
        elif _is_known(word):
            english += 0.5 if len(word) < 3 or is_name else 1
        elif is_name or (word.isascii() and before.lower() in ("a", "an", "the")):
            other += 0.1  # "A corgi chases a quadcopter" has more rare words than common ones.
        else:
            other += 1.5 if word.isascii() else 1
    return english >= other


def _is_known(word: str) -> bool:
    """Whether it is listed, or made of listed words, as "unboxes" and "smartphone" are."""
    if len(word) > LONGEST_WORD:
        return False
    if lexicon().get(word, "FW") != "FW" or concreteness(word):
        return True
    stem = _AFFIXES.sub(r"\1", word)
    halves = ((stem[:cut], stem[cut:]) for cut in range(4, len(stem) - 3))
    return bool(concreteness(stem)) or any(concreteness(a) and concreteness(b) for a, b in halves)
