"""`tricd build`"""

import typer

from tricd_hf.cli import (
    build_audit,
    build_generate,
    build_inject,
    build_probes,
    build_review,
    build_split,
)

command = typer.Typer(help="Make a benchmark from your own videos.", no_args_is_help=True)
command.command("generate")(build_generate.command)
command.command("inject")(build_inject.command)
command.command("review")(build_review.review)
command.command("agreement")(build_review.agreement)
command.command("split")(build_split.command)
command.command("audit")(build_audit.command)
command.command("probes")(build_probes.command)
