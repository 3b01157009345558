"""The `tricd` command."""

import errno
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from tricd_hf import __version__
from tricd_hf.cli import build
from tricd_hf.cli.ask import ask
from tricd_hf.cli.bench import bench
from tricd_hf.cli.calibrate import calibrate
from tricd_hf.cli.demo import demo
from tricd_hf.cli.describe import check, describe
from tricd_hf.cli.eval import eval
from tricd_hf.cli.export import export
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.report import report, sweep
from tricd_hf.cli.score import compare, score
from tricd_hf.cli.serve import serve
from tricd_hf.cli.train import train
from tricd_hf.errors import OUT_OF_MEMORY, TriCDError, is_out_of_memory
from tricd_hf.progress import note

# These import torch only when they run, so that `--help` and scoring start at once.
COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Use": (demo, ask, check, describe, serve),
    "Measure": (eval, report, score, compare, calibrate, bench),
    "Research": (sweep, train, export),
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


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
) -> None:
    if version:
        print(f"tricd {__version__}")
        raise typer.Exit


for panel, commands in COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(with_groups(command))
app.add_typer(build.command, name="build", rich_help_panel="Research")


def main() -> None:
    tricd = typer.main.get_command(app)
    _hide_switch_types(tricd)
    try:
        sys.exit(tricd(prog_name="tricd", standalone_mode=False))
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


def _hide_switch_types(command: Any) -> None:
    """typer's help writes `<bool>` beside a switch, as if it took a value."""
    for parameter in command.get_params(typer.Context(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_switch_types(subcommand)


def _explained(error: OSError) -> str:
    if error.errno not in _FILE_FAULTS:
        return str(error)
    path = error.filename2 or error.filename  # the first of two is a scratch file
    return f"{path}: {_FILE_FAULTS[error.errno]}" if path else _FILE_FAULTS[error.errno]
