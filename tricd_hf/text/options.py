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
_OTHERS = (
    "(?: of)?(?: the| these)?(?: (?:above|below|others?|these|options|choices|answers|statements))*"
)
_RIGHT, _WRONG = "(?: (?:is|are) (?:correct|right|true))?", " (?:is|are) (?:incorrect|wrong|false)"
_CHINESE = "(?=.{,23}$).*(?:其余|以上|以下|上述|前述|其他选项|所有选项).{0,8}"
# A bare "None" or "Both" answers the question, and is not about the options.
_ADVERSARIAL: dict[Special, list[str]] = {
    "none": [
        f"(?:none|neither)(?= ){_OTHERS}{_RIGHT}|(?:all|both){_OTHERS}{_WRONG}",
        f"{_CHINESE}(?:[都均皆全][不没无非错]|错误).*",
        *(re.escape(nothing) for _, nothing in WORDINGS.values()),
    ],
    "all": [
        f"(?:all|both)(?= ){_OTHERS}{_RIGHT}|(?:none|neither){_OTHERS}{_WRONG}",
        f"{_CHINESE}[都均皆全].*",
        *(re.escape(everything) for everything, _ in WORDINGS.values()),
    ],
}
# Runs store whether a question is adversarial, so further wordings do not change that.
_FURTHER: dict[Special, list[str]] = {
    "none": [
        r"(?:none|neither) of (?:them|those|the (?:\w+ ){1,2}(?:above|listed|given|mentioned))",
        r"(?:keine[rs]?|nichts) (?:davon|(?:der|von) .*(?:genannten|antworten|anderen|diesen))",
        r"aucune? (?:de ces|des) (?:réponses|options|autres).*",
        r"ningun[oa] de l[ao]s (?:anteriores|demás)",
        r"(?:ни од(?:ин|на|но)|ничего) из \w*перечисленн\w+",
        r"上記.*ない|.*(?:해당|정답) 없음|[都均]不(?:对|正确|是)",
    ],
    "all": [
        r"(?:all|both) of (?:them|those|the (?:\w+ ){1,2}(?:above|listed|given|mentioned))",
        r"alle (?:oben )?genannten.*|toutes (?:ces|les) réponses.*|tod[oa]s l[ao]s anteriores",
        r"вс[её] \w*перечисленн\w+|上記の?すべて|위의? 모두|(?:两个选项)?[都均](?:对|正确)",
    ],
    "refers": [
        r".*(?-i:(?<![A-Za-z])[A-H]\)? ?(?:and|n?or|&|,|\+|und|oder|et|ou|y|o|и|или"
        r"|[和与或、と와과]) ?\(?[A-H](?![A-Za-z])).*|(?:both )?\(?[a-d]\)? (?:and|or) \(?[b-e]\)?",
        r"(?:only|same as|options?|answer) \(?[a-h]\)?|[a-h] only|[前后][两三](?:项|者|个选项).*",
        r"(?:only |both of )?the (?:first|last|other) (?:two|three)(?: options| choices)?",
        r".*\b(?:of the above|(?:first|second|third|last|previous) (?:option|choice))",
    ],
}


def special_options(options: Sequence[str]) -> dict[int, Special]:
    """The places of the options that speak of the others, in any language of `WORDINGS`.

    "none" and "all" say that no other option holds, or that each does. "refers" names others by
    letter or place, as "Both A and B" does.
    """
    kinds = (_kind(option, _ADVERSARIAL) or _kind(option, _FURTHER) for option in options)
    return {position: kind for position, kind in enumerate(kinds) if kind}


def adversarial_option(options: Sequence[str]) -> int | None:
    """Where the first option is that says that all the others are right, or wrong."""
    return next((at for at, option in enumerate(options) if _kind(option, _ADVERSARIAL)), None)


def _kind(option: str, patterns: dict[Special, list[str]]) -> Special | None:
    text = " ".join(option.split()).rstrip(".。")
    for kind, each in patterns.items() if len(text) <= _LONGEST else ():
        if re.fullmatch("|".join(each), text, re.IGNORECASE):
            return kind
    return None


def adversarial_letter(question: "Question") -> str | None:
    """The letter of the option that was added to the question, or else of one that reads so."""
    added, options = question.extra.get(ADDED_OPTION), question.options
    position = options.index(added) if added in options else adversarial_option(options)
    return None if position is None else question.labels[position]
