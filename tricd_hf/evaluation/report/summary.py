"""Every figure of a run's report, as JSON values."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.decoding.calibration import Calibration
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.controls import OFFSETS, Control, controls, yes_figures
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.evaluation.report.cases import changed_questions
from tricd_hf.evaluation.report.coverage import calibrated, calibration_notes, curves
from tricd_hf.evaluation.report.descriptions import description_verdict, summarise_descriptions
from tricd_hf.evaluation.report.tables import largest_groups
from tricd_hf.evaluation.report.verdict import verdict
from tricd_hf.evaluation.stored import PLAIN, Replies, Rows, StoredRun, replies_of
from tricd_hf.evaluation.sweep import sweep
from tricd_hf.evaluation.validation import open_validation
from tricd_hf.scoring.bootstrap import by_video
from tricd_hf.scoring.grader import Grader
from tricd_hf.scoring.metrics import group
from tricd_hf.scoring.score import score
from tricd_hf.text.vocabulary import VocabularySource, load_vocabulary

Summary = dict[str, Any]


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """A run's rows are very many small objects without cycles, which it would scan in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_no_cycle_collection()
def summarise(
    folder: RunFolder,
    validation: Path | None = None,
    by_group: bool = False,
    *,
    calibration: Calibration | None = None,
    vocabulary: VocabularySource = None,
) -> Summary:
    """Compute a run's report.

    Args:
        folder: The run.
        validation: A run of the same model on other questions, to fit the controls on.
        by_group: Whether each gain is broken down by task, which only JSON shows.
        calibration: It is applied to its method's stored logits, beside the other figures.
        vocabulary: The things that descriptions are judged on, if not the built-in ones.
    """
    run = StoredRun(folder)
    if not (run.questions or run.described):
        raise TriCDError(
            f"The questions of {folder.path} have no answers, so there is nothing to report. "
            "With a file of the right answers, use `tricd score --references`."
        )
    fitted_on, notes = open_validation(validation, run) if validation else (None, [])
    described = summarise_descriptions(run, load_vocabulary(vocabulary)) if run.described else None
    summary = {
        "run": str(folder.path),
        "model": run.settings["model"],
        "source": folder.record["source"],
        "settings": run.settings,
        "definitions": run.definitions,
        "versions": folder.record["versions"],
        "planned": len(run.planned),
        "total": len(run.questions),
        "described": len(run.described),
        "videos": len(by_video([*run.questions, *run.described])),
        "contenders": run.contenders,
        **(_answers(run, fitted_on, by_group) if run.questions else {"methods": {}}),
        "curves": curves(run),
        "calibration": calibrated(run, calibration),
        "descriptions": described,
        "failures": _failures(run),
        "notes": _notes(run) + notes + calibration_notes(run, calibration),
    }
    sentences = [*(verdict(summary) if run.questions else []), *description_verdict(described)]
    return summary | {"verdict": sentences or ["It is too early for a verdict."]}


def _answers(run: StoredRun, validation: StoredRun | None, by_group: bool) -> Summary:
    """The figures of the questions that have a right answer."""
    grader = Grader(run.questions, run.protocol, by_group)
    subsets = {name: grader.among(among) for name, among in _subsets(run.questions).items()}
    found = controls(run, validation)
    offsets = next((control.replies for control in found if control.name == OFFSETS), {})
    judged = run.main or (PLAIN if PLAIN in run.rows else None)
    return {
        "methods": {name: _method(run, grader, subsets, name, offsets) for name in run.rows},
        "judged": judged,
        "controls": {c.name: _control(run, grader, c, judged) for c in found if c.replies},
        "missing_controls": {c.name: c.about for c in found if not c.replies},
        "changed": changed_questions(run, grader),
        **_grid(run, grader),
    }


def scores(
    folder: RunFolder, calibration: Calibration | None = None, vocabulary: VocabularySource = None
) -> dict[str, dict[str, Any]]:
    """What `tricd eval --json` prints: for each method that was run, what `score` gives.

    The calibration's method also has `coverage`, `answered_accuracy` and `calibration`.
    """
    run = StoredRun(folder)
    grader = Grader(run.planned, run.protocol) if run.planned else None
    result = {}
    for name in folder.methods:
        rows = run.all_rows[name]
        figures = (
            score(run.described, replies_of(rows), vocabulary=vocabulary) if run.described else {}
        )
        figures |= grader.score(run.replies(name)) if grader else {}
        result[name] = figures | {"failed": sum("error" in row for row in rows.values())}
    if own := calibrated(run, calibration):
        chief = {key: own[key] for key in ("coverage", "answered_accuracy")}
        result[own["method"]] |= chief | {"calibration": own}
    return result


def _method(
    run: StoredRun, grader: Grader, subsets: Mapping[str, Grader], name: str, offsets: Replies
) -> dict[str, Any]:
    rows, replies = run.rows[name], run.replies(name)
    plain = {} if name == PLAIN else run.replies(PLAIN)
    reached = [question for question in run.questions if question.id in rows]
    scored = grader.score(replies) | {"failed": sum("error" in row for row in rows.values())}
    betas = [row["beta"] for row in rows.values() if row.get("alpha_positive")]
    return {
        "score": scored,
        "accuracy_so_far": grader.among(reached).accuracy(replies)["accuracy"]
        if reached and scored["missing"]
        else None,
        "gain": grader.gain(plain, replies),
        "gain_over_offsets": grader.gain(offsets, replies) if name in run.contenders else None,
        "subsets": {
            subset: part.accuracy(replies) | {"gain": part.gain(plain, replies)}
            for subset, part in subsets.items()
        },
        **_groups(run, grader, name),
        "yes_no": yes_figures(run, name, grader),
        "tools": _tools(rows),
        "mean_beta": fmean(betas) if betas else None,
        "text": _text(rows),
    }


def _groups(run: StoredRun, grader: Grader, method: str) -> dict[str, Any]:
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


def _subsets(questions: Sequence[Question]) -> dict[str, list[Question]]:
    """The parts that deserve figures of their own, unless they are all or nothing."""
    subsets = {
        "without adversarial": [q for q in questions if not q.adversarial],
        "seen wordings": [q for q in questions if not q.extra.get("unseen_wording")],
        "unseen wordings": [q for q in questions if q.extra.get("unseen_wording")],
    }
    return {name: among for name, among in subsets.items() if 0 < len(among) < len(questions)}


def _control(
    run: StoredRun, grader: Grader, control: Control, judged: str | None
) -> dict[str, Any]:
    return {
        "about": control.about,
        **control.details,
        **grader.accuracy(control.replies),
        "gain_over_it": grader.gain(control.replies, run.replies(judged)) if judged else None,
    }


def _tools(rows: Rows) -> dict[str, int]:
    """On how many questions each tool was used; nothing for a method that used none."""
    choices = [row["tools"] for row in rows.values() if "tools" in row]
    counts = Counter(tool for tools in choices for tool in set(tools) or ["no tool"])
    return (
        dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))) if any(choices) else {}
    )


def _text(rows: Rows) -> dict[str, Any] | None:
    generated = [row for row in rows.values() if "logits" not in row and "error" not in row]
    lengths = [row["new_tokens"] for row in generated if row.get("new_tokens") is not None]
    if not generated:
        return None
    return {
        "replies": len(generated),
        "mean_new_tokens": fmean(lengths) if lengths else None,
        "cut_short": _cut_short(rows),
    }


def _cut_short(rows: Rows) -> int:
    return sum(row.get("stopped") is False for row in rows.values())


def _failures(run: StoredRun) -> list[dict[str, Any]]:
    """Each reason with its questions and methods, the commonest first."""
    failed = defaultdict(list)
    for method in run.definitions:
        for row in run.all_rows[method].values():
            if "error" in row:
                failed[row["error"]].append((row["id"], method))
    failures = [
        {
            "reason": reason,
            "ids": list(dict.fromkeys(name for name, _ in pairs)),
            "methods": list(dict.fromkeys(method for _, method in pairs)),
        }
        for reason, pairs in failed.items()
    ]
    return sorted(failures, key=lambda failure: -len(failure["ids"]))


def _grid(run: StoredRun, grader: Grader) -> dict[str, Any]:
    try:
        return {"sweep": sweep(run, grader=grader), "no_sweep": None}
    except TriCDError as error:
        return {"sweep": None, "no_sweep": str(error)}


def _notes(run: StoredRun) -> list[str]:
    notes = run.progress_notes()
    if PLAIN not in run.rows or (run.described and PLAIN not in run.all_rows):
        what = "comparisons of descriptions" if PLAIN in run.rows else "gains"
        notes.append(
            f"There are no {what} without plain: repeat the eval command with --method plain."
        )
    if PLAIN in run.rows and PLAIN not in run.definitions:
        notes.append("plain was not run; its answers are those of the stored original logits.")
    if unlabelled := len(run.folder.questions) - len(run.planned) - len(run.described):
        notes.append(f"Questions without an answer, which no figure covers: {unlabelled:,}.")
    if cut := [f"{name} {n:,}" for name, rows in run.rows.items() if (n := _cut_short(rows))]:
        notes.append(
            f"Replies cut short, perhaps before their answer: {', '.join(cut)}. Raise "
            "--max-new-tokens, with another --out; a reasoning model needs thousands."
        )
    return notes
