"""`tricd calibrate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf.cli import flags
from tricd_hf.cli.output import show_result
from tricd_hf.display import TextTable, counted, percent
from tricd_hf.files import refuse_existing
from tricd_hf.progress import note


def calibrate(
    runs: Annotated[list[Path], Argument(help="Folders that `tricd eval --out` wrote.")],
    out: Annotated[Path, Option(help="The calibration goes to this JSON file.")],
    method: Annotated[
        str | None, Option(help="Calibrate this method. Default: tricd, or else the first.")
    ] = None,
    max_error: Annotated[
        float, Option(help="Of the answers given, at most this share may be wrong.")
    ] = 0.1,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Find the probability below which a method should say "Not sure". It needs no model."""
    from tricd_hf.evaluation.calibrating import CONFIDENCE, calibrate
    from tricd_hf.evaluation.folder import RunFolder
    from tricd_hf.evaluation.stored import StoredRun

    refuse_existing(out, overwrite)
    stored = [StoredRun(RunFolder(run)) for run in runs]
    for run in filter(StoredRun.progress_notes, stored):
        note(f"{run.folder.path} is unfinished: only the answers that it has are used.")
    method = method or stored[0].main or stored[0].folder.methods[0]
    calibration = calibrate(stored, method, max_error)
    calibration.save(out)
    figures = calibration.fitted_on
    rows = [
        [rule, f"{c.scale:.2f}", ", ".join(f"{a} {x:+.2f}" for a, x in c.offsets.items())]
        for rule, c in calibration.corrections.items()
    ]
    below = f"below a probability of {percent(calibration.threshold)}"
    show_result(
        as_json,
        calibration.model_dump(exclude={"fitted_on"}) | figures | {"file": str(out)},
        f'{method} says "Not sure" {below if calibration.threshold else "to no question"}.',
        f"It then answers {percent(figures['coverage'])} of {counted(figures['total'], 'question')}"
        f" about {counted(figures['videos'], 'video')}, and {percent(figures['error'])} of those "
        f"wrongly ({CONFIDENCE:.0%} upper bound {percent(figures['error_bound'])}). If it answers "
        f"all, {percent(figures['error_without_abstaining'])} are wrong.",
        TextTable(["rule", "scale", "offsets"], [rows]),
        f"Use it on questions like these: --method {method} --calibration {out}",
    )
