"""The result of each step of `tricd build`, as sentences and tables for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tricd_hf.data.question import TYPES
from tricd_hf.display import Shown, TextTable, counted, percent, span, tally

MOST_LISTED = 10
Parts = Iterator[Shown]


def generation_summary(result: Mapping[str, Any], out: Path) -> Parts:
    if result["written"]:
        yield (
            f"{out}: {result['written']:,} of {result['planned']:,} planned questions, "
            f"model-labelled. Answers: {tally(result['answers'])}.\n"
            f"{percent(result['passed'])} passed the checks (95% interval "
            f"{span(result['interval'], percent)}); {result['left_out']:,} left out."
        )
    if rows := [(reason, f"{count:,}") for reason, count in result["rejected_drafts"].items()]:
        yield TextTable(("rejected, as it", "drafts"), [rows])
    if errors := result["errors"]:
        yield f"Errors stopped {len(errors):,} questions. The same command tries them again."
        yield from _listed("Different errors", list(dict.fromkeys(errors.values())))


def injection_summary(result: Mapping[str, Any], out: Path) -> Parts:
    total, injected = result["multiple_choice"], result["injected"]
    yield f"{out}: an option was added to {injected:,} of {total:,} multiple-choice questions."
    for kind in ("all", "none"):
        if added := result[kind]["added"]:
            yield f'"{kind}" is in {added:,}, and the answer in {result[kind]["is_answer"]:,}.'
    if result["all"]["added"] < injected // 2:
        yield (
            '"all" can be true only where the column also_right has spare true answers. '
            'Too few rows have them, so "none" was used in its place.'
        )
    if result["already_adversarial"]:
        yield f"{result['already_adversarial']:,} had such an option, and count as they are."
    if result["unfit"]:
        yield (
            f"{result['unfit']:,} cannot take one: they have two options, equal options, "
            'two right ones or one like "Other", name letters, or rank their options.'
        )


def agreement_summary(result: Mapping[str, Any]) -> Parts:
    if result["kappa"] is None:
        yield "Cohen's kappa is undefined, as both gave every question the same verdict."
    else:
        low, high = result["interval"]
        yield f"Cohen's kappa is {result['kappa']:.2f} (95% interval {low:.2f} to {high:.2f})."
    yield f"They agree on {percent(result['agreement'])} of {result['total']:,} questions."
    if result["only_in_a"] or result["only_in_b"]:
        yield f"Not counted: {result['only_in_a']:,} only in A, {result['only_in_b']:,} only in B."
    verdict = {True: "valid", False: "not valid"}
    if rows := [(r["id"], verdict[r["a"]], verdict[r["b"]]) for r in result["disagreements"]]:
        yield TextTable(("id", "A", "B"), [rows])


def audit_summary(result: Mapping[str, Any]) -> Parts:
    yield f"{counted(result['total'], 'question')} about {counted(result['videos'], 'video')}."
    splits = [(name, f"{n['total']:,}", f"{n['videos']:,}") for name, n in result["splits"].items()]
    if len(splits) > 1:
        yield TextTable(("split", "questions", "videos"), [splits])
    domains = (
        result["by_domain"] if 1 < len(result["by_domain"]) <= MOST_LISTED else {"all": result}
    )
    yield from (_make_up(domain, figures["by_task"]) for domain, figures in domains.items())
    for title, key in (("Answers", "answers"), ("Labels", "label_sources")):
        if set(result[key]) - {"not stated"}:
            yield f"{title}: {tally(result[key])}."
    if result["blind_rules"]:
        yield from _blind_rules(result["blind_rules"])
    note = " (the answers differ)"
    duplicates = [
        " = ".join(each["ids"]) + note * each["conflict"] for each in result["duplicates"]
    ]
    yield from _listed("Questions asked more than once", duplicates)
    if len(splits) > 1:
        shared = [f"{name}: {', '.join(homes)}" for name, homes in result["shared_videos"].items()]
        yield from _listed("Videos shared between splits", shared)


def _make_up(title: str, tasks: Mapping[str, Any]) -> Shown:
    """Tasks across and types down, or the other way round for a benchmark with many tasks."""
    found = {kind for task in tasks.values() for kind in task["types"]}
    kinds = [kind for kind in TYPES if kind in found] + sorted(found - set(TYPES))
    columns = [[title, "questions", "adversarial", *kinds]]
    for name, task in tasks.items():
        total, count = task["total"], task["adversarial"]
        adversarial = f"{count:,} ({percent(count / total)})" if count else "-"
        types = (f"{task['types'].get(kind, 0):,}" for kind in kinds)
        columns.append([name, f"{total:,}", adversarial, *types])
    if len(tasks) > 6:
        return TextTable(columns[0][:3], [[column[:3] for column in columns[1:]]])
    header, *rows = zip(*columns, strict=True)
    return TextTable(header, [rows[:2], rows[2:]])


def _blind_rules(rules: Mapping[str, Any]) -> Parts:
    rows, shortcuts = [], []
    for key, rule in rules.items():
        name = key.replace("_", " ") + (f" ({rule['letter']})" if "letter" in rule else "")
        score = f"{rule['correct']:,.0f} of {rule['total']:,}"
        interval = span(rule["interval"], percent)
        rows.append((name, score, percent(rule["accuracy"]), interval, percent(rule["chance"])))
        if rule["is_shortcut"]:
            shortcuts.append(f"Shortcut: {name} is right in {score} questions, without the video.")
    yield TextTable(("blind rule", "right", "accuracy", "95% interval", "chance"), [rows])
    yield from shortcuts or ["No blind rule clearly beats chance."]


def _listed(title: str, lines: Sequence[str]) -> Parts:
    yield f"{title}: {len(lines):,}."
    yield from (f"  {line}" for line in lines[:MOST_LISTED])
    if len(lines) > MOST_LISTED:
        yield "  ... --json lists them all."
