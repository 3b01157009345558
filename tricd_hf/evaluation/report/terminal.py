"""Reports as tables and sentences for a terminal."""

from collections.abc import Sequence

from tricd_hf.display import Shown, TextTable, percent
from tricd_hf.evaluation.report import several, tables
from tricd_hf.evaluation.report.descriptions import description_tables
from tricd_hf.evaluation.report.summary import Summary
from tricd_hf.scoring.verdicts import Figures


def run_parts(summary: Summary) -> list[Shown]:
    shown = []
    if scores := {name: method["score"] for name, method in summary["methods"].items()}:
        shown += [
            tables.methods_table(summary),
            *tables.group_tables(summary, "rule"),
            *tables.group_tables(summary, "category"),
            *tables.breakdown_tables(scores, ("task", "domain")),
            *tables.benchmark_tables(scores),
            *tables.subset_tables(summary),
            *tables.control_tables(summary),
        ]
    shown += tables.calibration_tables(summary["calibration"])
    shown += description_tables(summary["descriptions"]) + tables.reply_tables(summary)
    title = f"{summary['model']} on {tables.heading(summary)}"
    return [title, *summary["notes"], *shown, *summary["verdict"]]


def models_parts(summaries: Sequence[Summary]) -> list[Shown]:
    scores = several.model_scores(summaries)
    parts: list[Shown] = [several.models_table(summaries)] if scores else []
    parts += tables.breakdown_tables(scores, ("task", "domain"))
    for name, summary in several.named(summaries).items():
        own = tables.calibration_tables(summary["calibration"])
        own += description_tables(summary["descriptions"])
        parts += [f"{name}:", *own] if own else []
    verdicts = [f"{n}: {' '.join(s['verdict'])}" for n, s in several.named(summaries).items()]
    return [*several.cautions(summaries), *parts, "", *verdicts]


def sweep_parts(sweep: Figures) -> list[Shown]:
    header = ["negative \\ positive", *(f"{alpha:g}" for alpha in sweep["alpha_positive"])]
    rows = [
        [f"{alpha:g}", *map(percent, line)]
        for alpha, line in zip(sweep["alpha_negative"], sweep["accuracy"], strict=True)
    ]
    return [
        f"Accuracy of {sweep['method']} on {sweep['total']:,} questions, by alpha.",
        TextTable(header, [rows], tables.sweep_notes(sweep)),
        sweep["warning"],
    ]
