"""The option that a wordy reply chooses without announcing it."""

import re
from collections.abc import Iterator

from tricd_hf.scoring.labels import CANNOT_TELL, DOUBT, Choices

# Beside `DOUBT`: an option that is only weighed, or is set aside.
_WEIGHED = re.compile(
    r"\b(?:hard to|unlikely|tempting|possible|possibly|plausible"
    r"|rul(?:e|es|ed|ing)(?: \w+)? out|exclud\w+|eliminat\w+|reject\w+|contradict\w+|unlike|forget"
    r"|fails?|absent|impossible|inaccurate|misleading|distractor|consider|check|let's|let me|guess"
    r"|suppos\w+|assum\w+|asks?|expect\w*|at first|initially|(?:options|choices) are)\b|\?",
    re.IGNORECASE,
)
_UNDECIDED = re.compile(rf"(?i){CANNOT_TELL}|\b(?:unclear|no (?:hint|clue)|too \w+ to)\b")
_CLAUSE_END = re.compile(
    r"(?i)[,;:!\n—–(]|\.(?!\d)| - |(?<=\?)|\b(?:because|since|as(?! well)|given|while|whereas"
    r"|although|though|but|so|judging)\b"
)
_SENTENCE = re.compile(r"(?<=[.!?;]) |\n")
_BUT = re.compile(r"(?i)\b(?:but|however|yet)\b")
_REASON = re.compile(r"(?i)\b(?:because|since|as|given|while|whereas|although|though)\b.*")
_CONDITION = re.compile(r"(?i)(?:if|unless|had|were)\b")
_LABEL = re.compile(
    r"(?<![\w'.-])[(\[]?([A-Z])(?:[)\]][.:]? ?|[.:、] ?| ?[-–—] | ?\(|, |(?<=ption [A-Z]) )"
)
_JOINED = re.compile(r"[ ,;.)]*(?:(?:and|or|nor) )?(?i:option )?")
# One word is the option only if it does not describe the next, as in "left hand raised".
_AFTER_ONE_WORD = re.compile(
    r" (?:is|was|seems|fits|matches|describes|with|throughout|for|in|from|at|on|during|all)\b"
)


def chosen_in_prose(text: str, choices: Choices) -> str | None:
    """The one option that plain text asserts, by letter and text or in its first statement."""
    labelled = list(_labelled(text, choices))
    if any(letter is None for letter, _ in labelled):
        return None
    if labelled:
        asserted = {letter for letter, is_asserted in labelled if is_asserted}
        return asserted.pop() if len(asserted) == 1 else None
    if _UNDECIDED.search(text) or re.search(r"\b[A-Z][.)]", text):
        return None
    return _in_first_statement(text.lower(), choices)


def _is_doubted(piece: str) -> bool:
    return bool(DOUBT.search(piece) or _WEIGHED.search(piece))


def _labelled(text: str, choices: Choices) -> Iterator[tuple[str | None, bool]]:
    """Each "B. Green", and whether it is asserted. A letter with another option's text is None."""
    end, stated = 0, True
    for match in _LABEL.finditer(text):
        letter = choices.starting(text[match.end() : match.end() + choices.reach].lower())
        if letter is None or match.start() < end:
            continue
        before = text[end : match.start()]
        # In "rule out A. Red and B. Green", the second shares the fate of the first.
        if not (end and _JOINED.fullmatch(before)):
            sentence = _SENTENCE.split(before)[-1]
            clause = _CLAUSE_END.split(sentence.rstrip(": "))[-1]
            stated = not (_is_doubted(clause) or _CONDITION.match(sentence))
        end = match.end() + len(choices.texts[letter])
        rest = text[end : end + choices.reach].removeprefix(")")
        yield letter if letter == match[1] else None, stated and _stands(rest)


def _stands(rest: str) -> bool:
    """Whether the words after an option leave it standing."""
    sentence = _SENTENCE.split(rest)[0]
    clause = _CLAUSE_END.split(re.sub(r"^ ?[:(—–-]|^, which", "", sentence))[0]
    clause = re.split(r" (?:and|with) ", clause)[0]
    _, *objection = _BUT.split(sentence, maxsplit=1)
    hedged = _UNDECIDED.search(sentence) or " would " in clause
    return not (hedged or _is_doubted(clause) or any(map(_is_doubted, objection)))


def _in_first_statement(text: str, choices: Choices) -> str | None:
    """The option in "The kite is red, as...", unless the reply goes on to state another."""
    sentence = _SENTENCE.split(text, maxsplit=1)[0]
    letter, start = choices.starting(text), 0
    if letter is None:
        statement = _REASON.sub("", sentence)
        places = {statement.find(option) for option in choices.named(statement).values()}
        start = min(places, default=0)
        letter = choices.starting(text[start:])
    if letter is None or _WEIGHED.search(text[:start]):
        return None
    option = choices.texts[letter]
    end = start + len(option)
    rest = text[end:]
    is_whole = not rest or _CLAUSE_END.match(rest.lstrip(" ")) or _AFTER_ONE_WORD.match(rest)
    if (start and choices.closing(text[:end]) != letter) or not (is_whole or " " in option):
        return None
    if _BUT.search(sentence, end) or not _stands(rest) or choices.is_cancelled(letter, text, rest):
        return None
    return letter
