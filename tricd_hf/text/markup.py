"""What surrounds the answer in a reply: tags, JSON and Markdown."""

import json
import re
import unicodedata

_TAGGED = re.compile(
    r"<(?:final_)?answer>(.*?)(?=</?(?:final_)?answer>|\Z)"
    r"|<\|begin_of_box\|>(.*?)(?=<\||\Z)"
    r"|\\boxed\s*\{((?:[^{}]|\{[^{}]*\})*)\}",
    re.IGNORECASE | re.DOTALL,
)
_JSON_VALUE = r"""["']\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*'|\[[^\]\[]*\]|[\w.+-]+)"""
# A pattern, not a JSON parser: replies are cut off, and mix in prose and Python's quotes.
_JSON_FIELDS = [
    re.compile(rf"""(?<!\\)["'](?:{names}){_JSON_VALUE}""", re.IGNORECASE)
    for names in (
        "final[_ ]?answer|最终答案",
        "(?:correct[_ ]|best[_ ])?answer|答案|回答",
        "(?:selected_|correct_)?(?:choice|option)|prediction|response|result|选项",
    )
]
_DECORATION = re.compile(
    r"<\|[^<>]*\|>|</?(?:s|b|strong|p|eos|end_of_turn|end_of_utterance)>|```[a-z]*(?=\n)"
    r"|~~[^~\n]{1,200}~~"
    r"|\\(?:text|textbf|mathrm|mathbf)\b|\\[()\[\]]"
    r"""|[*`${}"“”「」]|(?<!\w)[_'‘]+|(?<![_'’])[_'’]++(?!\w)|^[ \t]*(?:[#>]+|[-•✅] )""",
    re.MULTILINE,
)
_ONLY_WORDS = re.compile(r"[A-Za-z0-9.,]+(?: [A-Za-z0-9.,]+)*")
# Zero-width spaces, byte order marks, direction marks and a terminal's colours.
_INVISIBLE = re.compile(r"[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]|\x1b\[[\d;]*m")
# NFKC alone would make 102 of 10².
_POWER = re.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹⁺⁻])")


def normalized(text: str) -> str:
    """One spelling for texts that look alike."""
    return unicodedata.normalize("NFKC", _POWER.sub("^", _INVISIBLE.sub("", text)))


def marked_answers(text: str) -> list[str] | None:
    """What tags, boxes or JSON fields mark as the answer; None if the reply is prose."""
    if tagged := ["".join(groups) for groups in _TAGGED.findall(text)]:
        return [inner for part in tagged for inner in marked_answers(part) or [part]]
    for field in _JSON_FIELDS:
        if values := field.findall(text):
            return [_unquoted(value) for value in values]
    return [] if re.match(r"""\s*(```\w*\s*)?\{\s*["']\w+["']\s*:""", text) else None


def _unquoted(value: str) -> str:
    try:
        decoded = json.loads(value, strict=False)
    except ValueError:
        return value
    if isinstance(decoded, list):
        return " or ".join(map(str, decoded))
    return decoded if isinstance(decoded, str) else "" if decoded is None else value


def plain(text: str) -> str:
    """The text without Markdown, LaTeX, quotes, special tokens or a speaker's name."""
    if _ONLY_WORDS.fullmatch(text):
        return text
    text = _DECORATION.sub("", normalized(text)).replace("’", "'")
    text = "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))
    return re.sub(r"(?i)^assistant\s*[:\n]\s*", "", text)
