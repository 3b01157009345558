"""Reading a prompt's text: is it one yes/no question, or one with lettered options?"""

import re
from dataclasses import dataclass
from string import ascii_uppercase

Span = tuple[int, int]

_TITLE_DOT = r"(?<=\b(?:Mr|Ms|Dr|St))\.|(?<=\bMrs)\."
_SENTENCE = re.compile(rf"(?:[^.?!。？！\n]|\.(?=\S)|{_TITLE_DOT})+[.?!。？！]?")
_TAG = re.compile(r",? +(?:yes or no|true or false)$", re.IGNORECASE)
_AUXILIARY = re.compile(
    r"(?:[^,:]{1,60}[,:] *)??"  # An opening such as "In the kitchen," or "Question:".
    r"(?P<verb>\b(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would)\b)"
    r"(?! +you +(?!see\b))",  # "Can you describe it?" is a request.
    re.IGNORECASE,
)
_ORDER = re.compile(r"\s*(?:do|have)\b(?! +(?:the|they|these|those|both|any)\b)", re.IGNORECASE)
# The "A." of "John A. Smith" opens no options.
_OPENS_OPTIONS = re.compile(r"(?:[\n?？:：.。]\s*A|\()\Z")
_CHINESE_YES_NO = re.compile("是否|是不是|有没有|吗[?？]?$")
_ALTERNATIVE = re.compile(r"\bor\b(?! +(?:not?|false)\b)|还是", re.IGNORECASE)


@dataclass(frozen=True)
class Form:
    """Where a closed question stands in its prompt. Without `labels`, it is not known to be one."""

    labels: tuple[str, ...] = ()
    sentence: Span | None = None
    """Of a yes/no question, from its verb to just before its question mark."""
    options: tuple[Span, ...] = ()
    yes: int = 0
    """Which of a yes/no question's two labels affirms it."""


def form_of(text: str, labels: tuple[str, ...] = ()) -> Form:
    if options := _options(text, is_closed=bool(labels)):
        letters = tuple(ascii_uppercase[: len(options)])
        fits = not labels or tuple(label.upper() for label in labels) == letters
        answers = [text[slice(*span)].lower().rstrip(".") for span in options]
        if fits and sorted(answers) == ["no", "yes"]:  # The letters stand for yes and no.
            sentence = _yes_no_sentence(text[: options[0][0]])
            return Form(labels or letters, sentence, options, answers.index("yes"))
        return Form(labels or letters, options=options if fits else ())
    sentence = _yes_no_sentence(text)
    if sentence is None:
        return Form(labels)
    # A Chinese question is answered in Chinese, unless its instruction names the English words.
    in_chinese = _CHINESE_YES_NO.search(text[slice(*sentence)]) and "yes" not in text.lower()
    usual = ("True", "False") if "true or false" in text.lower() else ("Yes", "No")
    labels = labels or (("是", "不") if in_chinese else usual)
    affirms = [label.lower() in ("yes", "true", "是") for label in labels]
    if len(labels) != 2 or sum(affirms) != 1:
        return Form(labels)
    return Form(labels, sentence, yes=affirms.index(True))


def _options(text: str, is_closed: bool) -> tuple[Span, ...]:
    """The texts after "A.", "(B)" and so on, on lines of their own or in one line."""
    markers: list[re.Match[str]] = []
    for letter in ascii_uppercase:
        marker = re.compile(rf"(?<!\S)\(?{letter}[.):] +").search(
            text, markers[-1].end() if markers else 0
        )
        if marker is None:
            break
        markers.append(marker)
    if len(markers) < 2 or not (
        is_closed or _OPENS_OPTIONS.search(text, 0, markers[0].start() + 1)
    ):
        return ()
    ends = [marker.start() for marker in markers[1:]] + [len(text)]
    return tuple(
        (marker.end(), marker.end() + len(text[marker.end() : end].partition("\n")[0].rstrip()))
        for marker, end in zip(markers, ends, strict=True)
    )


def _yes_no_sentence(text: str) -> Span | None:
    sentences = [match for match in _SENTENCE.finditer(text) if match[0].strip()]
    asking = [match for match in sentences if match[0][-1] in "?？"]
    # People leave out the question mark, but "Do not guess." and "Have a look" are no questions.
    unmarked = [match for match in sentences[:1] if match[0][-1] not in ".!。！"]
    asking = asking or [match for match in unmarked if not _ORDER.match(match[0])]
    if len(asking) != 1:
        return None
    (match,) = asking
    sentence = match[0].strip()
    start, end = text.index(sentence, match.start()), match.start() + len(match[0].rstrip("?？ "))
    if tag := _TAG.search(text, start, end):
        end = tag.start()
    if verb := _AUXILIARY.match(sentence):
        start += verb.start("verb")
    elif not _CHINESE_YES_NO.search(sentence):
        return None
    return None if _ALTERNATIVE.search(text[start:end]) else (start, end)


def with_replaced(text: str, replacements: dict[Span, str]) -> str:
    for (start, end), new in sorted(replacements.items(), reverse=True):
        text = text[:start] + new + text[end:]
    return text
