"""Options that speak of the other options or depend on them, such as "None of the above"."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from tricd_hf.text.language import LANGUAGES, words

if TYPE_CHECKING:
    from tricd_hf.data.question import Question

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
        *(re.escape(language.none_correct) for language in LANGUAGES.values()),
    ],
    "all": [
        f"(?:all|both)(?= ){_OTHERS}{_RIGHT}|(?:none|neither){_OTHERS}{_WRONG}",
        f"{_CHINESE}[都均皆全].*",
        *(re.escape(language.all_correct) for language in LANGUAGES.values()),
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
# Under these wordings, taking an option away or adding a spare one would make a label false.
_NAMES_LETTERS = re.compile(
    r"(?<![A-Za-z])[A-Z]\)? ?(and|or|&|,|\+|und|oder|et|ou|y|o|и|или|[和与或、と와과]) ?\(?[A-Z]"
    r"(?![A-Za-z])|\b(?i:option|choice|same as) \(?[A-Z]\b|\(?\b[a-d]\)? (and|or) \(?[b-e]\b"
)
# Without the right option of "Which comes first?", another one would come first.
_AMONG = re.compile(
    r"\b(which|among|of (these|the following)|welche[mnrs]?|l[ae]s?quel(le)?s?|quel(le)?s?|parmi"
    r"|cuál(es)?|как(ой|ая|ое|ие)|из (этого|этих|перечисленн\w+))\b"
    r"|[以下]列|以下|哪|どれ|どの|どちら|うち|어느|다음 중",
    re.IGNORECASE,
)
_RANKS = re.compile(
    r"\b(first|last|least|most(?! (likely|accurate))|(?!best|rest|forest|chest)\w{3,}est"
    r"|earlier|later|sooner|the others"
    r"|zuerst|zuletzt|erste[mnrs]?|letzte[mnrs]?|am (?!besten)\w+sten"
    r"|premi[eè]re?|derni[eè]re?|d['’]abord|l[ea]s? (plus|moins)|primer[oa]?|últim[oa]|más|menos"
    r"|сначала|раньше|позже|(перв|последн)\w+|сам(ый|ая|ое|ые)|всего|всех)\b"
    r"|最(?!准确|符合|能|可能|恰当|も適切)|先|一番|먼저|가장(?! 적절)|처음|마지막",
    re.IGNORECASE,
)
# Such an option is wrong only while the right one is there. Matched against its bare words.
_CATCH_ALL = re.compile(
    r"(all|none|both|neither|either|any|other|others|another|unknown|unclear|n a)$"
    r"|(all|none|both|neither|either) (of (the (above|others?|options|listed)|these|them|those)\b"
    r"|(the )?above\b|(one|two|three|four)$)"
    r"|(something|someone|somebody|somewhere) (else|different)\b|(some other|another|a different) "
    r"|not (listed|given|mentioned|sure|enough information)\b"
    r"|(it )?(cannot|can t|can not|impossible to) (be determined|be told|determine|tell|say)\b"
    r"|(keine[rs]?|nichts|alle) (davon|der|anderen)\b|(etwas )?andere[rs]?$|sonstiges$"
    r"|aucune? (de|des)\b|toutes les (autres|réponses)|autre( chose)?$"
    r"|ningun[oa] de\b|todas las (demás|anteriores)|otr[oa]( cosa)?$"
    r"|ни од(ин|на|но) из|ничего из|все (остальные|перечисленн)|другое$"
    r"|其 [他它]( 原 因)?$|都 [不没是对]( .)?$|无 法 [判确]"
    r"|そ の 他$|他 の 選 択 肢|기타$|나머지 보기"
)
_PLACEHOLDERS = {"", "n a", "na", "nan", "nil", "no", "none", "null", "false", "无", "没 有"}


def special_options(options: Sequence[str]) -> dict[int, Special]:
    """The places of the options that speak of the others, in any of the `LANGUAGES`.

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


def can_lose_an_option(question: str, options: Sequence[str]) -> bool:
    """Whether each option is right or wrong whatever the others are, as far as its words tell."""
    bare = [" ".join(words(option)) for option in options]
    return not (
        len(set(bare)) < len(bare)
        or any(map(_CATCH_ALL.match, bare))
        or any(map(_NAMES_LETTERS.search, (question, *options)))
        or (_AMONG.search(question) and _RANKS.search(question))
    )


def is_placeholder(text: str) -> bool:
    """What people and models write where they have no spare answer, such as "-" or "N/A"."""
    return " ".join(words(text)) in _PLACEHOLDERS
