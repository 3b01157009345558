"""Flags that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from typer import Option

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
References = Annotated[
    Path | None,
    Option(help="Read the right answers from this file.", show_default="the question file"),
]
Endpoint = Annotated[
    str | None,
    Option(help="Use the OpenAI-compatible server at this URL. Its key is TRICD_ENDPOINT_KEY."),
]
Concurrency = Annotated[
    int, Option(min=1, max=256, help="Send the endpoint this many requests at a time.")
]
