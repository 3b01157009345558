"""Flags that mean the same in every command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from tricd_hf.cli.groups import flag

Split = Annotated[
    str, Option(help="Take this part of a named set: train, validation, test or all.")
]
DataDir = Annotated[
    Path | None, Option(help="Read the named set from this folder.", show_default="download it")
]
Limit = Annotated[
    int | None, Option(min=1, help="Use only this many questions.", show_default="all")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output that already exists.")]
Seed = Annotated[int, Option(min=0, help="Fix every random choice with this number.")]
Vocabulary = Annotated[
    Path | None,
    Option(
        help="Judge descriptions on the things in this file: one a line, with its other names.",
        show_default="the built-in English list",
    ),
]
Calibration = Annotated[
    Path | None,
    Option(help='Apply this file from `tricd calibrate`; its method may then say "Not sure".'),
]


@dataclass(frozen=True)
class QuestionFlags:
    """Which questions count, and by which rules."""

    split: Split = "test"
    data_dir: DataDir = None
    limit: Limit = None
    references: Path | None = flag("Read the right answers from this second file.")
    protocol: str | None = flag("Give video-toc to follow that paper's protocol.")
    vocabulary: Vocabulary = None

    def selection(self) -> dict[str, Any]:
        """The arguments of `load_questions`."""
        return {name: getattr(self, name) for name in ("split", "data_dir", "limit", "references")}
