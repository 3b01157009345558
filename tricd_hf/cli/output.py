"""Results on standard output."""

import json
from itertools import pairwise
from typing import Any

from tricd_hf.display import PlainConsole, Shown, TextTable, printable


def show(*parts: Shown) -> None:
    """Print tables and sentences."""
    console, lines = PlainConsole(), list[Any]([""])
    for part in parts:
        lines += ["", part.drawn(), *part.notes, ""] if isinstance(part, TextTable) else [part]
    for before, line in pairwise(lines):
        if not before == line == "":
            console.print(line, soft_wrap=isinstance(line, str))


def show_json(value: Any) -> None:
    """Print JSON that is also valid as UTF-8, with its own escapes where the output needs any."""
    text = json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False)
    if printable(text) != text or not PlainConsole().encoding.startswith("utf"):
        text = json.dumps(value, indent=2)
    print(text)


def show_result(as_json: bool, result: Any, *parts: Shown) -> None:
    """Print `result` under --json, and otherwise the tables and sentences."""
    if as_json:
        show_json(result)
    else:
        show(*parts)
