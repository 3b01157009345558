"""Scores and comparisons as tables and sentences, for `cli.output.show(*parts)`."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from rich.console import RenderableType

from tricd_hf.display import counted, percent, points, table, tally
from tricd_hf.scoring.metrics import GROUPINGS

Result = Mapping[str, Any]

_FORMS = {"ynqa": "yes/no", "mcqa": "multiple choice"}
_YES_NO = {
    "yes_accuracy": "yes accuracy",
    "no_accuracy": "no accuracy",
    "yes_share": "says yes",
    "false_yes_rate": "false yes",
}
_MACRO = {"macro_precision": "precision", "macro_recall": "recall", "macro_f1": "F1"}
_COUNTS = ("correct", "total", "unparsed", "missing")
_DESCRIPTIONS = {
    "invented_share": "invented things",
    "texts_with_invented": "texts with any",
    "recall": "recall",
    "words": "words a text",
}


def _sections(result: Result, groupings: Iterable[str]) -> list[list[tuple[str, Result]]]:
    """The whole, then each grouping that says more than the whole does."""
    return [[("all", result)]] + [
        list(groups.items())
        for groups in (result[grouping] for grouping in groupings)
        if any(figures["total"] != result["total"] for figures in groups.values())
    ]


def score_tables(result: Result) -> list[RenderableType]:
    """Show what `score` returned."""
    parts = _accuracy_tables(result) if "accuracy" in result else []
    return parts + (_description_tables(result) if "descriptions" in result else [])


def _description_tables(result: Result) -> list[RenderableType]:
    counts = result["descriptions"]
    rows = [
        (title, _level(key, result[key]), _span(partial(_level, key), counts["intervals"][key]))
        for key, title in _DESCRIPTIONS.items()
    ]
    parts: list[RenderableType] = [
        f"Invented: {counts['invented']:,} of {counted(counts['named'], 'thing')} named in "
        f"{counted(counts['total'], 'description')} of {counted(counts['videos'], 'video')}.",
        table(("descriptions", "value", "95% interval"), [rows]),
    ]
    if counts["invented"]:
        parts.append(f"Most often invented: {tally(counts['commonest_invented'])}.")
    if counts["unknown"]:
        parts.append(
            f"Objects that the vocabulary lacks, and that the recall leaves out: "
            f"{counts['unknown']:,}, most often {tally(counts['commonest_unknown'])}."
        )
    if not counts["named"] or not counts["listed"]:
        parts.append(
            f"The {'lists of objects' if counts['named'] else 'texts'} name nothing that is in "
            "the vocabulary. The built-in one is English; give your own with --vocabulary."
        )
    if counts["missing"]:
        parts.append(f"Missing or empty: {counts['missing']:,}. These only lower the recall.")
    return parts


def _level(key: str, value: float) -> str:
    return f"{value:.1f}" if key == "words" else percent(value)


def _step(key: str, difference: float) -> str:
    return f"{difference:+.1f}" if key == "words" else points(difference)


def _span(write: Callable[[float], str], interval: Sequence[float] | None) -> str:
    return " to ".join(map(write, interval)) if interval else "-"


def _accuracy_tables(result: Result) -> list[RenderableType]:
    low, high = result["interval"]
    rows = [
        [(name, percent(f["accuracy"]), *(f"{f[key]:,}" for key in _COUNTS)) for name, f in section]
        for section in _sections(result, (name for name in GROUPINGS if name != "by_domain_task"))
    ]
    parts: list[RenderableType] = [
        f"Accuracy {percent(result['accuracy'])} (95% interval {percent(low)} to {percent(high)}) "
        f"on {counted(result['total'], 'question')} about {counted(result['videos'], 'video')}.",
        f"A rule that never sees the video scores {percent(result['blind']['accuracy'])}: "
        f"it answers {result['blind']['rule']}.",
        table(("questions", "accuracy", *_COUNTS), rows),
    ]
    if not math.isclose(result["accuracy"], result["correct"] / result["total"]):
        parts.append("The accuracy follows the benchmark's own rule, and is not correct / total.")
    for title, columns in (("yes/no", _YES_NO), ("multiple choice (macro)", _MACRO)):
        first = next(iter(columns))
        tasks = [(name, f) for name, f in result["by_task"].items() if first in f]
        named = [("all", result), *(tasks if len(tasks) > 1 else [])]
        if first in result:
            cells = [(name, *(percent(f[key]) for key in columns)) for name, f in named]
            parts.append(table((title, *columns.values()), [cells]))
    parts += _benchmark_tables({key: result[key] for key in result.get("benchmark_keys", ())})
    if drops := result["compositional_drop"]:
        sizes = ", ".join(f"{_FORMS[form]} {100 * drop:.1f} points" for form, drop in drops.items())
        parts.append(f"Drop from single to compositional questions: {sizes}.")
    if result["unparsed"] or result["missing"]:
        parts.append(
            f"Counted as wrong: {result['unparsed']:,} unparsed (no answer could be read) "
            f"and {result['missing']:,} missing (no reply)."
        )
    return parts


def _benchmark_tables(figures: Result) -> list[RenderableType]:
    """A table for each grouping of a benchmark's own, and one for its single figures."""

    def cell(value: float | None) -> str:
        return f"{value:,}" if isinstance(value, int) else percent(value)

    def words(key: str) -> str:
        return key.removeprefix("by_").replace("_", " ")

    tables: list[RenderableType] = []
    for key, groups in figures.items():
        if isinstance(groups, Mapping) and groups:
            columns = list(next(iter(groups.values())))
            rows = [(name, *(cell(f[column]) for column in columns)) for name, f in groups.items()]
            tables.append(table([words(key), *map(words, columns)], [rows]))
    if single := [(words(k), cell(v)) for k, v in figures.items() if not isinstance(v, Mapping)]:
        tables.append(table(("benchmark figure", "value"), [single]))
    return tables


def comparison_tables(result: Result, names: tuple[str, str] = ("A", "B")) -> list[RenderableType]:
    """Show what `compare` returned."""
    parts = _accuracy_changes(result, names) if "accuracy_a" in result else []
    if "descriptions" in result:
        parts.append(_description_changes(result, "descriptions", names))
        cut = (f"{names[0]}, cut", names[1])
        parts.append(_description_changes(result["control"], "at the same length", cut))
    return [*parts, result["verdict"]]


def _description_changes(changes: Result, title: str, names: tuple[str, str]) -> RenderableType:
    rows = [
        (
            name,
            *(_level(key, changes[key][side]) for side in "ab"),
            _step(key, changes[key]["difference"]),
            _span(partial(_step, key), changes[key]["interval"]),
        )
        for key, name in _DESCRIPTIONS.items()
    ]
    return table((title, *names, "change", "95% interval"), [rows])


def _accuracy_changes(result: Result, names: tuple[str, str]) -> list[RenderableType]:
    def change(figures: Result) -> tuple[str, str]:
        return points(figures["difference"]), _span(points, figures["interval"])

    sections = _sections(result, ("by_task", "by_adversarial"))
    accuracy = [
        [
            (
                name,
                percent(f["accuracy_a"]),
                percent(f["accuracy_b"]),
                *change(f),
                *(f"{f[key]:,}" for key in ("fixed", "broken", "total")),
            )
            for name, f in section
        ]
        for section in sections
    ]
    header = (*names, "points", "95% interval")
    parts: list[RenderableType] = [table(("accuracy", *header, "fixed", "broken", "of"), accuracy)]
    false_yes = [
        (name, f"{f['a']:,}", f"{f['b']:,}", *change(f), f"{f['total']:,}")
        for section in _sections(result, ["by_task"])
        for name, figures in section
        if (f := figures.get("false_yes"))
    ]
    if false_yes:
        rows = false_yes if len(false_yes) > 2 else false_yes[:1]
        parts.append(table(('false "yes"', *header, "of"), [rows]))
    if result["unparsed_a"] or result["unparsed_b"]:
        parts.append(
            f"Unparsed, and so wrong: {result['unparsed_a']:,} replies of {names[0]} "
            f"and {result['unparsed_b']:,} of {names[1]}."
        )
    return parts
