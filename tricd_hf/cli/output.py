"""Results on standard output."""

import json
from itertools import pairwise
from typing import Any

from tricd_hf.display import PlainConsole, Shown, TextTable, printable


def show_result(as_json: bool, result: Any, *parts: Shown) -> None:
    """Print the tables and sentences, or under --json `result`, with escapes where it needs any."""
    console, lines = PlainConsole(), list[Any]([""])
    if as_json:
        text = json.dumps(result, ensure_ascii=False, indent=2, allow_nan=False)
        is_safe = printable(text) == text and console.encoding.startswith("utf")
        print(text if is_safe else json.dumps(result, indent=2))
        return
    for part in parts:
        lines += ["", part.drawn(), *part.notes, ""] if isinstance(part, TextTable) else [part]
    for before, line in pairwise(lines):
        if not before == line == "":
            console.print(line, soft_wrap=isinstance(line, str))
