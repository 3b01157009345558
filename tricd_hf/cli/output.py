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


def show_result(as_json: bool, result: Any, *parts: Shown) -> None:
    """Print the tables and sentences, or under --json `result`, with escapes where it needs any."""
    if not as_json:
        return show(*parts)
    text = json.dumps(result, ensure_ascii=False, indent=2, allow_nan=False)
    is_safe = printable(text) == text and PlainConsole().encoding.startswith("utf")
    return print(text if is_safe else json.dumps(result, indent=2))
