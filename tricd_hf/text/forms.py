"""Reading a prompt's text: is it one yes/no question, or one with lettered options?"""

import re
from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase

from tricd_hf.text.sentences import sentences
from tricd_hf.text.spacing import Spaced, Span

_TAG = re.compile(r",? (?:yes or no|true or false|please)$", re.IGNORECASE)
_CONFIRM = re.compile(r", (?:right|correct|(?:is|are|does|do)n['’]t (?:it|he|she|they))$")
POLITE = (
    r"(?:(?:please|hi|hello|hey|ok|okay|so|and|now|also|just|sorry|kindly|excuse me"
    r"|(?:can|could|would|will) you|i(?:['’]d| would)? (?:like|want|need) to)[,!]? ){0,5}"
)
"""A pattern for the words with which people lead up to a question."""
_AUXILIARY = "(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would)"
_OPENING = (
    # An opening such as "In the kitchen," or "Question:", which is not the question itself.
    r"(?:(?!(?:wh(?:at|ich|o|y)|how|wh\w+ (?:is|are|do|does|did))\b)"
    rf"[^,:]{{1,60}}(?:[,:]| [-–—]) ?){{0,2}}?{POLITE}"
)
_INDIRECT = re.compile(
    rf"{_OPENING}(?:(?:(?:mind )?tell(?:ing)? (?:me|us)|let me know|(?:do you )?know|i wonder"
    r"|i(?: was| am|['’]m) (?:wondering|curious)|check|say|see|tell|confirm|verify|determine"
    r"|decide|find out) (?:if|whether(?: or not)?)"
    r"|(?:do you think|would you say|is it true)(?: that)?(?! of| or))"
    r" (?!you (?!(?:can )?see\b)|that\b)(?=\w+ \w)",
    re.IGNORECASE,
)
_DIRECT = re.compile(
    rf"{_OPENING}(?:tell me )?(?={_AUXILIARY}\b"
    # "Can you describe it?" and "Could I get a summary?" ask for more than a yes.
    r"(?!['’]| you (?!(?:see|spot|notice|hear)\b(?! wh| how))| (?:i|we) (?:get|have|ask)\b"
    r"| (?:any|some)(?:one|body) (?:please )?(?:tell|explain|help|give)\b))",
    re.IGNORECASE,
)
# People leave out the question mark, but "Do not guess." and "Have a look" are no questions.
_UNMARKED = re.compile(
    r"(?:is|are|does|did|(?:do|have|can) (?:the|they|these|those|both|any|you see))\b"
    r"(?! following|.{0,20}:)",
    re.IGNORECASE,
)
_ORDER = re.compile(r"(?:do|have)\b", re.IGNORECASE)
_AFTER_OPTIONS = re.compile(
    r"(?i)[\r\n]|\s(?:please )?(?:answer|reply|respond) (?:with|only|using)\b"
)
_CHINESE_YES_NO = re.compile("是否|是不是|有没有|吗[?？]?$")
# A choice, or a second question as in "and what colour is it?", needs more than a yes.
_ASKS_MORE = re.compile(
    r"(?i)\bor\b(?! +(?:not?|false)\b)|还是"
    r"|\b(?:and|so|(?:any|some)(?:one|body) knows?),? (?:wh(?:at|ich|o|ere|en|y)|how)\b"
)
_FIRST_LETTER = re.compile(r"(?<![^\s?？:：。])(\(?)([Aa])([.):、．])(?![A-Z\d,.])")


@dataclass(frozen=True)
class Form:
    """Where a closed question stands in its prompt. Without `labels`, it is not known to be one."""

    labels: tuple[str, ...] = ()
    sentence: Span | None = None
    """Of a yes/no question, from its verb to just before its question mark.

    Of an indirect one, such as "Tell me if the dog sits", it is the statement after "if".
    """
    options: tuple[Span, ...] = ()
    yes: int = 0
    """Which of a yes/no question's two labels affirms it."""


def form_of(text: str, labels: tuple[str, ...] = ()) -> Form:
    """Read a prompt. `labels` are its answers, where the caller knows them."""
    if options := _options(text, is_closed=bool(labels)):
        letters = tuple(ascii_uppercase[: len(options)])
        fits = not labels or tuple(label.upper() for label in labels) == letters
        answers = [text[slice(*span)].lower().strip().rstrip(".") for span in options]
        if fits and sorted(answers) == ["no", "yes"]:  # The letters stand for yes and no.
            sentence = _yes_no_sentence(text[: options[0][0]])
            return Form(labels or letters, sentence, options, answers.index("yes"))
        return Form(labels or letters, options=options if fits else ())
    sentence = _yes_no_sentence(text)
    if sentence is None:
        return Form(labels)
    # A Chinese question is answered in Chinese, unless its instruction names the English words.
    in_chinese = _CHINESE_YES_NO.search(text[slice(*sentence)]) and "yes" not in text.lower()
    usual = ("True", "False") if re.search(r"(?i)true\s+or\s+false", text) else ("Yes", "No")
    labels = labels or (("是", "不") if in_chinese else usual)
    affirms = [label.lower() in ("yes", "true", "是") for label in labels]
    if len(labels) != 2 or sum(affirms) != 1:
        return Form(labels)
    return Form(labels, sentence, yes=affirms.index(True))


def _options(text: str, is_closed: bool) -> tuple[Span, ...]:
    """The texts after "A.", "(B)" and so on, on lines of their own or in one line."""
    if not (first := _FIRST_LETTER.search(text)):
        return ()
    markers = [first]
    for letter in (ascii_uppercase if first[2] == "A" else ascii_lowercase)[1:]:
        # Of "Vitamin B. B. Vitamin C", the second opens an option.
        mark = rf"\(?{letter}[.):、．]"
        following = re.compile(rf"(?<![^\s；，。]){mark}(?![A-Z\d,.]|\s+{mark}|\s*$)")
        if not (marker := following.search(text, markers[-1].end())):
            break
        markers.append(marker)
    # The "A." of "John A. Smith" opens no options, and small letters often list tasks.
    before = text[: first.start()].rstrip(" \t\u00a0")
    opens = first[1] or before.endswith(tuple("\n?？:：.。"))
    opens = opens if first[2] == "A" else before.rstrip().endswith(("?", "？"))
    if len(markers) < 2 or not (is_closed or opens):
        return ()
    last = text[markers[-1].end() :]
    after = _AFTER_OPTIONS.search(text, len(text) - len(last.lstrip()))
    ends = [marker.start() for marker in markers[1:]] + [after.start() if after else len(text)]
    parts = [(text[m.end() : end], m.end(), end) for m, end in zip(markers, ends, strict=True)]
    if not is_closed and all(part.rstrip().endswith(("?", "？")) for part, _, _ in parts):
        return ()  # These are several questions.
    return tuple((b - len(part.lstrip()), a + len(part.rstrip())) for part, a, b in parts)


def before_options(text: str, form: Form) -> str:
    """The text up to the first option's letter."""
    return re.sub(r"\(?[Aa]\W$", "", text[: form.options[0][0]].rstrip()).rstrip()


def _yes_no_sentence(original: str) -> Span | None:
    spaced = Spaced(original)
    text, spans = spaced.text, sentences(spaced.text)
    asking = [span for span in spans if text[span[1] - 1] in "?？"]
    if len(asking) > 1:
        return None
    found = [each for span in asking or spans if (each := _asked(text, *span, span == spans[0]))]
    return spaced.original(*found[0]) if len(found) == 1 else None


def _asked(text: str, start: int, end: int, is_first: bool) -> Span | None:
    """The part of a sentence that a yes or a no answers."""
    mark, sentence = text[end - 1], text[start:end].rstrip("?？.!。！ ")
    sentence = _TAG.sub("", sentence)
    is_open_ended = is_first and mark not in ".!。！"
    if opening := _INDIRECT.match(sentence):
        first = opening.end()
    elif opening := _DIRECT.match(sentence):
        first = opening.end()
        is_plain = is_open_ended and not _ORDER.match(sentence, first)
        if not (mark in "?？" or is_plain or _UNMARKED.match(sentence, first)):
            return None
    elif mark == "?" and (tag := _CONFIRM.search(sentence)) and sentence[:2].lower() != "wh":
        first, sentence = 0, sentence[: tag.start()]
    elif _CHINESE_YES_NO.search(sentence) and (mark in "?？" or is_open_ended):
        first = 0
    else:
        return None
    return None if _ASKS_MORE.search(sentence, first) else (start + first, start + len(sentence))
