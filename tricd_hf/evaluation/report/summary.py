"""Every figure of a run's report, as JSON values."""

import gc
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

from tricd_hf import defaults
from tricd_hf.data.video_groups import video_name
from tricd_hf.decoding.calibration import Calibration
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.abstention import calibrated, curves
from tricd_hf.evaluation.controls import OFFSETS, controls
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.evaluation.report.cases import changed_questions
from tricd_hf.evaluation.report.descriptions import description_verdict, summarise_descriptions
from tricd_hf.evaluation.report.tables import largest_groups
from tricd_hf.evaluation.report.verdict import verdict
from tricd_hf.evaluation.stored import PLAIN, Rows, StoredRun, any_logits, count_failed, generated
from tricd_hf.evaluation.sweep import sweep
from tricd_hf.evaluation.validation import open_validation
from tricd_hf.evaluation.yes_no import yes_figures
from tricd_hf.scoring.grader import Grader, Replies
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
    run = StoredRun(folder, by_group)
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
        "videos": len(set(map(video_name, [*run.questions, *run.described]))),
        "contenders": run.contenders,
        **(_answers(run, fitted_on) if run.questions else {"methods": {}}),
        "curves": curves(run),
        "calibration": calibrated(run, calibration),
        "descriptions": described,
        "failures": _failures(run),
        "notes": _notes(run) + notes + _calibration_notes(run, calibration),
    }
    sentences = [*(verdict(summary) if run.questions else []), *description_verdict(described)]
    return summary | {"verdict": sentences or ["It is too early for a verdict."]}


def _answers(run: StoredRun, validation: StoredRun | None) -> Summary:
    """The figures of the questions that have a right answer."""
    grader, found, subsets = run.grader, controls(run, validation), _subsets(run)
    offsets = found[OFFSETS].replies if OFFSETS in found else {}
    judged = run.main or (PLAIN if PLAIN in run.rows else None)
    try:
        grid, no_grid = sweep(run), None
    except TriCDError as error:
        grid, no_grid = None, str(error)
    return {
        "methods": {name: _method(run, name, subsets, offsets) for name in run.rows},
        "judged": judged,
        "controls": {
            name: {"about": about, **details, **grader.accuracy(replies)}
            | {"gain_over_it": judged and grader.gain(replies, run.replies(judged))}
            for name, (about, replies, details) in found.items()
            if replies
        },
        "missing_controls": {name: each.about for name, each in found.items() if not each.replies},
        "changed": changed_questions(run),
        "sweep": grid,
        "no_sweep": no_grid,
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
        texts = {key: row["prediction"] for key, row in rows.items()}
        figures = score(run.described, texts, vocabulary=vocabulary) if run.described else {}
        figures |= grader.score(run.replies(name)) if grader else {}
        result[name] = figures | {"failed": count_failed(rows)}
    if own := calibrated(run, calibration):
        chief = {key: own[key] for key in ("coverage", "answered_accuracy")}
        result[own["method"]] |= chief | {"calibration": own}
    return result


def _method(run: StoredRun, name: str, subsets: Mapping[str, Grader], offsets: Replies) -> Summary:
    grader, rows, replies = run.grader, run.rows[name], run.replies(name)
    plain = {} if name == PLAIN else run.replies(PLAIN)
    reached = [question for question in run.questions if question.id in rows]
    is_partial = 0 < len(reached) < len(run.questions)
    betas = [row["beta"] for row in rows.values() if row.get("alpha_positive")]
    return {
        "score": grader.score(replies) | {"failed": count_failed(rows)},
        "accuracy_so_far": grader.among(reached).headline(replies) if is_partial else None,
        "gain": grader.gain(plain, replies),
        "gain_over_offsets": grader.gain(offsets, replies) if name in run.contenders else None,
        "subsets": {
            subset: part.accuracy(replies) | {"gain": part.gain(plain, replies)}
            for subset, part in subsets.items()
        },
        "by_rule": grader.in_groups(_rules(run, rows), run.replies(PLAIN), replies),
        "by_category": grader.in_groups(_categories(run, name), plain, replies),
        "yes_no": yes_figures(run, name),
        "tools": _tools(rows),
        "mean_beta": fmean(betas) if betas else None,
        "text": _text(rows),
    }


def _rules(run: StoredRun, rows: Rows) -> dict[str, list[int]]:
    """The positions of the questions on which each rule ran."""
    ran = [rows.get(question.id, {}).get("rule") for question in run.questions]
    rules = sorted(filter(None, set(ran)))
    return {rule: [place for place, own in enumerate(ran) if own == rule] for rule in rules}


def _categories(run: StoredRun, method: str) -> dict[str, list[int]]:
    """The positions in each category. Each takes a bootstrap, and only JSON shows them all."""
    found = group(run.questions, "by_type") if method in run.contenders else {}
    largest, _ = largest_groups({name: {"total": len(own)} for name, own in found.items()})
    return found if run.by_group else {name: found[name] for name in largest}


def _subsets(run: StoredRun) -> dict[str, Grader]:
    """The parts that deserve figures of their own, unless they are all or nothing."""
    subsets = {
        "without adversarial": [q for q in run.questions if not q.adversarial],
        "seen wordings": [q for q in run.questions if not q.extra.get("unseen_wording")],
        "unseen wordings": [q for q in run.questions if q.extra.get("unseen_wording")],
    }
    total = len(run.questions)
    return {name: run.grader.among(own) for name, own in subsets.items() if 0 < len(own) < total}


def _tools(rows: Rows) -> dict[str, int]:
    """On how many questions each tool was used; nothing for a method that used none."""
    choices = [row["tools"] for row in rows.values() if "tools" in row]
    used = sorted(tool for tools in choices for tool in set(tools) or ["no tool"])
    return dict(Counter(used).most_common()) if any(choices) else {}


def _text(rows: Rows) -> dict[str, Any] | None:
    if not (texts := generated(rows)):
        return None
    lengths = [row["new_tokens"] for row in texts if row.get("new_tokens") is not None]
    mean = fmean(lengths) if lengths else None
    return {"replies": len(texts), "mean_new_tokens": mean, "cut_short": _cut_short(rows)}


def _cut_short(rows: Rows) -> int:
    return sum(row.get("stopped") is False for row in rows.values())


def _failures(run: StoredRun) -> list[dict[str, Any]]:
    """Each reason with its questions and methods, the commonest first."""
    failures: dict[str, dict[str, Any]] = {}
    for method in run.definitions:
        for row in (row for row in run.all_rows[method].values() if "error" in row):
            own = failures.setdefault(row["error"], {"ids": {}, "methods": {}})
            own["ids"][row["id"]] = own["methods"][method] = None
    ranked = sorted(failures.items(), key=lambda failure: -len(failure[1]["ids"]))
    return [{"reason": why, **{key: list(own[key]) for key in own}} for why, own in ranked]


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


def _calibration_notes(run: StoredRun, calibration: Calibration | None) -> list[str]:
    """Why the calibration's figures may not hold for this run."""
    if calibration is None:
        return []
    if not any_logits(run.rows.get(calibration.method, {})):
        return [
            f"The calibration has no effect: it needs the label logits of {calibration.method}, "
            "from yes/no or multiple-choice questions that were run without --generate."
        ]
    settings = {**defaults.UNRECORDED, **run.settings}
    notes = calibration.differences(settings, run.definitions.get(calibration.method))
    if run.settings["questions"] in calibration.fitted_on.get("question_digests", ()):
        notes.append("The calibration was fitted on these very questions, which flatters it.")
    return notes
