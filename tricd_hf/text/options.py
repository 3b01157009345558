"""Options that speak of the other options, such as "None of the above"."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tricd_hf.data.question import Question

# Language -> the two options that this package writes.
WORDINGS = {
    "en": ("All others are correct", "None of the others is correct"),
    "zh": ("其余选项都正确", "其余选项都错误"),
    "ja": ("他の選択肢はすべて正しい", "他の選択肢はどれも正しくない"),
    "ko": ("나머지 보기가 모두 맞다", "나머지 보기가 모두 틀리다"),
    "ru": ("Все остальные верны", "Все остальные неверны"),
    "de": ("Alle anderen sind richtig", "Keine der anderen ist richtig"),
    "fr": ("Toutes les autres sont vraies", "Aucune des autres n'est vraie"),
    "es": ("Todas las demás son correctas", "Ninguna de las demás es correcta"),
}
ADDED_OPTION = "added_option"
"""The column that holds the option which was put into a question, perhaps in a user's words."""

Special = Literal["none", "all", "refers"]

_LONGEST = 80  # characters; a longer option says something of its own
_LETTERS = r"(?<!\w)\(?[A-H]\)?(?:(?:,|,? (?:and|n?or|&|und|et|y|и)) \(?[A-H]\)?(?!\w))+"
_OTHERS = (
    "(?: of)?(?: the| these)?"
    "(?: (?:above|below|others?|these|those|options|choices|answers|statements|listed|mentioned))*"
)
_CHINESE = "(?=.{,23}$).*(?:其余|以上|以下|上述|前述|其他选项|所有选项|两个选项).{0,8}"
_PATTERNS: tuple[tuple[Special, str], ...] = (
    ("none", rf"(?i:(?:all|both){_OTHERS} (?:is|are) (?:incorrect|wrong|false|not \w+))"),
    # A bare "None" or "Both" answers the question, and is not about the options.
    ("none", rf"(?i:(?:none|neither)(?= ){_OTHERS}(?: (?:is|are) (?:correct|right|true))?)"),
    ("all", rf"(?i:(?:all|both)(?= ){_OTHERS}(?: (?:is|are) (?:correct|right|true))?)"),
    ("none", f"{_CHINESE}(?:[都均皆全][不没无非错]|错误).*"),
    ("all", f"{_CHINESE}[都均皆全].*"),
    ("refers", rf"(?i:both |neither |either |only |options? )*{_LETTERS}(?: only| (?:is|are) .*)?"),
    (
        "refers",
        r"(?i:only|same as|options?|answer) \(?[A-H]\)?|[A-H] only|.*[A-H] ?[和与、或] ?[A-H].*",
    ),
    ("refers", r"(?i:(?:only |both of )?the (?:first|last|other|previous) (?:two|three|options?))"),
    ("refers", r"(?i:.*\b(?:of the above|(?:two|three|\w+st|second|third) (?:options?|choices?)))"),
    ("refers", "[前后][两三](?:项|者|个选项).*"),
)


def special_options(options: Sequence[str]) -> dict[int, Special]:
    """The places of the options that speak of the others, in English or a language of `WORDINGS`.

    "none" and "all" say that no other option holds, or that each does. "refers" names others by
    letter or place, as "Both A and B" does.
    """
    found: dict[int, Special] = {}
    for position, option in enumerate(options):
        text = " ".join(option.split()).rstrip(".。!").replace("’", "'")
        for everything, nothing in WORDINGS.values():
            if text.lower() in (everything.lower(), nothing.lower()):
                found[position] = "all" if text.lower() == everything.lower() else "none"
        for kind, pattern in _PATTERNS if len(text) <= _LONGEST else ():
            if re.fullmatch(pattern, text):
                found.setdefault(position, kind)
    return found


def adversarial_option(options: Sequence[str]) -> int | None:
    """Where the first option is that says that all the others are right, or wrong."""
    return next((at for at, kind in special_options(options).items() if kind != "refers"), None)


def adversarial_letter(question: "Question") -> str | None:
    """The letter of the option that was added to the question, or else of one that reads so."""
    added, options = question.extra.get(ADDED_OPTION), question.options
    position = options.index(added) if added in options else adversarial_option(options)
    return None if position is None else question.labels[position]
