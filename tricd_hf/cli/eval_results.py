"""What `tricd eval` writes and prints when its runs have ended."""

from collections.abc import Mapping
from pathlib import Path

from tricd_hf.cli.output import show, show_json
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.evaluation.report.page import REPORT, write_page
from tricd_hf.evaluation.report.several import suite_scores, suite_table
from tricd_hf.evaluation.report.summary import Summary, scores, summarise
from tricd_hf.evaluation.report.terminal import rendered, run_parts
from tricd_hf.progress import note


def show_run(folder: RunFolder, validation: Path | None, as_json: bool) -> None:
    summary = _write_report(folder, validation)
    first = next(iter(folder.rows(folder.methods[0]).values()), None)
    if first and not folder.has_answers(*folder.methods):
        raise TriCDError(
            f"Every question failed, and {folder.path / REPORT} says why. The first:\n"
            f"{first['error']}"
        )
    if as_json:
        show_json(scores(folder))
        if summary["failures"]:
            note(f"Some questions failed, and count as wrong. {folder.path / REPORT} says why.")
    else:
        show(*run_parts(summary), f"Report: {folder.path / REPORT}")


def show_suite(folders: Mapping[str, RunFolder], skipped: Mapping[str, str], as_json: bool) -> None:
    """`folders` maps a benchmark's name to its run, and `skipped` to why it has none."""
    reasons = [f"Skipped {name}: {why}" for name, why in skipped.items()]
    for folder in folders.values():
        _write_report(folder)
    suite = suite_scores(folders)
    if as_json:
        show_json(suite)
        for reason in reasons:
            note(reason)
    else:
        reports = [f"Report: {folder.path / REPORT}" for folder in folders.values()]
        show(*rendered([suite_table(suite)]), *reasons, *reports)


def _write_report(folder: RunFolder, validation: Path | None = None) -> Summary:
    summary = summarise(folder, validation)
    write_page([summary], folder.path / REPORT, overwrite=True)
    return summary
