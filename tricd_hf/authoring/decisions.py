"""A reviewer's file of decisions, and merging it into the questions."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tricd_hf.authoring import marks
from tricd_hf.authoring.languages import words
from tricd_hf.data import cells
from tricd_hf.data.question import TASKS, Question
from tricd_hf.data.tables import read_rows, row_error
from tricd_hf.errors import TriCDError
from tricd_hf.text.adversarial import adversarial_letter

FORMAT_VERSION = 1
_CORRECTED = "corrected_"
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


@dataclass(frozen=True)
class Decision:
    valid: bool
    row: Mapping[str, Any]
    number: int
    changes: Mapping[str, Any]
    """The corrected fields of the question, by name."""


def fingerprint(question: Question) -> str:
    """Of what a reviewer judges, so that a decision cannot land on a question that has changed."""
    shown = [question.question, question.options, question.answer]
    return hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:12]


def read_decisions(path: Path) -> dict[str, Decision]:
    """By id. A row with neither `valid` nor a correction is undecided, and is left out."""
    decisions: dict[str, Decision] = {}
    for number, row in read_rows(path, ("id", "valid")):
        try:
            name, valid = cells.text(row["id"]), cells.text(row["valid"])
            if not name:
                raise TriCDError("the id is empty. Fill it in, or delete the row.")
            if name in decisions:
                first = decisions[name].number
                raise TriCDError(f"the id {name!r} is in row {first} too. Keep one decision.")
            if cells.text(row.get("format_version")) not in ("", str(FORMAT_VERSION)):
                raise TriCDError("its format is unknown. Upgrade tricd_hf.")
            changes = _changes(row, path)
            if valid or any(changes.values()):
                # pandas writes 1.0 in a column with gaps.
                is_valid = cells.flag(valid.removesuffix(".0") or "yes")
                decisions[name] = Decision(is_valid, row, number, changes)
        except TriCDError as error:
            raise row_error(path, number, error) from None
    if not decisions:
        raise TriCDError(f"{path} holds no decisions. Add rows with an id, and yes or no as valid.")
    return decisions


def apply_decisions(
    questions: Sequence[Question], files: Sequence[Path]
) -> tuple[list[Question], dict[str, int]]:
    """Without the rejected questions. Those that nobody judged stay as they are."""
    originals = {question.id: question for question in questions}
    outcomes: dict[str, Question | None] = {}
    for path in files:
        for name, decision in read_decisions(path).items():
            try:
                if name not in originals:
                    raise TriCDError(f"no question has the id {name!r}. Give the reviewed file.")
                outcome = _outcome(originals[name], decision)
                if outcomes.setdefault(name, outcome) != outcome:
                    raise TriCDError(f"an earlier file decides otherwise on {name!r}. Keep one.")
            except TriCDError as error:
                raise row_error(path, decision.number, error) from None
    counts = Counter(accepted=0, corrected=0, rejected=0, undecided=len(originals) - len(outcomes))
    for name, outcome in outcomes.items():
        as_written = outcome and replace(outcome, extra=originals[name].extra) == originals[name]
        counts["accepted" if as_written else "corrected" if outcome else "rejected"] += 1
    kept = [outcomes.get(question.id, question) for question in questions]
    if not any(kept):
        raise TriCDError("Every question is rejected, so none is left. Check the column valid.")
    return [question for question in kept if question], dict(counts)


def _changes(row: Mapping[str, Any], path: Path) -> dict[str, Any]:
    changes = {
        name.removeprefix(_CORRECTED): value
        for name, value in row.items()
        if name.startswith(_CORRECTED) and value not in (None, "")
    }
    # The page writes "" for a deleted rationale. In a spreadsheet, that is a cell left empty.
    is_from_page = row.get("fingerprint") and path.suffix.lower() in _JSON_SUFFIXES
    if is_from_page and row.get(f"{_CORRECTED}rationale") == "":
        changes["rationale"] = ""
    return changes


def _outcome(question: Question, decision: Decision) -> Question | None:
    if cells.text(decision.row.get("fingerprint")) not in ("", fingerprint(question)):
        raise TriCDError(
            f"question {question.id!r} has changed since its review. Give the reviewed file."
        )
    changes = decision.changes
    if not decision.valid:
        if any(changes.values()):
            raise TriCDError(
                "it is both rejected and corrected. Write yes, or drop the correction."
            )
        return None
    corrected = _corrected(question, changes)
    _refuse_edited_copies(question, corrected, decision.row)
    # The page shows which option is marked. A spreadsheet leaves the letter behind unseen.
    if question.options and "answer" not in changes and not decision.row.get("fingerprint"):
        place = question.labels.index(question.answer)
        right = question.options[place]
        if right in corrected.options and corrected.options[place] != right:
            raise TriCDError(f"the right option, {right!r}, has moved. Add a corrected_answer.")
    extra = {**question.extra, marks.LABEL_SOURCE: marks.REVIEWED}
    if fingerprint(corrected) != fingerprint(question):
        extra.pop(marks.ALSO_RIGHT, None)  # It answered the question as it was.
    return replace(corrected, extra=extra)


def _refuse_edited_copies(question: Question, corrected: Question, row: Mapping[str, Any]) -> None:
    """A sheet may repeat a question's columns. An edit made there would be lost, yet reviewed."""

    def wording(one: Question) -> list[list[str]]:
        return [words(text) for text in (one.question, one.answer, *one.options)]

    def repeats(known: Question, name: str) -> bool:
        try:
            return wording(_corrected(known, {name: row[name]})) == wording(known)
        except TriCDError:
            return False

    for name in ("question", "options", "answer"):
        is_filled = row.get(name) not in (None, "", [])
        if is_filled and not (repeats(question, name) or repeats(corrected, name)):
            raise TriCDError(
                f"the column {name} differs from question {question.id!r}. "
                f"Give the reviewed file, or put the change in a column corrected_{name}."
            )


def _corrected(question: Question, changes: Mapping[str, Any]) -> Question:
    readers: dict[str, Any] = {"options": cells.options, "types": cells.names}
    readers |= dict.fromkeys(("question", "answer", "rationale"), cells.text)
    if unknown := changes.keys() - readers.keys():
        raise TriCDError(f"only {', '.join(readers)} can be corrected, not {min(unknown)}.")
    new = replace(question, **{name: readers[name](value) for name, value in changes.items()})
    if bool(new.options) != bool(question.options):
        raise TriCDError("a correction cannot add or remove all options. Reject the question.")
    if new.options:
        new = replace(new, answer=cells.letter(new.answer, new.options))
    elif "answer" in changes and question.kind == "description":
        raise TriCDError("a description has no answer to correct. Edit its objects in the file.")
    elif "answer" in changes and question.kind != "text":
        answer = (cells.yes_or_no if question.kind == "yes_no" else cells.number)(new.answer)
        if answer is None:
            raise TriCDError(f"the answer {new.answer!r} does not fit. It was {question.answer}.")
        new = replace(new, answer=answer)
    if "options" in changes:
        new = replace(new, adversarial=adversarial_letter(new) is not None)
    if "types" in changes and new.task in TASKS:
        new = replace(new, task=("c" if len(new.types) > 1 else "s") + new.task[1:])
    return new
