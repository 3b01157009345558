"""Flags that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Questions = Annotated[
    str,
    Argument(help="omnivchall, probes, a benchmark's name, or the path of your own question file."),
]
Split = Annotated[str, Option(help="train, validation, test or all; for named question sets.")]
DataDir = Annotated[
    Path | None, Option(help="A folder that holds the question set, instead of a download.")
]
Limit = Annotated[int | None, Option(min=1, help="Use only this many questions.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output that already exists.")]
Seed = Annotated[int, Option(min=0, help="Fixes every random choice.")]
Protocol = Annotated[
    str | None,
    Option(help="video-toc scores a benchmark as Video-ToC does, not as its authors do."),
]
Vocabulary = Annotated[
    Path | None,
    Option(help="Your own things to judge descriptions on: one a line, with its other names."),
]
Calibration = Annotated[
    Path | None, Option(help='What `tricd calibrate` wrote: its method then may say "Not sure".')
]
References = Annotated[
    Path | None, Option(help="A second file with the right answers, if QUESTIONS has none.")
]
Endpoint = Annotated[
    str | None, Option(help="An OpenAI-compatible server's URL; the key is TRICD_ENDPOINT_KEY.")
]
Concurrency = Annotated[int, Option(min=1, max=256, help="Requests to it at a time.")]
