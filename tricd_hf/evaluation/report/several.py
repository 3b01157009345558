"""Several runs in one table: other models on the same questions, or one model on a suite."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from tricd_hf.data.benchmarks.protocol import PAPER_SIX, SUITE
from tricd_hf.display import TextTable, percent
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.evaluation.report.summary import Summary, scores, summarise
from tricd_hf.evaluation.report.tables import ACCURACY, GAIN, GAIN_NOTE, gain_row
from tricd_hf.evaluation.validation import check_validation
from tricd_hf.scoring.benchmarks import suite_averages

_SHOWN_ALIKE = ("frames", "fps", "max_pixels", "sampling", "prompt", "generate", "protocol")
_AVERAGES = ("average_of_six", "average_of_seven")


def summarise_all(
    folders: Sequence[RunFolder],
    validations: Sequence[Path],
    by_group: bool = False,
    **options: Any,
) -> list[Summary]:
    """Each run takes the validation run of its own model. One that suits no run is refused.

    `options` are the keyword arguments of `summarise`.
    """
    models = [folder.record["settings"]["model"] for folder in folders]
    by_model = {RunFolder(path).record["settings"]["model"]: path for path in validations}
    if len(by_model) < len(set(validations)):
        raise TriCDError(
            "Two validation runs have the same model. Give one --validation for each model."
        )
    for model, path in by_model.items():
        if model not in models:
            check_validation(path, folders[0].record["settings"])
    return [
        summarise(f, by_model.get(model), by_group, **options)
        for f, model in zip(folders, models, strict=True)
    ]


def same_questions(summaries: Sequence[Summary]) -> bool:
    return len({(s["settings"]["questions"], s["total"]) for s in summaries}) == 1


def named(summaries: Sequence[Summary]) -> dict[str, Summary]:
    """Runs go by their model's name, or by their folder where two would have the same."""
    names = [PurePath(summary["model"]).name for summary in summaries]
    names = [n if names.count(n) == 1 else s["run"] for n, s in zip(names, summaries, strict=True)]
    names = [n if names.count(n) == 1 else f"{n} ({place})" for place, n in enumerate(names, 1)]
    return dict(zip(names, summaries, strict=True))


def model_rows(summaries: Sequence[Summary]) -> list[dict[str, Any]]:
    """For each run, its methods under the names that the paper's tables would give them."""
    return [
        {(name if m == "plain" else f"{name} + {m}"): method for m, method in s["methods"].items()}
        for name, s in named(summaries).items()
    ]


def models_table(summaries: Sequence[Summary]) -> TextTable:
    sections = [
        [gain_row(name, method["score"], method["gain"]) for name, method in methods.items()]
        for methods in model_rows(summaries)
    ]
    return TextTable(["model", *ACCURACY, *GAIN], sections, [GAIN_NOTE])


def model_scores(summaries: Sequence[Summary]) -> dict[str, Any]:
    return {name: m["score"] for methods in model_rows(summaries) for name, m in methods.items()}


def cautions(summaries: Sequence[Summary]) -> list[str]:
    """Why the rows may not be comparable."""
    runs, notes = named(summaries), []
    if not same_questions(summaries):
        sets = "; ".join(
            f"{name}: {s['total']:,} of {s['source'].get('questions', 'its own')}"
            for name, s in runs.items()
        )
        notes.append(f"These runs are not on the same questions, so do not rank them ({sets}).")
    if other := [k for k in _SHOWN_ALIKE if len({s["settings"].get(k) for s in summaries}) > 1]:
        notes.append(f"The runs differ in {', '.join(other)}.")
    for name, summary in runs.items():
        notes += [f"{name}: {note}" for note in summary["notes"]]
        if failed := {name for failure in summary["failures"] for name in failure["ids"]}:
            notes.append(f"{name}: questions that failed and count as wrong: {len(failed):,}.")
    return notes


def suite_scores(folders: Mapping[str, RunFolder]) -> dict[str, dict[str, Any]]:
    """Method -> its score on each benchmark, and the two averages."""
    by_method: dict[str, dict[str, Any]] = {}
    for benchmark, folder in folders.items():
        for method, score in scores(folder).items():
            by_method.setdefault(method, {})[benchmark] = score
    return {
        method: {
            "benchmarks": found,
            **suite_averages({n: s["accuracy"] for n, s in found.items()}),
        }
        for method, found in by_method.items()
    }


def suite_table(suite: Mapping[str, Mapping[str, Any]]) -> TextTable:
    results = list(suite.values())
    benchmarks = [
        [name, *(percent(r["benchmarks"].get(name, {}).get("accuracy")) for r in results)]
        for name in SUITE
    ]
    averages = [
        [
            key.replace("_", " "),
            *(percent(r[key]["accuracy"]) + ("*" if r[key]["missing"] else "") for r in results),
        ]
        for key in _AVERAGES
    ]
    notes = [f"The six are all but {', '.join(n for n in SUITE if n not in PAPER_SIX)}."]
    if missing := [n for n in SUITE if any(n not in r["benchmarks"] for r in results)]:
        notes.append(f"* Not comparable with a published average. Missing: {', '.join(missing)}.")
    for method, result in suite.items():
        for name, score in result["benchmarks"].items():
            if score["failed"] or score["missing"]:
                notes.append(
                    f"{method} on {name}: {score['failed']:,} failed and {score['missing']:,} "
                    f"missing of {score['total']:,}, all counted as wrong."
                )
    return TextTable(["benchmark", *suite], [benchmarks, averages], notes)
