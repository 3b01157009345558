"""Results on standard output."""

import json
from typing import Any

from rich.console import Console, RenderableType


def show(*parts: RenderableType) -> None:
    """Print tables and sentences. Users' text stays text: no markup is read from it."""
    console = Console(markup=False, highlight=False, emoji=False)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, str))


def show_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False))
