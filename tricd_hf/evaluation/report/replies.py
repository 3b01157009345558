"""What `score` and `compare` return, as sentences and the tables of a report."""

from collections.abc import Iterable, Iterator

from tricd_hf.display import INTERVAL, Shown, TextTable, counted, percent, span, tally
from tricd_hf.evaluation.report.descriptions import changes_table, description_tables
from tricd_hf.evaluation.report.tables import benchmark_tables, explained, gain_cells, own_rule_note
from tricd_hf.scoring.verdicts import Figures

_FORMS = {"ynqa": "yes/no", "mcqa": "multiple choice"}
_YES_NO = {
    "yes_accuracy": "yes accuracy",
    "no_accuracy": "no accuracy",
    "yes_share": "says yes",
    "false_yes_rate": "false yes",
}
_MACRO = {"macro_precision": "precision", "macro_recall": "recall", "macro_f1": "F1"}
_COUNTS = ("correct", "total", "unparsed", "missing")


def score_parts(result: Figures) -> Iterator[Shown]:
    if "accuracy" in result:
        yield from _accuracy_parts(result)
    if counts := result.get("descriptions"):
        methods = {"The model": {"score": result, "change": None}}
        yield from description_tables({"total": counts["total"], "methods": methods})
        if counts["unknown"]:
            yield (
                f"Objects that the vocabulary lacks, and that the recall leaves out: "
                f"{counts['unknown']:,}, most often {tally(counts['commonest_unknown'])}."
            )
        if counts["missing"]:
            yield f"Missing or empty: {counts['missing']:,}. These only lower the recall."


def comparison_parts(result: Figures) -> Iterator[Shown]:
    if "accuracy_a" in result:
        yield from _accuracy_changes(result)
    if "descriptions" in result:
        yield changes_table({"B": result}, "A")
    yield result["verdict"]


def _sections(result: Figures, groupings: Iterable[str]) -> list[dict[str, Figures]]:
    """The whole, then each grouping that says more than the whole does."""
    found = (result[f"by_{grouping}"] for grouping in groupings)
    telling = [own for own in found if any(f["total"] != result["total"] for f in own.values())]
    return [{"all": result}, *telling]


def _accuracy_parts(result: Figures) -> Iterator[Shown]:
    yield (
        f"Accuracy {percent(result['accuracy'])} ({INTERVAL} {span(result['interval'], percent)}) "
        f"on {counted(result['total'], 'question')} about {counted(result['videos'], 'video')}.\n"
        f"A rule that never sees the video scores {percent(result['blind']['accuracy'])}: "
        f"it answers {result['blind']['rule']}."
    )
    sections = [
        [(name, percent(f["accuracy"]), *(f"{f[k]:,}" for k in _COUNTS)) for name, f in own.items()]
        for own in _sections(result, ("task", "domain", "type", "adversarial"))
    ]
    tasks = result["by_task"] if len(result["by_task"]) > 1 else {}
    notes = explained(tasks) + own_rule_note([result])
    yield TextTable(("questions", "accuracy", *_COUNTS), sections, notes)
    for title, columns in (("yes/no", _YES_NO), ("multiple choice (macro)", _MACRO)):
        named = [(n, f) for n, f in (("all", result), *tasks.items()) if columns.keys() <= f.keys()]
        if rows := [(name, *(percent(f[key]) for key in columns)) for name, f in named]:
            yield TextTable((title, *columns.values()), [rows if len(rows) > 2 else rows[:1]])
    yield from benchmark_tables({"replies": result})
    if drops := result["compositional_drop"]:
        sizes = ", ".join(f"{_FORMS[form]} {100 * drop:.1f} points" for form, drop in drops.items())
        yield f"Drop from single to compositional questions: {sizes}."
    if result["unparsed"] or result["missing"]:
        yield (
            f"Counted as wrong: {result['unparsed']:,} unparsed (no answer could be read) "
            f"and {result['missing']:,} missing (no reply)."
        )


def _accuracy_changes(result: Figures) -> Iterator[Shown]:
    def row(name: str, change: Figures) -> list[str]:
        counts = (f"{change[key]:,}" for key in ("fixed", "broken", "total"))
        levels = (percent(change[f"accuracy_{side}"]) for side in "ab")
        return [name, *levels, *gain_cells(change), *counts]

    header, groups = ("A", "B", "points", INTERVAL), _sections(result, ("task", "adversarial"))
    sections = [list(map(row, own, own.values())) for own in groups]
    note = "▲ ▼ mark a rise or a fall that is established."
    yield TextTable(("accuracy", *header, "fixed", "broken", "of"), sections, [note])
    if rows := [
        (name, f"{f['a']:,}", f"{f['b']:,}", *gain_cells(f), f"{f['total']:,}")
        for own in _sections(result, ["task"])
        for name, figures in own.items()
        if (f := figures.get("false_yes"))
    ]:
        yield TextTable(('false "yes"', *header, "of"), [rows if len(rows) > 2 else rows[:1]])
    if result["unparsed_a"] or result["unparsed_b"]:
        yield (
            f"Unparsed, and so wrong: {result['unparsed_a']:,} replies of A "
            f"and {result['unparsed_b']:,} of B."
        )
