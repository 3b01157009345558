"""What `tricd eval` writes and prints when its runs have ended."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tricd_hf.cli.output import show, show_json
from tricd_hf.decoding.calibration import Calibration
from tricd_hf.display import table
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import REPORT, RunFolder
from tricd_hf.evaluation.report.page import write_page
from tricd_hf.evaluation.report.several import suite_scores, suite_table
from tricd_hf.evaluation.report.summary import Summary, scores, summarise
from tricd_hf.evaluation.report.terminal import rendered, run_parts
from tricd_hf.progress import note
from tricd_hf.text.vocabulary import VocabularySource


def show_run(
    folder: RunFolder,
    validation: Path | None,
    as_json: bool,
    calibration: Calibration | None = None,
    vocabulary: VocabularySource = None,
) -> None:
    summary = _write_report(folder, validation, calibration=calibration, vocabulary=vocabulary)
    _require_an_answer([folder])
    if as_json:
        show_json(scores(folder, calibration, vocabulary))
        for caution in _cautions(summary):
            note(caution)
    else:
        show(*run_parts(summary), f"Report: {folder.path / REPORT}")


def show_replies(folder: RunFolder, as_json: bool) -> None:
    """With --no-answers nothing is scored, so this only says where the replies are."""
    result: dict[str, dict[str, Any]] = {}
    reasons: dict[str, None] = {}
    for method in folder.methods:
        rows = folder.rows(method).values()
        errors = [row["error"] for row in rows if "error" in row]
        reasons |= dict.fromkeys(errors)
        file = str(folder.path / f"{method}.jsonl")
        result[method] = {"replies": len(rows) - len(errors), "failed": len(errors), "file": file}
    if not folder.has_answers(*folder.methods):
        raise TriCDError(f"Every question failed. The first:\n{next(iter(reasons), '')}")
    if as_json:
        show_json(result)
    else:
        cells = [[name, *map(str, own.values())] for name, own in result.items()]
        show(table(["method", "replies", "failed", "file"], [cells]))
    if reasons:
        note(f"The same command tries failed questions again. The first: {next(iter(reasons))}")


def show_suite(folders: Mapping[str, RunFolder], skipped: Mapping[str, str], as_json: bool) -> None:
    """`folders` maps a benchmark's name to its run, and `skipped` to why it has none."""
    cautions = [f"Skipped {name}: {why}" for name, why in skipped.items()]
    for name, folder in folders.items():
        cautions += [f"{name}: {caution}" for caution in _cautions(_write_report(folder))]
    _require_an_answer(folders.values())
    suite = suite_scores(folders)
    if as_json:
        show_json(suite)
        for caution in cautions:
            note(caution)
    else:
        reports = [f"Report: {folder.path / REPORT}" for folder in folders.values()]
        show(*rendered([suite_table(suite)]), *cautions, *reports)


def _write_report(folder: RunFolder, validation: Path | None = None, **options: Any) -> Summary:
    summary = summarise(folder, validation, **options)
    write_page([summary], folder.path / REPORT, overwrite=True)
    return summary


def _require_an_answer(folders: Collection[RunFolder]) -> None:
    if any(folder.has_answers(*folder.methods) for folder in folders):
        return
    for folder in folders:
        if first := next(iter(folder.rows(folder.methods[0]).values()), None):
            raise TriCDError(
                f"Every question failed, and {folder.path / REPORT} says why. The first:\n"
                f"{first['error']}"
            )


def _cautions(summary: Summary) -> list[str]:
    """What to know of a run whose own tables are not printed."""
    failed = f"Some questions failed, and count as wrong. {Path(summary['run'], REPORT)} says why."
    return [*summary["notes"], *([failed] if summary["failures"] else [])]
