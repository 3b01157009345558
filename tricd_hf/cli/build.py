"""`tricd build`"""

import typer

from tricd_hf.cli import build_probes

command = typer.Typer(help="Make a benchmark from your own videos.", no_args_is_help=True)
command.callback()(lambda: None)
command.command("probes")(build_probes.command)
