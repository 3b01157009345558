"""The run that the controls are fitted on: the same model and prompt, but other questions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.evaluation.stored import StoredRun
from tricd_hf.records import changed_settings

_MUST_AGREE = ("model", "protocol", "prompt", "revision")
_SHOULD_AGREE = ("frames", "fps", "max_pixels", "sampling", "dtype", "generate")


def check_validation(
    path: Path | None,
    settings: Mapping[str, Any] | None = None,
    questions: Sequence[Question] = (),
) -> None:
    """Refuse a validation run that is none, or that does not suit these settings and questions."""
    if path is None:
        return
    folder = RunFolder(path)
    theirs = folder.record["settings"]
    ours = {name: settings.get(name) for name in _MUST_AGREE} if settings else {}
    if name := next(iter(changed_settings(theirs, ours, "revision")), None):
        raise TriCDError(
            f"The validation run {path} has another {name}: {theirs.get(name)!r}, not "
            f"{ours[name]!r}. Give one with the same, or leave out --validation."
        )
    shared = len(folder.questions) - len(_apart(folder.questions, questions))
    if questions and 2 * shared >= min(len(questions), len(folder.questions)):
        raise TriCDError(
            f"The validation run {path} has {shared:,} of the very questions to be judged. "
            "Give a run on other questions (--split validation), or leave out --validation."
        )
    if not any(folder.rows(method) for method in folder.methods):
        raise TriCDError(f"The validation run {path} has no answers yet. Let it run first.")


def open_validation(path: Path, run: StoredRun) -> tuple[StoredRun, list[str]]:
    """The validation run less any question that `run` has too, and what to know about it."""
    check_validation(path, run.settings, run.folder.questions)
    validation = StoredRun(RunFolder(path))
    notes = []
    if other := [n for n in _SHOULD_AGREE if validation.settings.get(n) != run.settings.get(n)]:
        notes.append(
            f"The validation run differs in {', '.join(other)}, which weakens its controls."
        )
    if validation.progress_notes():
        notes.append("The validation run is unfinished, which weakens its controls.")
    apart = _apart(validation.questions, run.folder.questions)
    if shared := len(validation.questions) - len(apart):
        notes.append(f"Validation questions left out, since this run has them too: {shared:,}.")
    if not apart:
        raise TriCDError(f"The validation run {path} has answered no question of its own yet.")
    validation.questions = apart
    return validation, notes


def _apart(questions: Sequence[Question], others: Sequence[Question]) -> list[Question]:
    """Ids may be mere row numbers, so questions are told apart by what they ask."""

    def content(q: Question) -> tuple[object, ...]:
        return q.video_id or q.video, q.start, q.end, q.question, q.options, q.answer

    taken = set(map(content, others))
    return [question for question in questions if content(question) not in taken]
