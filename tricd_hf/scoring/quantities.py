"""The one number that a piece of plain text states."""

import re

from tricd_hf.scoring.labels import CANNOT_TELL, NEGATION

_PRONOUN = re.compile(
    r"(?i)\b(?:the|this|that) one\b|(?<![\w-])one(?= (?:of|moment|can|cannot|could|might|would)\b)"
)
# A frame's number, a power and an ordinal are no quantities.
_NUMBER = re.compile(
    r"(?<![A-Za-z0-9^.])(?<!frame )(?<!第)[-−]?"
    r"(?>(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?)"
    r"(?!(?:st|nd|rd|th)s?\b)",
    re.IGNORECASE,
)
_SETTING = "(?:in|within|during|across|over|after|before|at)"
# With any of these in a text, its digits are not its answer.
_NOT_THE_NUMBER = re.compile(
    # It denies, refuses, or gives a bound.
    rf"{NEGATION}|{CANNOT_TELL}|\b(?:than|at least|at most)\b|至少|没有"
    # It gives a quantity in other words, or a multiple or a part of the number.
    r"|\b(?:once|twice|thrice|both|few|several|many|couple|dozens?|half|quarters?|minus|negative)\b"
    r"|\d(?:k\b|\^| \d+(?:rd|th)s?\b)|[万千百两]"
    # The number is known already, or only says where or when: "the 8 frames", "in 5 seconds".
    rf"|\b(?:the|these|those|all|1st|last|(?<=.){_SETTING}) \d|^{_SETTING} \d\S* \w+,? \w|[这在]\d",
    re.IGNORECASE,
)


def number(text: str) -> str | None:
    """The text's only number, in digits. "3 or 4" and "twice in 5 seconds" have none."""
    # Imported here, so that the exported metric needs it only where options are numbers.
    from text_to_num import alpha2digit

    words = _PRONOUN.sub("it", re.sub(r"(?<=ty)[‐–]", "-", text))
    # The library refuses half an emoji.
    text = alpha2digit(words.encode(errors="replace").decode(), "en", threshold=0)
    found = {digits.replace(",", "").replace("−", "-") for digits in _NUMBER.findall(text)}
    return found.pop() if len(found) == 1 and not _NOT_THE_NUMBER.search(text) else None
