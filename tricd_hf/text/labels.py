"""The answer in a piece of plain text to a question without options: yes, no or a number."""

import re

# Where a word stands alone: before the end, a new line or punctuation.
STOP = r"(?= ?(?:$|[\n,;:!。、()\[\]】—–✅❌]|\.(?![a-z]\.|\d)|- )| -)"
_NEGATION = (
    r"\b(?:not|no(?! doubt)|never|cannot|neither|nor|none|nothing|nobody|nowhere|hardly)\b|n't"
)
# Words after which what follows is denied, doubted or only supposed.
DOUBT = re.compile(
    rf"{_NEGATION}|\b(?:unable|unsure|unclear|whether|if|unless|either|or"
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
OR = (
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
    rf"(?:{STOP}|{_GOES_ON}|(?<=yes)(?! (?:only )?if\b)(?=[ \u4e00-\u9fff])|(?<=是的))",
    re.IGNORECASE,
)
# "yes or no", "A, B": a second answer cancels the first.
_SECOND_YES_NO = re.compile(
    rf"[)\]]?(?:{OR}(?:{_YES}|{_NO})(?! ?[a-z])|[ ,.、\n]+(?P<word>yes|no|是|否){STOP}"
    rf"|, ?(?:I(?:'m| am)? |it(?:'s| is) |我)?{CANNOT_TELL})",
    re.IGNORECASE,
)
# In "Yes, I can help with that", the speaker agrees to the task and says nothing of the video.
ABOUT_THE_TASK = re.compile(
    r"[,.!] (?:(?:of course|sure|certainly)[,.!] )?(?:let me|let's|(?:happy|glad) to|good question"
    r"|I(?:'ll|'d|'m| am| can| cannot| can't| could| will| would| understand) "
    r"(?![^.,;]{0,30}\b(?:see|notice|spot|find|confirm|say|tell that|sure|certain|confident)))"
    r"|[,。!]?(?:我(?:可以|能|来|会)(?!看|确)|让我)",
    re.IGNORECASE,
)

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
    rf"{_NEGATION}|{CANNOT_TELL}|\b(?:than|at least|at most)\b|至少|没有"
    # It gives a quantity in other words, or a multiple or a part of the number.
    r"|\b(?:once|twice|thrice|both|few|several|many|couple|dozens?|half|quarters?|minus|negative)\b"
    r"|\d(?:k\b|\^| \d+(?:rd|th)s?\b)|[万千百两]"
    # The number is known already, or only says where or when: "the 8 frames", "in 5 seconds".
    rf"|\b(?:the|these|those|all|1st|last|(?<=.){_SETTING}) \d|^{_SETTING} \d\S* \w+,? \w|[这在]\d",
    re.IGNORECASE,
)


def yes_or_no(text: str) -> str | None:
    """The "yes" or "no" that the text opens with."""
    match = _YES_NO.match(text)
    if match is None or ABOUT_THE_TASK.match(text, match.end()):
        return None
    second = _SECOND_YES_NO.match(text, match.end())
    if second and (second["word"] or "").lower() != match[0].lower():
        return None
    return "yes" if match["yes"] else "no"


def number(text: str) -> str | None:
    """The text's only number, in digits. "3 or 4" and "twice in 5 seconds" have none."""
    # Imported here, so that the exported metric needs it only where options are numbers.
    from text_to_num import alpha2digit

    words = _PRONOUN.sub("it", re.sub(r"(?<=ty)[‐–]", "-", text))
    # The library refuses half an emoji.
    text = alpha2digit(words.encode(errors="replace").decode(), "en", threshold=0)
    found = {digits.replace(",", "").replace("−", "-") for digits in _NUMBER.findall(text)}
    return found.pop() if len(found) == 1 and not _NOT_THE_NUMBER.search(text) else None
