"""Results on standard output."""

import json
from typing import Any

from rich.console import RenderableType

from tricd_hf.display import PlainConsole, printable


def show(*parts: RenderableType) -> None:
    """Print tables and sentences."""
    console = PlainConsole()
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, str))


def show_json(value: Any) -> None:
    """Print JSON that is also valid as UTF-8, with its own escapes where the output needs any."""
    text = json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False)
    if printable(text) != text or not PlainConsole().encoding.startswith("utf"):
        text = json.dumps(value, indent=2)
    print(text)


def show_result(as_json: bool, result: Any, *parts: RenderableType) -> None:
    """Print `result` under --json, and otherwise the tables and sentences."""
    if as_json:
        show_json(result)
    else:
        show(*parts)
