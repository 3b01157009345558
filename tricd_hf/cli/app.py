"""The `tricd` command."""

import errno
import importlib
import sys
from typing import Annotated

import typer

from tricd_hf import __version__
from tricd_hf.errors import OUT_OF_MEMORY, TriCDError, is_out_of_memory
from tricd_hf.progress import note

# Each names a module of this package that has a `command`. Those modules import torch only
# inside their functions, so that `--help` and scoring start at once.
COMMANDS = {
    "Use": ("demo", "ask", "check", "describe", "serve"),
    "Measure": ("eval", "report", "score", "compare", "calibrate", "bench"),
    "Research": ("sweep", "train", "build", "export"),
}

_IN_THE_WAY = "a file stands where a folder is needed. Choose another path."
_FILE_FAULTS = {
    errno.EEXIST: _IN_THE_WAY,
    errno.ENOTDIR: _IN_THE_WAY,
    errno.EISDIR: "a folder stands where a file is needed. Choose another path.",
    errno.EACCES: "Permission denied. Change its permissions, or choose another path.",
    errno.EROFS: "Read-only file system. Choose another path.",
    errno.ENOSPC: "No space left on device. Free some, and repeat the command.",
}

app = typer.Typer(
    help="Reduce and measure hallucination in video language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tricd {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


for group, names in COMMANDS.items():
    for name in names:
        command = importlib.import_module(f"tricd_hf.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=group)
        else:
            app.command(name, rich_help_panel=group)(command)


def main() -> None:
    try:
        sys.exit(app(prog_name="tricd", standalone_mode=False))
    except typer.TyperException as error:
        if problem := error.format_message():  # empty where the help was shown instead
            path = getattr(getattr(error, "ctx", None), "command_path", "tricd")
            note(f"Error: {problem}\nSee `{path} --help`.")
        sys.exit(error.exit_code)
    except typer.Abort as error:  # typer's name for an EOFError
        problem = f"Some input ends too early ({error.__cause__}). Copy or download it again."
    except TriCDError as error:
        problem = str(error)
    except OSError as error:
        problem = _explained(error)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        problem = OUT_OF_MEMORY
    note(f"Error: {problem}")
    sys.exit(1)


def _explained(error: OSError) -> str:
    if error.errno not in _FILE_FAULTS:
        return str(error)
    path = error.filename2 or error.filename  # the first of two is a scratch file
    return f"{path}: {_FILE_FAULTS[error.errno]}" if path else _FILE_FAULTS[error.errno]
