"""Flags that the steps of `tricd build` share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf.errors import TriCDError


def json_lines_path(path: Path) -> Path:
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".json") or path.is_dir():
        raise TriCDError(f"Questions are written as JSON Lines. Give --out a .jsonl, not {path}.")
    return path


def share_of_one(share: float | None) -> float | None:
    if share is not None and not 0 <= share <= 1:
        raise TriCDError(f"A share lies between 0 and 1, not at {share:g}. Write 15% as 0.15.")
    return share


QuestionFile = Annotated[Path, Argument(help="Your question file.")]
QuestionsOut = Annotated[Path, Option(help="The .jsonl file to write.", callback=json_lines_path)]
