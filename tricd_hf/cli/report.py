"""`tricd report`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf.cli import flags
from tricd_hf.cli.output import show, show_json


def command(
    runs: Annotated[list[Path], Argument(help="Folders that `tricd eval --out` wrote.")],
    validation: Annotated[
        list[Path] | None,
        Option(help="A run on validation questions, to fit the controls on; one for each model."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="The page. By default RUN/report.html, or comparison.html for several runs."),
    ] = None,
    calibration: flags.Calibration = None,
    vocabulary: flags.Vocabulary = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Write a run's report anew, or put several runs into one table. It needs no model."""
    from tricd_hf.decoding.calibration import as_calibration
    from tricd_hf.evaluation.folder import RunFolder
    from tricd_hf.evaluation.report.page import REPORT, write_page
    from tricd_hf.evaluation.report.several import same_questions, summarise_all
    from tricd_hf.evaluation.report.terminal import models_parts, run_parts
    from tricd_hf.text.vocabulary import load_vocabulary

    runs = list({run.resolve(): run for run in runs}.values())
    folders = [RunFolder(run) for run in runs]
    methods = dict.fromkeys(method for folder in folders for method in folder.methods)
    summaries = summarise_all(
        folders,
        validation or [],
        by_group=as_json,
        calibration=as_calibration(calibration, methods),
        vocabulary=load_vocabulary(vocabulary),
    )
    own_page = out is None and len(runs) == 1
    page = runs[0] / REPORT if own_page else out or Path("comparison.html")
    write_page(summaries, page, overwrite or own_page)
    if as_json:
        show_json(
            {"runs": summaries, "same_questions": same_questions(summaries), "page": str(page)}
        )
    else:
        parts = run_parts(summaries[0]) if len(runs) == 1 else models_parts(summaries)
        show(*parts, f"Report: {page}")
