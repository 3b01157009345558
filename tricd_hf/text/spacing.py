"""Whitespace, treated once for all text, with the way back to places in the original."""

import re
from collections.abc import Mapping

Span = tuple[int, int]

_GAP = re.compile(r"[\s\u200b\ufeff]+")
_BREAK = re.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")
_LIST_ITEM = re.compile(r"[-*•–#>|]|\(?\w{1,2}[.):]\s(?<![a-z]{2}\.\s)")
_UNFINISHED = re.compile(r"(?:\b(?:an?|the|of|to|in|on|at|with|and|or|no|not|is|than)|,)\Z")


class Spaced:
    """A text whose every run of whitespace is one space, or one line break where a line ends.

    A line ends at an empty line, after a colon, and before a list item or a capital. Any other
    line break only wraps a sentence, as in "There is no⏎cat".

    Args:
        original: Any text.
        span: The part of it to read. Default: all.
    """

    def __init__(self, original: str, span: Span | None = None) -> None:
        start, end = span or (0, len(original))
        part = original[start:end]
        is_list = part.strip().count("\n") > 1 and not re.search("[.?!,]", part)
        pieces, done = [], 0
        self._places: list[int] = []
        for gap in _GAP.finditer(part):
            breaks = len(_BREAK.findall(gap[0]))
            before = part[max(0, gap.start() - 6) : gap.start()]
            after = part[gap.end() : gap.end() + 5]
            starts_line = is_list or after[:1].isupper() or before.endswith((":", "："))
            ends_line = breaks > 1 or (
                breaks
                and (_LIST_ITEM.match(after) or (starts_line and not _UNFINISHED.search(before)))
            )
            pieces += [part[done : gap.start()], "\n" if ends_line else " "]
            self._places += range(start + done, start + gap.start() + 1)
            done = gap.end()
        self._places += range(start + done, end + 1)
        self.text = "".join(pieces) + part[done:]

    def original(self, start: int, end: int) -> Span:
        """Where `self.text[start:end]` stands in the original."""
        return self._places[start], self._places[end - 1] + 1 if end else self._places[0]


def with_replaced(text: str, replacements: Mapping[Span, str]) -> str:
    """`text` with new words in spans that do not overlap."""
    pieces, done = [], 0
    for (start, end), new in sorted(replacements.items()):
        pieces += [text[done:start], new]
        done = end
    return "".join(pieces) + text[done:]
