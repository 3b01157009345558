"""The option that a piece of plain text chooses: at its start, at its end, or in wordy prose."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from string import ascii_uppercase

from tricd_hf.text.labels import ABOUT_THE_TASK, CANNOT_TELL, DOUBT, OR, STOP

_ALONE = rf"{STOP}| (?:because|since)\b"
_WORD_ENDS = r"(?![\w'-]|[.,]\d)"
_LETTER = re.compile(
    r"(?i:(option|choice|letter|选项) ?:? ?)?([(\[【])? ?([A-Za-z])(?![A-Za-z0-9'])"
)
_SECOND_LETTER = re.compile(
    rf"\.?(?:{OR}(?i:option |选项)?\(?(?!I [a-z])[A-Z](?![a-z'])"
    rf"|(?:[ ,、;]+|: ?)\(?[A-Z](?:{STOP}|{OR}))"
)
# "A is wrong" names an option without choosing it.
_REJECTED = re.compile(
    r"[ .:,()—–-]*(?:(?:this |it )?(?:is|are|seems) ?(?:not|n't|wrong|incorrect|false)\b"
    r"|does(?: not|n't) (?:match|fit)\b"
    r"|(?:wrong|incorrect|only if)\b|是?(?:不正确|不对|不符|错误|错的)|❌|\?)",
    re.IGNORECASE,
)
# Nor is an option chosen that is quoted and then said to be absent.
_ABSENT = re.compile(
    r"[ :,(—–-]+(?:(?:this|that|it|which) (?:does not|doesn't|never) (?:happen|occur|match)"
    r"|not (?:shown|seen|visible)\b|no ?(?:[.)\n]|$)"
    r"|(?:视频|画面)中?并?(?:没有|未)(?:出现|发生)(?:。|$))",
    re.IGNORECASE,
)
# What opens a reply that only looks like the option "1" or "Right".
_PREAMBLE = re.compile(r"(?s)1[.)] .*\s2[.)] |right, (?!because|since|not)")
# "Light blue" is not the option "Blue".
_QUALIFIER = re.compile(r"(?:\b(?:light|dark|pale|without|upper|lower|front|back) |[浅深])$")
# These words are directions only after a preposition or a verb of motion: not in "The man left."
_TWO_SENSES = ("left", "right", "up", "down", "back")
_BEFORE_DIRECTION = re.compile(
    r"\b(?:(?:to|towards?|on|at|from)(?: the| his| her| its| their)?|(?:direction|side) is"
    r"|(?:mov|go|turn|walk|run|roll|fl[iye]|driv|pan|tilt|slid|head|fac|point|look|lean|jump)\w*"
    r"|went|ran|drove) $"
)
_CLAUSES = re.compile(r"[,;:!?\n。]|\.(?!\d)| (?:and|but) (?=the )")
_ASIDE = re.compile(r"\b(?:while|whereas|although|though)\b[^.;\n]*")
# In "Red. Blue is only the sky.", the second option is the subject of a remark, and no answer.
_REMARK = re.compile(
    r" (?!and |or |[^.\n]*\b(?:too|also|as well|then|afterwards?|later|next|correct|answer|best)\b)"
)
_LIMITED = re.compile(r"[^.,\n]*\b(?:only|just|merely|being|is|not|never|belongs)\b")
_LABELLED_LINE = re.compile(r"(?i:option |选项)?\(?([A-Z])(?:[.):、]|$)")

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


class Choices:
    """The options of one question, as plain text. An option whose text is unknown is empty."""

    def __init__(self, options: Sequence[str]) -> None:
        texts = (option.lower().rstrip(".。!") for option in options)
        self.texts = dict(zip(ascii_uppercase, texts, strict=False))
        self.reach = 200 + max(map(len, self.texts.values()), default=0)
        """So many characters hold any option and the words that qualify it."""

    def opening(self, text: str, announced: bool = False) -> str | None:
        """The option that the text opens with. After "the answer is", it is `announced`."""
        bare = text.strip("()[]【】.。:! ").upper()
        if bare in self.texts:
            return bare
        return self.whole(text) or self._by_letter(text, announced) or self._by_text(text)

    def whole(self, text: str) -> str | None:
        """The option whose words are all of the text."""
        text = text.lower().rstrip(".。!")
        return agreed(
            [letter for letter, option in self.texts.items() if option and option == text]
        )

    def starting(self, text: str, then: str = _WORD_ENDS) -> str | None:
        """The option whose words the text, in lower case, starts with, if `then` follows."""
        starts = {key: len(own) for key, own in self.texts.items() if own and text.startswith(own)}
        return self._longest([key for key, end in starts.items() if re.match(then, text[end:])])

    def named(self, text: str) -> dict[str, str]:
        """The options whose words the text, in lower case, holds."""
        return {
            letter: option
            for letter, option in self.texts.items()
            if len(option) > 1 and option in text
            if re.search(rf"(?<![a-z0-9.-]){re.escape(option)}(?![a-z0-9])", text)
        }

    def closing(self, sentence: str) -> str | None:
        """The option that a plain statement ends with, as in "The ball is red."."""
        sentence = sentence.lower().rstrip(".。!")
        named = self.named(sentence)
        letter = self._longest(named)
        if letter is None or not sentence.endswith(named[letter]):
            return None
        before = sentence.removesuffix(named[letter])
        if named[letter] in _TWO_SENSES and before and not _BEFORE_DIRECTION.search(before):
            return None
        if DOUBT.search(before) or _QUALIFIER.search(before):
            return None
        return None if any(option in before for option in named.values()) else letter

    def lists_options(self, text: str) -> bool:
        """Whether the text goes through the options one by one, so that its first is no choice."""
        first, *others = text.split("\n")
        opening = _LABELLED_LINE.match(first)
        later = [match[1] for line in others if (match := _LABELLED_LINE.match(line))]
        if not opening or not later or later[0] <= opening[1]:
            return False
        # A choice alone on its line may be followed by reasons against the other options.
        rest = first[opening.end() :].strip()
        alone = not rest or self.whole(rest)
        rejects = DOUBT.search(others[0]) and not self.whole(others[0][2:].strip())
        return not alone or bool(_LABELLED_LINE.match(others[0]) and not rejects)

    def _by_letter(self, text: str, announced: bool) -> str | None:
        match = _LETTER.match(text)
        if match is None or (letter := match[3].upper()) not in self.texts:
            return None
        rest = re.sub(r"^ ?[)\]】]|^选项|^项", "", text[match.end() :])
        stands_alone = not rest or re.match(_ALONE, text[match.end() :])
        said = rest.lstrip(" .:,、(—–-")
        own = self.texts[letter]
        repeated = bool(own) and said.lower().startswith(own)
        if repeated:
            rest = said[len(own) :]
            if _ABSENT.match(rest) and not re.search(r"\b(?:no|not|none)|[不没无]", own):
                return None
        elif self._by_text(said) not in (None, letter):
            return None
        lists_more = re.match(rf"[ .,;。]*\(?(?!{letter})[A-Z][.)、] ", rest)
        if lists_more or _SECOND_LETTER.match(rest) or _REJECTED.match(rest):
            return None
        # Otherwise "a" and "A" may be the article, and "I" the pronoun.
        is_label = match[1] or match[2] or (match[3].isupper() and letter not in "AI")
        sure = announced and (is_label or not re.match(" [A-Za-z0-9]", rest))
        return letter if repeated or stands_alone or sure else None

    def _by_text(self, text: str) -> str | None:
        text = text.lower()
        letter = self.starting(text, _ALONE)
        return None if letter is None or self.is_cancelled(letter, text) else letter

    def is_cancelled(self, letter: str, text: str, start: int = 0) -> bool:
        """Whether what follows an option's words at `start` rejects it, or adds another."""
        rest = text[start + len(self.texts[letter]) :]
        if _PREAMBLE.match(text) or _REJECTED.match(rest) or ABOUT_THE_TASK.match(rest):
            return True
        if any(self._states_other(letter, each) for each in _CLAUSES.split(_ASIDE.sub("", rest))):
            return True
        alternative = re.match(OR, rest)
        following = rest[alternative.end() :] if alternative else rest.lstrip(" .,;、。\n")
        for key, option in self.texts.items():
            if option and key != letter and following.startswith(option):
                after = following[len(option) :]
                is_apart = rest.startswith((".", ";", "\n")) or _LIMITED.match(after)
                if alternative or not (is_apart and _REMARK.match(after)):
                    return True
        return False

    def _states_other(self, letter: str, clause: str) -> bool:
        """Whether it names another option, neither in doubt nor as the subject of a remark."""
        for option in self.named(clause).values():
            before, _, after = clause.partition(option)
            is_subject = before.strip() in ("", "the") and after
            if option not in self.texts[letter] and not (is_subject or DOUBT.search(before)):
                return True
        return False

    def _longest(self, letters: Collection[str]) -> str | None:
        """Of "red" and "red, then blue", the text that holds both means the second."""
        size = max((len(self.texts[letter]) for letter in letters), default=0)
        return agreed(letter for letter in letters if len(self.texts[letter]) == size)


def agreed(answers: Iterable[str | None]) -> str | None:
    """The one answer that all give; None if they differ, or if there are none."""
    distinct = set(answers)
    return distinct.pop() if len(distinct) == 1 else None


def chosen_in_prose(text: str, choices: Choices) -> str | None:
    """The one option that plain text asserts, by letter and text or in its first statement."""
    if labelled := list(_labelled(text, choices)):
        asserted = agreed(letter for letter, is_asserted in labelled if is_asserted)
        return asserted if all(letter for letter, _ in labelled) else None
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
    is_objected = _BUT.search(sentence, end) or not _stands(rest)
    return None if is_objected or choices.is_cancelled(letter, text, start) else letter
