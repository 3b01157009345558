"""An audit as tables and sentences, for `cli.output.show(*parts)`."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import RenderableType

from tricd_hf.data.question import TYPES
from tricd_hf.display import counted, percent, table, tally

MOST_LISTED = 10


def audit_tables(result: Mapping[str, Any]) -> list[RenderableType]:
    parts: list[RenderableType] = [
        f"{counted(result['total'], 'question')} about {counted(result['videos'], 'video')}."
    ]
    if len(splits := result["splits"]) > 1:
        rows = [(name, f"{n['total']:,}", f"{n['videos']:,}") for name, n in splits.items()]
        parts.append(table(("split", "questions", "videos"), [rows]))
    domains = result["by_domain"]
    for domain, figures in (
        domains if 1 < len(domains) <= MOST_LISTED else {"all": result}
    ).items():
        parts.append(_make_up(domain, figures["by_task"]))
    for title, key in (("Answers", "answers"), ("Labels", "label_sources")):
        if set(result[key]) - {"not stated"}:
            parts.append(f"{title}: {tally(result[key])}.")
    if rules := result["blind_rules"]:
        parts += _rules(rules)
    duplicates = [
        " = ".join(group["ids"]) + " (the answers differ)" * group["conflict"]
        for group in result["duplicates"]
    ]
    parts += _listed("Questions asked more than once", duplicates)
    if len(splits) > 1:
        shared = [
            f"{video}: {', '.join(homes)}" for video, homes in result["shared_videos"].items()
        ]
        parts += _listed("Videos shared between splits", shared)
    return parts


def _make_up(title: str, tasks: Mapping[str, Any]) -> RenderableType:
    """Tasks across and types down, or the other way round for a benchmark with many tasks."""
    found = {kind for task in tasks.values() for kind in task["types"]}
    kinds = [kind for kind in TYPES if kind in found] + sorted(found - set(TYPES))
    grid = [
        [title, *tasks],
        ["questions", *(f"{task['total']:,}" for task in tasks.values())],
        [
            "adversarial",
            *(
                f"{n:,} ({percent(n / task['total'])})" if (n := task["adversarial"]) else "-"
                for task in tasks.values()
            ),
        ],
        *(
            [kind, *(f"{task['types'].get(kind, 0):,}" for task in tasks.values())]
            for kind in kinds
        ),
    ]
    if len(tasks) > 6:
        header, *rows = zip(*grid[:3], strict=True)
        return table(header, [rows])
    return table(grid[0], [grid[1:3], grid[3:]])


def _rules(rules: Mapping[str, Any]) -> list[RenderableType]:
    names = {
        key: key.replace("_", " ") + (f" ({rule['letter']})" if "letter" in rule else "")
        for key, rule in rules.items()
    }
    scores = {key: f"{rule['correct']:,.0f} of {rule['total']:,}" for key, rule in rules.items()}
    rows = [
        (
            names[key],
            scores[key],
            percent(rule["accuracy"]),
            " to ".join(map(percent, rule["interval"])),
            percent(rule["chance"]),
        )
        for key, rule in rules.items()
    ]
    shortcuts = [
        f"Shortcut: {names[key]} is right in {scores[key]} questions, without the video."
        for key, rule in rules.items()
        if rule["is_shortcut"]
    ]
    header = ("blind rule", "right", "accuracy", "95% interval", "chance")
    return [table(header, [rows]), *(shortcuts or ["No blind rule clearly beats chance."])]


def _listed(title: str, lines: Sequence[str]) -> list[RenderableType]:
    more = ["  ... --json lists them all."] * (len(lines) > MOST_LISTED)
    return [f"{title}: {len(lines):,}.", *(f"  {line}" for line in lines[:MOST_LISTED]), *more]
