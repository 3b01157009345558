"""A method's gain by category of question, and by the rule that it ran."""

from collections import defaultdict
from typing import Any

from tricd_hf.display import percent
from tricd_hf.evaluation.report.tables import GAIN, Table, gain_cells, largest_groups
from tricd_hf.evaluation.report.verdict import Figures
from tricd_hf.evaluation.stored import PLAIN, StoredRun
from tricd_hf.scoring.grader import Grader
from tricd_hf.scoring.metrics import group


def group_figures(run: StoredRun, grader: Grader, method: str) -> dict[str, Any]:
    """`by_rule` and `by_category`: each group's `total`, `accuracy` and `gain` over plain."""
    rows, rules = run.rows[method], defaultdict(list)
    for position, question in enumerate(run.questions):
        if rule := rows.get(question.id, {}).get("rule"):
            rules[rule].append(position)
    categories = group(run.questions, "by_type") if method in run.contenders else {}
    if not grader.by_group:  # Each takes a bootstrap, and only JSON shows them all.
        kept, _ = largest_groups({name: {"total": len(own)} for name, own in categories.items()})
        categories = {name: categories[name] for name in kept}
    groupings = {"by_rule": dict(sorted(rules.items())), "by_category": categories}
    return {
        key: grader.in_groups(groups, run.replies(PLAIN), run.replies(method))
        for key, groups in groupings.items()
    }


def rule_tables(summary: Figures) -> list[Table]:
    methods = summary["methods"]
    return [_table(f"{n} by rule", n, m["by_rule"]) for n, m in methods.items() if m["by_rule"]]


def category_tables(summary: Figures) -> list[Table]:
    return [
        _table(f"{name} by category", name, groups, method["score"]["by_type"])
        for name, method in summary["methods"].items()
        if len(groups := method["by_category"]) > 1 and method["gain"]
    ]


def _table(title: str, method: str, groups: Figures, all_groups: Figures | None = None) -> Table:
    shown, notes = largest_groups(all_groups or groups)
    rows = [
        [
            name,
            f"{groups[name]['total']:,}",
            percent(groups[name]["accuracy"]),
            percent(groups[name]["gain"] and groups[name]["gain"]["accuracy_a"]),
            *gain_cells(groups[name]["gain"]),
        ]
        for name in shown
    ]
    width = 6 if any(figures["gain"] for figures in groups.values()) else 3
    header = [title, "questions", method, PLAIN, *GAIN]
    return Table(header[:width], [[row[:width] for row in rows]], notes)
