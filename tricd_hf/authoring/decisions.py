"""A reviewer's file of decisions, and merging it into the questions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tricd_hf.authoring import marks
from tricd_hf.data import cells
from tricd_hf.data.question import TASKS, Question
from tricd_hf.data.tables import read_rows
from tricd_hf.errors import TriCDError, in_row
from tricd_hf.evaluation.jobs import by_footage, require_videos
from tricd_hf.files import content_digest, json_digest
from tricd_hf.progress import note
from tricd_hf.text.language import words
from tricd_hf.text.options import adversarial_letter

FORMAT_VERSION = 2
SHOWN = ("question", "options", "answer", "rationale", "types", "objects")
"""The fields of a question that the review page shows beside the clip."""
_CORRECTED = "corrected_"
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TEXT_FINGERPRINT_LENGTH = 12


@dataclass(frozen=True)
class ReviewDecision:
    """One row of a file of decisions. `changes` has the corrected fields by name."""

    valid: bool
    row: Mapping[str, Any]
    number: int
    changes: Mapping[str, Any]
    fingerprint: str


def fingerprints(questions: Sequence[Question]) -> dict[str, str]:
    """For each id, a digest of all that a reviewer sees, the video's content included.

    A decision follows its fingerprint, so it survives moved files and renumbered rows. Ids count
    only between questions that are otherwise equal.
    """
    require_videos(questions)
    seen = {
        q.id: json_digest(
            [q.video and content_digest(q.video), q.start, q.end, *(getattr(q, n) for n in SHOWN)]
        )
        for q in questions
    }
    copies = Counter(seen.values())
    return {name: json_digest([d, name]) if copies[d] > 1 else d for name, d in seen.items()}


def _text_fingerprint(question: Question) -> str:
    """The fingerprint of format 1, which knew nothing of the video."""
    shown = [question.question, question.options, question.answer]
    return json_digest(shown, _TEXT_FINGERPRINT_LENGTH)


def read_decisions(path: Path) -> dict[str, ReviewDecision]:
    """By id. A row with neither `valid` nor a correction is undecided, and is left out."""
    decisions: dict[str, ReviewDecision] = {}
    for number, row in read_rows(path, ("id", "valid")):
        with in_row(path, number):
            name, valid = cells.filled(row, "id"), cells.text(row["valid"])
            if name in decisions:
                first = decisions[name].number
                raise TriCDError(f"the id {name!r} is in row {first} too. Keep one decision.")
            if cells.text(row.get("format_version")) not in ("", "1", str(FORMAT_VERSION)):
                raise TriCDError("its format is unknown. Upgrade tricd_hf.")
            fingerprint = cells.text(row.get("fingerprint"))
            # The page writes "" for a deleted rationale. In a spreadsheet, that is an empty cell.
            is_from_page = fingerprint and path.suffix.lower() in _JSON_SUFFIXES
            changes = {
                column.removeprefix(_CORRECTED): value
                for column, value in row.items()
                if column.startswith(_CORRECTED)
                and value is not None
                and (value != "" or (is_from_page and column == "corrected_rationale"))
            }
            if valid or any(changes.values()):
                # pandas writes 1.0 in a column with gaps.
                is_valid = cells.flag(valid.removesuffix(".0") or "yes")
                decisions[name] = ReviewDecision(is_valid, row, number, changes, fingerprint)
    if not decisions:
        raise TriCDError(f"{path} holds no decisions. Add rows with an id, and yes or no as valid.")
    return decisions


def apply_decisions(
    questions: Sequence[Question], files: Sequence[Path]
) -> tuple[list[Question], dict[str, int]]:
    """Without the rejected questions. Those that nobody judged as they are now stay unchanged."""
    originals = {question.id: question for question in questions}
    outcomes: dict[str, Question | None] = {}
    for path in files:
        for name, decision in _fitting(path, questions).items():
            with in_row(path, decision.number):
                if name not in originals:
                    raise TriCDError(f"no question has the id {name!r}. Give the reviewed file.")
                outcome = _outcome(originals[name], decision)
                if outcomes.setdefault(name, outcome) != outcome:
                    raise TriCDError(f"an earlier file decides otherwise on {name!r}. Keep one.")
    counts = Counter(accepted=0, corrected=0, rejected=0, undecided=len(originals) - len(outcomes))
    for name, outcome in outcomes.items():
        as_written = outcome and replace(outcome, extra=originals[name].extra) == originals[name]
        counts["accepted" if as_written else "corrected" if outcome else "rejected"] += 1
    kept = [outcomes.get(question.id, question) for question in questions]
    if not any(kept):
        raise TriCDError("Every question is rejected, so none is left. Check the column valid.")
    return [question for question in kept if question], dict(counts)


def _fitting(path: Path, questions: Sequence[Question]) -> dict[str, ReviewDecision]:
    """The file's decisions on questions that have not changed since, by those questions' ids."""
    decisions = read_decisions(path)
    ids: dict[str, str] = {}
    if any(len(each.fingerprint) > _TEXT_FINGERPRINT_LENGTH for each in decisions.values()):
        ids = {fingerprint: name for name, fingerprint in fingerprints(questions).items()}
    unambiguous = _unambiguous_texts(questions)
    fitting, unfit = {}, []
    for name, decision in decisions.items():
        if not decision.fingerprint or decision.fingerprint == unambiguous.get(name):
            fitting[name] = decision
        elif decision.fingerprint in ids:
            fitting[ids[decision.fingerprint]] = decision
        else:
            unfit.append(name)
    problem = (
        f"{len(unfit):,} of the {len(decisions):,} decisions in {path} cannot be tied to a "
        f"question and clip as they are now (ids {', '.join(unfit[:5])}{'...' * (len(unfit) > 5)})."
        " Review those again, or to apply them by id alone, delete their fingerprints."
    )
    if not fitting:
        raise TriCDError(f"{problem} Is this the question file that was reviewed?")
    if unfit:
        note(problem)
    return fitting


def _unambiguous_texts(questions: Sequence[Question]) -> dict[str, str]:
    """Format 1's fingerprints, where the wording or the id tells which clip was shown."""
    clips = Counter(text for g in by_footage(questions) for text in set(map(_text_fingerprint, g)))
    return {
        q.id: text
        for q in questions
        if clips[text := _text_fingerprint(q)] == 1 or q.id.startswith(f"{Path(q.video_id).stem}-")
    }


def _outcome(question: Question, decision: ReviewDecision) -> Question | None:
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
    if question.options and "answer" not in changes and not decision.fingerprint:
        place = question.labels.index(question.answer)
        right = question.options[place]
        if right in corrected.options and corrected.options[place] != right:
            raise TriCDError(f"the right option, {right!r}, has moved. Add a corrected_answer.")
    extra = {**question.extra, marks.LABEL_SOURCE: marks.REVIEWED}
    if _text_fingerprint(corrected) != _text_fingerprint(question):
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
