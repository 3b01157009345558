"""Whether a piece of plain text opens with an answer: yes or no, or an option."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

# Where a word stands alone: before the end, a new line or punctuation.
_STOP = r"(?= ?(?:$|[\n,;:!。、()\[\]】—–✅❌]|\.(?![a-z]\.|\d)|- )| -)"
NEGATION = (
    r"\b(?:not|no(?! doubt)|never|cannot|neither|nor|none|nothing|nobody|nowhere|hardly)\b|n't"
)
# Words after which what follows is denied, doubted or only supposed.
DOUBT = re.compile(
    rf"{NEGATION}|\b(?:unable|unsure|unclear|whether|if|unless|either|or"
    r"|maybe|perhaps|might|could|may|wrong|incorrect|false|except|rather|instead|than|least"
    r"|anything but|apart from|besides|(?<!no )(?<!without )(?<!without a )doubt)\b"
    r"|[不没无非否或未错]|如果|假如|若|可能|排除|难以",
    re.IGNORECASE,
)
CANNOT_TELL = (
    r"(?:(?:can't|cannot|can not|unable to|hard to|impossible to|no way to)(?: be)? "
    r"(?:tell|say(?! that)|determine|know|count|estimate|answer|sure)|(?:not sure|don't know)\b"
    r"|(?:无法|难以|不能)[^,。]{0,12}(?:判断|确定|回答)|不确定|不知道)"
)
_MAYBE = "(?:maybe|perhaps|possibly)"
_OR = (
    rf" ?[,(]? ?(?:/|\||&|(?:(?:or|and|nor)(?: {_MAYBE})?|{_MAYBE})\b"
    r"|或者?是?|也可能是|还是|和|与|及) ?"
)

_YES = "yes|yeah|yep|true|correct|是的|是|对的|对|正确的?|没错|有的?|成立|属实|肯定的"
_NO = (
    "no|nope|false|incorrect|not true|not correct|不是的?|不对的?|不正确的?|不成立|不属实"
    "|否定的|否|错误的?|错的?|没有|不"
    "|(?:definitely|certainly|absolutely|probably) not|I don't think so"
)
# "True that he sits, but..." concedes a point, and gives no answer.
_GOES_ON = (
    r"(?= (?:it|there|the|this|that(?![^.]* but\b)|he|she|they|because|since|as)\b"
    r"| [\u4e00-\u9fff])"
)
_YES_NO = re.compile(
    rf"[(\[【]?(?:(?P<yes>{_YES})|{_NO})"
    rf"(?:{_STOP}|{_GOES_ON}|(?<=yes)(?! (?:only )?if\b)(?=[ \u4e00-\u9fff])|(?<=是的))",
    re.IGNORECASE,
)
# "yes or no", "A, B": a second answer cancels the first.
_SECOND_YES_NO = re.compile(
    rf"[)\]]?(?:{_OR}(?:{_YES}|{_NO})(?! ?[a-z])|[ ,.、\n]+(?P<word>yes|no|是|否){_STOP}"
    rf"|, ?(?:I(?:'m| am)? |it(?:'s| is) |我)?{CANNOT_TELL})",
    re.IGNORECASE,
)

_ALONE = rf"{_STOP}| (?:because|since)\b"
_LETTER = re.compile(
    r"(?i:(option|choice|letter|选项) ?:? ?)?([(\[【])? ?([A-Za-z])(?![A-Za-z0-9'])"
)
_SECOND_LETTER = re.compile(
    rf"\.?(?:{_OR}(?i:option |选项)?\(?(?!I [a-z])[A-Z](?![a-z'])"
    rf"|(?:[ ,、;]+|: ?)\(?[A-Z](?:{_STOP}|{_OR}))"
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
# In "Yes, I can help with that", the speaker agrees to the task and says nothing of the video.
_ABOUT_THE_TASK = re.compile(
    r"[,.!] (?:(?:of course|sure|certainly)[,.!] )?(?:let me|let's|(?:happy|glad) to|good question"
    r"|I(?:'ll|'d|'m| am| can| cannot| can't| could| will| would| understand) "
    r"(?![^.,;]{0,30}\b(?:see|notice|spot|find|confirm|say|tell that|sure|certain|confident)))"
    r"|[,。!]?(?:我(?:可以|能|来|会)(?!看|确)|让我)",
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


def yes_or_no(text: str) -> str | None:
    match = _YES_NO.match(text)
    if match is None or _ABOUT_THE_TASK.match(text, match.end()):
        return None
    second = _SECOND_YES_NO.match(text, match.end())
    if second and (second["word"] or "").lower() != match[0].lower():
        return None
    return "yes" if match["yes"] else "no"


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
        text = text.lower().rstrip(".。!")
        return _only([letter for letter, option in self.texts.items() if option and option == text])

    def starting(self, text: str) -> str | None:
        """The option whose words the text, in lower case, starts with."""
        return self._longest(
            [
                letter
                for letter, option in self.texts.items()
                if option and text.startswith(option)
                if not re.match(r"[\w'-]|[.,]\d", text[len(option) : len(option) + 2])
            ]
        )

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
        letter = self._longest(list(named))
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
        alone = not rest or self.whole(rest) is not None
        return not alone or bool(_LABELLED_LINE.match(others[0]) and not self._rejects(others[0]))

    def _rejects(self, line: str) -> bool:
        return DOUBT.search(line) is not None and self.whole(line[2:].strip()) is None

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
        if _SECOND_LETTER.match(rest) or _REJECTED.match(rest) or self._lists_more(rest, letter):
            return None
        # Otherwise "a" and "A" may be the article, and "I" the pronoun.
        is_label = match[1] or match[2] or (match[3].isupper() and letter not in "AI")
        sure = announced and (is_label or not re.match(" [A-Za-z0-9]", rest))
        return letter if repeated or stands_alone or sure else None

    def _lists_more(self, rest: str, letter: str) -> bool:
        following = re.match(r"[ .,;。]*\(?([A-Z])[.)、] ", rest)
        return following is not None and following[1] != letter

    def _by_text(self, text: str) -> str | None:
        text = text.lower()
        letter = self._longest(
            [
                letter
                for letter, option in self.texts.items()
                if option and text.startswith(option)
                if re.match(_ALONE, text[len(option) :])
            ]
        )
        if letter is None:
            return None
        rest = text[len(self.texts[letter]) :]
        return None if self.is_cancelled(letter, text, rest) else letter

    def is_cancelled(self, letter: str, text: str, rest: str) -> bool:
        """Whether `rest`, which follows an option's words in `text`, rejects it or adds another."""
        if _PREAMBLE.match(text) or _REJECTED.match(rest) or _ABOUT_THE_TASK.match(rest):
            return True
        if any(self._states_other(letter, each) for each in _CLAUSES.split(_ASIDE.sub("", rest))):
            return True
        alternative = re.match(_OR, rest)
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

    def _longest(self, letters: list[str]) -> str | None:
        """Of "red" and "red, then blue", the text that holds both means the second."""
        size = max((len(self.texts[letter]) for letter in letters), default=0)
        return _only([letter for letter in letters if len(self.texts[letter]) == size])


def _only(letters: list[str]) -> str | None:
    return letters[0] if len(letters) == 1 else None
