"""What `tricd eval` writes and prints when its runs have ended."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tricd_hf.cli.output import show_result
from tricd_hf.decoding.calibration import Calibration
from tricd_hf.display import TextTable
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import REPORT, RunFolder
from tricd_hf.evaluation.report.page import write_page
from tricd_hf.evaluation.report.several import suite_scores, suite_table
from tricd_hf.evaluation.report.summary import Summary, scores, summarise
from tricd_hf.evaluation.report.terminal import run_parts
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
    figures = scores(folder, calibration, vocabulary) if as_json else None
    show_result(as_json, figures, *run_parts(summary), f"Report: {folder.path / REPORT}")
    for caution in _cautions(summary) if as_json else ():
        note(caution)


def show_replies(folder: RunFolder, as_json: bool) -> None:
    """With --no-answers nothing is scored, so this only says where the replies are."""
    reason, result = _require_an_answer([folder]), {}
    for method in folder.methods:
        rows, file = folder.rows(method).values(), str(folder.path / f"{method}.jsonl")
        failed = sum("error" in row for row in rows)
        result[method] = {"replies": len(rows) - failed, "failed": failed, "file": file}
    cells = [[name, *map(str, own.values())] for name, own in result.items()]
    show_result(as_json, result, TextTable(["method", "replies", "failed", "file"], [cells]))
    if reason:
        note(f"The same command tries failed questions again. The first: {reason}")


def show_suite(folders: Mapping[str, RunFolder], skipped: Mapping[str, str], as_json: bool) -> None:
    """`folders` maps a benchmark's name to its run, and `skipped` to why it has none."""
    cautions = [f"Skipped {name}: {why}" for name, why in skipped.items()]
    for name, folder in folders.items():
        cautions += [f"{name}: {caution}" for caution in _cautions(_write_report(folder))]
    _require_an_answer(folders.values())
    suite, reports = suite_scores(folders), [f"Report: {f.path / REPORT}" for f in folders.values()]
    show_result(as_json, suite, suite_table(suite), *cautions, *reports)
    for caution in cautions if as_json else ():
        note(caution)


def _write_report(folder: RunFolder, validation: Path | None = None, **options: Any) -> Summary:
    summary = summarise(folder, validation, **options)
    write_page([summary], folder.path / REPORT, overwrite=True)
    return summary


def _require_an_answer(folders: Collection[RunFolder]) -> str:
    """Stop if every question failed. Returns the reason of the first failure, if there is one."""
    rows = (row for f in folders for method in f.methods for row in f.rows(method).values())
    reason = next((row["error"] for row in rows if "error" in row), "")
    if reason and not any(folder.has_answers(*folder.methods) for folder in folders):
        raise TriCDError(f"Every question failed. The first:\n{reason}")
    return reason


def _cautions(summary: Summary) -> list[str]:
    """What to know of a run whose own tables are not printed."""
    failed = f"Some questions failed, and count as wrong. {Path(summary['run'], REPORT)} says why."
    return [*summary["notes"], *([failed] if summary["failures"] else [])]
