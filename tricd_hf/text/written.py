"""The wordings by which a benchmark's questions are checked, when they are written or changed."""

import re
from collections.abc import Sequence

from tricd_hf.text.language import words

_AUXILIARIES = {"is", "are", "was", "were", "do", "does", "did", "has", "have", "can", "will"}
_FILLERS = _AUXILIARIES | {"a", "an", "the", "it", "they", "of", "s", "video", "there"}
# The model under test sees neither the prompt nor the caption.
PROMPT_TALK = re.compile(
    r"\b(caption|yes/no|yes or no|json|(short|one|the) (question|sentence)|few words"
    r"|(right|wrong|correct) answer|one thing|relative to another)\b",
    re.IGNORECASE,
)
TELLING = re.compile(r"\bthe answer\b|\banswer:|答案", re.IGNORECASE)
NEGATION = re.compile(r"\b(not|never|no)\b|n['’]t\b", re.IGNORECASE)
SIGNS_OF_TYPE = {
    "camera": r"camera|shot|zoom|\bpan|tilt|view|lens|close-up|fram(e|ing)|focus",
    "temporal": r"before|after|first|last|then|while|when|until|during|start|begin|\bend|order"
    r"|long|next|throughout|earl|late|final|initial|time|follow|preced|prior",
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


def content(text: str) -> list[str]:
    """The words that tell one question or option from another."""
    return [word for word in words(text) if word not in _FILLERS]


def opens_as_yes_no(question: str) -> bool:
    # After a lead-in such as "At the start, ...", any clause may be the one that asks.
    is_polar = any(_AUXILIARIES & set(words(clause)[:1]) for clause in question.split(","))
    return is_polar and "or" not in words(question)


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
