"""`tricd build probes`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from tricd_hf.cli import flags
from tricd_hf.cli.output import show, show_json
from tricd_hf.data.probes import DEFAULT_SEED, write_probes


def command(
    out: Annotated[Path, Option(help="The folder for the clips and the question files.")],
    seed: flags.Seed = DEFAULT_SEED,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Write the built-in probes as clips and question files of your own."""
    sizes = write_probes(out, seed, overwrite)
    if as_json:
        show_json({"folder": str(out), "questions": sizes})
    else:
        show(*(f"{out / split}.jsonl: {size:,} questions" for split, size in sizes.items()))
