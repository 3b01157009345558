"""Figures and tables as every command and report writes them."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

# Control characters other than the tab and the new line, and those that reverse the text.
_COMMANDS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]")
_WHOLE_NAME = 20
INTERVAL = "95% interval"


def printable(text: str, encoding: str | None = None) -> str:
    """The text with `\\x1b` and the like for what a terminal would obey, or could not encode."""
    encoding = encoding or getattr(sys.stdout, "encoding", None) or "utf-8"
    text = _COMMANDS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
    return text.encode(encoding, "backslashreplace").decode(encoding)


class PlainConsole(Console):
    """The console for all output. Users' text stays text, in whatever table or note it stands."""

    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, highlight=False, emoji=False)

    def render_str(self, text: str, **settings: Any) -> Text:
        # Strings are made printable here already, so that a table measures what it will show.
        return super().render_str(printable(text, self.encoding), **settings)

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        for part in super().render(renderable, options):
            yield part if part.control else Segment(printable(part.text, self.encoding), part.style)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}"


def span(bounds: Iterable[float] | None, form: Callable[[float], str] = points) -> str:
    return " to ".join(map(form, bounds or ()))


def gain_in_words(gain: Mapping[str, Any]) -> str:
    return f"{points(gain['difference'])} points, {INTERVAL} {span(gain['interval'])}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clock(seconds: float) -> str:
    """A time as a player shows it: 1:05, or 1:02:05. The first ten seconds get a tenth."""
    minutes, rest = divmod(int(seconds), 60)
    if seconds < 9.95:
        return f"0:{seconds:04.1f}"
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


class TextTable:
    """Sections of rows, for a terminal or a page. A column with nothing to say is left out.

    With `is_prose` the cells are sentences. They start on the left, and every column stays.
    """

    def __init__(
        self,
        header: Sequence[str],
        sections: Sequence[Sequence[Sequence[str]]],
        notes: Sequence[str] = (),
        is_prose: bool = False,
    ) -> None:
        rows = [row for section in sections for row in section]
        kept = [
            n == 0 or is_prose or any(row[n] not in ("", "-") for row in rows)
            for n in range(len(header))
        ]
        self.header, self.notes, self.is_prose = list(compress(header, kept)), notes, is_prose
        self.sections = [[list(compress(row, kept)) for row in section] for section in sections]

    def drawn(self) -> Table:
        """Names on the left, figures on the right, and a gap between sections."""
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
        for position, title in enumerate(self.header):
            is_figure = position and not self.is_prose
            table.add_column(title, justify="right" if is_figure else "left", overflow="fold")
        # In a narrow terminal an interval wraps at a space, where a name would be cut in two.
        names = (row[0] for rows in self.sections for row in rows)
        table.columns[0].no_wrap = all(len(name) <= _WHOLE_NAME for name in names)
        for rows in self.sections:
            for row in rows:
                table.add_row(*row)
            table.add_section()
        return table


Shown = RenderableType | TextTable
"""What `cli.output.show_result` prints."""
