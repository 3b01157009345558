"""`tricd sweep`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf.cli import flags
from tricd_hf.cli.output import show_result


def command(
    run: Annotated[Path, Argument(help="This is the folder that `tricd eval --out` wrote.")],
    method: Annotated[
        str | None,
        Option(
            help="Sweep this method of the run.",
            show_default="tricd, or else the first with alphas",
        ),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Show a run's accuracy over both alphas, from its stored logits and without the model."""
    from tricd_hf.evaluation.folder import RunFolder
    from tricd_hf.evaluation.report.terminal import sweep_parts
    from tricd_hf.evaluation.stored import StoredRun
    from tricd_hf.evaluation.sweep import sweep

    result = sweep(StoredRun(RunFolder(run)), method)
    show_result(as_json, result, *sweep_parts(result))
