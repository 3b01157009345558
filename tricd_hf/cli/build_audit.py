"""`tricd build audit`"""

from typing import Annotated

from typer import Argument

from tricd_hf.cli import flags
from tricd_hf.cli.output import show, show_json


def command(
    questions: Annotated[
        list[str],
        Argument(help="A named set, question files that count as splits, or a folder of splits."),
    ],
    split: flags.Split = "all",
    data_dir: flags.DataDir = None,
    as_json: flags.Json = False,
) -> None:
    """Show a question set's make-up, its shortcuts, its duplicates and its shared videos."""
    from tricd_hf.authoring.audit import audit, load_parts
    from tricd_hf.authoring.audit_tables import audit_tables

    result = audit(load_parts(questions, split, data_dir))
    if as_json:
        show_json(result)
    else:
        show(*audit_tables(result))
