"""Figures and tables as every command and report writes them."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.table import Table
from rich.text import Text


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def table(header: Sequence[str], sections: Iterable[Iterable[Sequence[str]]]) -> Table:
    """Names on the left, figures on the right, and a gap between sections."""
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for position, title in enumerate(header):
        result.add_column(Text(title), justify="right" if position else "left", overflow="fold")
    for rows in sections:
        for row in rows:
            result.add_row(*map(Text, row))
        result.add_section()
    return result
