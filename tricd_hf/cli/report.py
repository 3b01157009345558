"""`tricd report` and `tricd sweep`, which show stored results without the model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf.cli import flags
from tricd_hf.cli.output import show_result
from tricd_hf.decoding.checked_text import CheckedText
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.description_folder import ROWS, DescriptionFolder
from tricd_hf.evaluation.folder import REPORT, RunFolder
from tricd_hf.evaluation.jobs import Row
from tricd_hf.progress import note

MOST_SHOWN = 10
_RUNS = "Folders that `tricd eval` wrote, or one that `describe` or `check` wrote."
_VALIDATION = "The controls are fitted on this run of validation questions; give one a model."
_OUT = "The page goes here. Default: report.html in the folder, or comparison.html for several."


def report(
    runs: Annotated[list[Path], Argument(help=_RUNS)],
    validation: Annotated[list[Path] | None, Option(help=_VALIDATION)] = None,
    out: Annotated[Path | None, Option(help=_OUT)] = None,
    calibration: flags.Calibration = None,
    vocabulary: flags.Vocabulary = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Write a folder's report anew, or put several runs into one table. It needs no model."""
    from tricd_hf.decoding.calibration import as_calibration
    from tricd_hf.evaluation.report.page import write_descriptions_page, write_page
    from tricd_hf.evaluation.report.several import same_questions, summarise_all
    from tricd_hf.evaluation.report.terminal import models_parts, run_parts
    from tricd_hf.text.vocabulary import load_vocabulary

    runs = list({run.resolve(): run for run in runs}.values())
    own_page = out is None and len(runs) == 1
    page = runs[0] / REPORT if own_page else out or Path("comparison.html")
    for described in (folder for folder in map(DescriptionFolder, runs) if folder.is_started):
        if len(runs) > 1 or validation or calibration or vocabulary:
            raise TriCDError(f"{described.path} holds checked texts. Give it alone.")
        write_descriptions_page(described, rows := described.rows(), page, overwrite or own_page)
        return show_descriptions(described, rows, page, as_json)
    folders = [RunFolder(run) for run in runs]
    methods = dict.fromkeys(method for folder in folders for method in folder.methods)
    summaries = summarise_all(
        folders,
        validation or [],
        by_group=as_json,
        calibration=as_calibration(calibration, methods),
        vocabulary=load_vocabulary(vocabulary),
    )
    write_page(summaries, page, overwrite or own_page)
    result = {"runs": summaries, "same_questions": same_questions(summaries), "page": str(page)}
    parts = run_parts(summaries[0]) if len(runs) == 1 else models_parts(summaries)
    return show_result(as_json, result, *parts, f"Report: {page}")


def sweep(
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
    from tricd_hf.evaluation.report.terminal import sweep_parts
    from tricd_hf.evaluation.stored import StoredRun
    from tricd_hf.evaluation.sweep import sweep

    result = sweep(StoredRun(RunFolder(run)), method)
    show_result(as_json, result, *sweep_parts(result))


def show_descriptions(
    folder: DescriptionFolder, rows: list[Row], page: Path, as_json: bool
) -> None:
    """The failures, the texts if they are few, and where the files are."""
    file, parts = folder.path / f"{ROWS}.jsonl", []
    for row in [row for row in rows if "error" in row][:MOST_SHOWN]:
        note(f"Row {row['id']} failed: {row['error']}")
    texts = [row for row in rows if "error" not in row]
    for row in texts if len(texts) <= MOST_SHOWN else ():
        parts += [row["id"], CheckedText.from_dict(row).marked(), row["summary"], *row["notes"], ""]
    counts = folder.counts(rows) | {"descriptions": str(file), "report": str(page)}
    show_result(as_json, counts, *parts, f"{folder.tally(rows)} See {page} and {file}.")
