"""A summary as tables of text, which the terminal and the page both show."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from tricd_hf.display import INTERVAL, TextTable, counted, percent, points, span
from tricd_hf.evaluation.report.cases import shortened
from tricd_hf.scoring.bootstrap import MIN_CHANGED_VIDEOS
from tricd_hf.scoring.verdicts import Figures, direction

MOST_COLUMNS, MOST_GROUPS = 7, 60
MOST_REASONS, MOST_IDS = 10, 5
ACCURACY, GAIN = ("accuracy", INTERVAL), ("gain", INTERVAL)
_MARKS = {"better": "▲", "worse": "▼", "": ""}
_OWN_RULE = "The accuracy follows the benchmark's own rule, and is not correct / total."
GAIN_NOTE = (
    "Gains are in points over plain. ▲ ▼ mark those that are established: the interval leaves out "
    f"0, and at least {MIN_CHANGED_VIDEOS} videos differ."
)


TERMS = {
    "s_ynqa": "yes/no questions on one kind of fact",
    "c_ynqa": "yes/no questions that combine several kinds",
    "s_mcqa": "multiple-choice questions on one kind of fact",
    "c_mcqa": "multiple-choice questions that combine several kinds",
    "crossed": "also asks the opposite question, and on the mirrored or reversed video",
    "rivals": "compares the stated word or number with others in its place",
    "options": 'also asks with the options rotated, and each alone beside a "None of the above"',
    "presence": "weighs whether a thing is there against things that are not",
    "blank": "contrasts each token with a black video",
    "premise": "first checks what the question takes for granted",
    "words": "also asks the question without each of its words, to find a false one",
}


def explained(names: Iterable[str]) -> list[str]:
    return [f"{name}: {TERMS[name]}." for name in names if name in TERMS]


def share_cells(share: float | None, interval: Iterable[float] | None) -> list[str]:
    return [percent(share), span(interval, lambda x: f"{100 * x:.1f}")]


def gain_cells(gain: Figures | None, form: Callable[[float], str] = points) -> list[str]:
    if gain is None:
        return ["", ""]
    return [_MARKS[direction(gain)] + form(gain["difference"]), span(gain["interval"], form)]


def gain_row(name: str, figures: Figures, gain: Figures | None, *counts: str) -> list[str]:
    """A name, the cells under `ACCURACY` and `GAIN`, and any of the gain's `counts`."""
    further = [f"{gain[key]:,}" if gain else "" for key in counts]
    accuracy = share_cells(figures["accuracy"], figures["interval"])
    return [name, *accuracy, *gain_cells(gain), *further]


def largest_groups(groups: Mapping[str, Figures]) -> tuple[list[str], list[str]]:
    """The names of the groups to show, in their order, and a note if some are left out."""
    if len(groups) <= MOST_GROUPS:
        return list(groups), []
    kept = set(sorted(groups, key=lambda name: -groups[name]["total"])[:MOST_GROUPS])
    note = f"These are the {MOST_GROUPS} largest of {len(groups):,} groups. `--json` has them all."
    return [name for name in groups if name in kept], [note]


def matrix(
    corner: str, cells: Mapping[str, Mapping[str, str]], notes: Sequence[str] = ()
) -> TextTable:
    """A row for each key of `cells`, or a column where the rows would be too wide."""
    names = list(cells)
    groups = list(dict.fromkeys(group for row in cells.values() for group in row))
    if len(groups) > max(MOST_COLUMNS, len(names)):
        rows = [[group, *(cells[name].get(group, "-") for name in names)] for group in groups]
        return TextTable([corner, *names], [rows], notes)
    rows = [[name, *(cells[name].get(group, "-") for group in groups)] for name in names]
    return TextTable([corner, *groups], [rows], notes)


def heading(summary: Figures) -> str:
    source = summary["source"].get("questions", "questions")
    if (split := summary["source"].get("split")) not in (None, "test"):
        source = f"{source} ({split})"
    protocol = summary["settings"].get("protocol")
    under = f", under the {protocol} protocol" if protocol else ""
    counts = {"question": summary["total"], "description": summary["described"]}
    asked = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    return f"{source}{under}: {asked} about {counted(summary['videos'], 'video')}"


def methods_table(summary: Figures) -> TextTable:
    methods, counts = summary["methods"], ("fixed", "broken")
    rows = [gain_row(name, m["score"], m["gain"], *counts) for name, m in methods.items()]
    notes = [GAIN_NOTE] if any(method["gain"] for method in methods.values()) else []
    notes += own_rule_note(method["score"] for method in methods.values())
    return TextTable(["method", *ACCURACY, *GAIN, *counts], [rows], notes)


def own_rule_note(scores: Iterable[Figures]) -> list[str]:
    is_mean = all(math.isclose(s["accuracy"], s["correct"] / s["total"]) for s in scores)
    return [] if is_mean else [_OWN_RULE]


def group_tables(summary: Figures, grouping: str) -> list[TextTable]:
    """Each method's gain by the "rule" that it ran, or by "category" of question."""
    tables = []
    for name, method in summary["methods"].items():
        groups, is_rule = method[f"by_{grouping}"], grouping == "rule"
        if groups and (is_rule or (len(groups) > 1 and method["gain"])):
            shown, notes = largest_groups(groups if is_rule else method["score"]["by_type"])
            rows = []
            for group in shown:
                own, gain = groups[group], groups[group]["gain"]
                shares = map(percent, (own["accuracy"], gain and gain["accuracy_a"]))
                rows.append([group, f"{own['total']:,}", *shares, *gain_cells(gain)])
            header = [f"{name} by {grouping}", "questions", name, "plain", *GAIN]
            tables.append(TextTable(header, [rows], explained(shown) * is_rule + notes))
    return tables


def breakdown_tables(scores: Mapping[str, Figures], groupings: Sequence[str]) -> list[TextTable]:
    """Accuracy in each grouping that says more than the whole does."""
    tables = []
    for grouping in groupings:
        groups = {name: score[f"by_{grouping}"] for name, score in scores.items()}
        if any(g["total"] < scores[n]["total"] for n, row in groups.items() for g in row.values()):
            shown, notes = largest_groups({g: f for row in groups.values() for g, f in row.items()})
            groups = {name: {g: row[g] for g in shown if g in row} for name, row in groups.items()}
            notes = explained(shown) * (grouping == "task") + notes
            tables.append(matrix(f"by {grouping}", _cells(groups, "accuracy"), notes))
    return tables


def benchmark_tables(scores: Mapping[str, Figures]) -> list[TextTable]:
    """A table for each grouping of a benchmark's own, and one for its single figures."""
    first = next(iter(scores.values()))
    keys = first.get("benchmark_keys", ())
    tables = []
    for key in keys:
        if isinstance(first[key], Mapping):
            groups = {name: score[key] for name, score in scores.items()}
            shares = [c for c in next(iter(first[key].values()), ()) if c.endswith("accuracy")]
            for share in shares:
                title = key if share == "accuracy" else f"{share} {key}"
                tables.append(matrix(title.replace("_", " "), _cells(groups, share)))
    if single := [key for key in keys if not isinstance(first[key], Mapping)]:
        cells = {name: _figures(score, single) for name, score in scores.items()}
        tables.append(matrix("benchmark's figures", cells))
    return tables


def subset_tables(summary: Figures) -> list[TextTable]:
    methods = summary["methods"]
    tables = []
    for subset, first in next(iter(methods.values()))["subsets"].items():
        parts = {name: method["subsets"][subset] for name, method in methods.items()}
        header = [f"{subset} ({first['total']:,})", *ACCURACY, *GAIN]
        rows = [gain_row(name, part, part["gain"]) for name, part in parts.items()]
        tables.append(TextTable(header, [rows]))
    return tables


def control_tables(summary: Figures) -> list[TextTable]:
    if not (methods := summary["methods"]):
        return []
    controls = summary["controls"]
    rule = next(iter(methods.values()))["score"]["blind"]
    rows = [gain_row(name, control, control["gain_over_it"]) for name, control in controls.items()]
    rows.append(["blind rule", percent(rule["accuracy"]), "", "", ""])
    header = ["control", *ACCURACY, f"{summary['judged']}'s gain", INTERVAL]
    notes = [f"{name}: {control['about']}." for name, control in controls.items()]
    notes.append(f"blind rule: it answers {rule['rule']}.")
    notes += [f"Missing ({name}): {how}." for name, how in summary["missing_controls"].items()]
    tables = [TextTable(header, [rows], notes)]
    gains = {name: m["gain_over_offsets"] for name, m in methods.items() if m["gain_over_offsets"]}
    if gains.keys() - {summary["judged"]}:
        rows = [[name, *gain_cells(gain)] for name, gain in gains.items()]
        tables.append(TextTable(["over label offsets", *GAIN], [rows]))
    return tables + _yes_tables(methods)


def _yes_tables(methods: Mapping[str, Figures]) -> list[TextTable]:
    figures = {name: method["yes_no"] for name, method in methods.items() if method["yes_no"]}
    if not figures:
        return []
    rows = [
        [
            name,
            percent(f["yes_share"]),
            percent(f["false_yes_rate"]),
            "-" if f["auroc"] is None else f"{f['auroc']:.3f}",
            *gain_cells(f["auroc_gain"], "{:+.3f}".format),
        ]
        for name, f in figures.items()
    ]
    fullest = max(figures.values(), key=lambda f: f["total"])
    note = f"The right answer is yes in {percent(fullest['true_yes_share'])} of these questions."
    if any(f["auroc"] is not None for f in figures.values()):
        note += " AUROC ranks them by the margin of yes over no, so no shift can change it."
    header = [f"yes/no ({fullest['total']:,})", "says yes", "false yes", "AUROC", *GAIN]
    return [TextTable(header, [rows], [note])]


def calibration_tables(figures: Figures | None) -> list[TextTable]:
    if figures is None:
        return []
    error = share_cells(figures["error"], figures["error_interval"])
    rows = [
        ["answering all", percent(1), percent(figures["error_without_abstaining"]), ""],
        ["abstaining", percent(figures["coverage"]), *error],
    ]
    note = (
        f"It answers {figures['answered']:,} of the {figures['total']:,} yes/no and "
        "multiple-choice questions, "
        f'and says "Not sure" below a probability of {percent(figures["threshold"])}. '
        f"That was chosen for an error under {percent(figures['max_error'])}. All other figures "
        "are without the calibration."
    )
    header = [f"{figures['method']}, calibrated", "coverage", "error", INTERVAL]
    return [TextTable(header, [rows], [note])]


def reply_tables(summary: Figures) -> list[TextTable]:
    """What became of the replies, in those columns that have something to say."""
    cells = {}
    for name, method in summary["methods"].items():
        score, text = method["score"], method["text"] or {}
        so_far, length = method["accuracy_so_far"], text.get("mean_new_tokens")
        cells[name] = {
            "not reached": f"{score['missing']:,}",
            "right so far": percent(so_far),
            "failed": f"{score['failed']:,}",
            "unparsed": f"{score['unparsed'] - score['failed']:,}",
            "cut short": f"{text.get('cut_short', 0):,}",
            "mean tokens": "-" if length is None else f"{length:.1f}",
        }
    telling = {key for row in cells.values() for key, cell in row.items() if cell not in ("0", "-")}
    kept = {name: {k: v for k, v in row.items() if k in telling} for name, row in cells.items()}
    notes = _failure_notes(summary["failures"])
    if notes and "failed" not in telling:  # Only descriptions failed.
        for name in summary["definitions"]:
            failed = sum(len(f["ids"]) for f in summary["failures"] if name in f["methods"])
            kept.setdefault(name, {})["failed descriptions"] = f"{failed:,}"
    return [matrix("replies", kept, notes)] if telling or notes else []


def _failure_notes(failures: Sequence[Figures]) -> list[str]:
    if not failures:
        return []
    notes = [
        "Failed questions count as wrong, and failed descriptions are left out. The same eval "
        "command tries them again."
    ]
    for failure in failures[:MOST_REASONS]:
        ids = failure["ids"]
        more = f" and {len(ids) - MOST_IDS:,} more" if len(ids) > MOST_IDS else ""
        notes.append(
            f"{', '.join(ids[:MOST_IDS])}{more} ({', '.join(failure['methods'])}): "
            f"{shortened(failure['reason'])}"
        )
    if len(failures) > MOST_REASONS:
        rest = len(failures) - MOST_REASONS
        notes.append(f"Further reasons: {rest:,}. `tricd report --json` lists them all.")
    return notes


def sweep_notes(sweep: Figures) -> list[str]:
    notes = []
    for key, title in (("own", "As run"), ("best", "Best")):
        if cell := sweep[key]:
            gain = cell["gain"]
            notes.append(
                f"{title}: alpha_positive {cell['alpha_positive']:g}, alpha_negative "
                f"{cell['alpha_negative']:g}: {percent(cell['accuracy'])} (95% interval "
                f"{span(cell['interval'], percent)}), {points(gain['difference'])} points over "
                f"alphas of 0 ({span(gain['interval'])})."
            )
    return [*notes, *sweep["notes"]]


def _cells(groups: Mapping[str, Mapping[str, Figures]], key: str) -> dict[str, dict[str, str]]:
    return {name: {g: percent(f[key]) for g, f in row.items()} for name, row in groups.items()}


def _figures(score: Figures, keys: Iterable[str]) -> dict[str, str]:
    """Counts as they are, and shares in percent."""
    found = {key.replace("_", " "): score[key] for key in keys}
    return {name: f"{n:,}" if isinstance(n, int) else percent(n) for name, n in found.items()}
