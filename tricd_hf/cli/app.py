"""The `tricd` command."""

import importlib
import sys

import typer

from tricd_hf.errors import TriCDError
from tricd_hf.progress import note

# Each names a module of this package that has a `command`. Those modules import torch only
# inside their functions, so that `--help` and scoring start at once.
COMMANDS = (
    "demo", "ask", "eval", "report", "sweep", "score", "compare", "train", "build", "export",
    "bench",
)  # fmt: skip

app = typer.Typer(
    help="Reduce and measure hallucination in video language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for name in COMMANDS:
    command = importlib.import_module(f"tricd_hf.cli.{name}").command
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name)
    else:
        app.command(name)(command)


def main() -> None:
    try:
        app(prog_name="tricd")
    except (TriCDError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(1)
