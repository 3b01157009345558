"""Users' own files of questions."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import cache, lru_cache, partial
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from tricd_hf.data import cells
from tricd_hf.data.layouts import to_own_layout
from tricd_hf.data.question import TASKS, Question
from tricd_hf.data.tables import NumberedRows, claim_id, read_rows
from tricd_hf.errors import TriCDError, in_row, row_error
from tricd_hf.files import json_lines, user_path, write_text
from tricd_hf.text.options import adversarial_option

_REQUIRED = ("video|video_name|image|prediction", "question|text")
_NO_ANSWER = (
    "Give one in the column answer, or for a description the objects, or pass a second file as "
    "--references. To only collect replies, use `tricd eval --no-answers`."
)
_COLUMNS = dict.fromkeys(field.name for field in fields(Question) if field.name != "extra")
_OPTION_COLUMN = re.compile(r"(?:(?:option|choice)_?)?\(?([a-z])[.):]?")
_OTHER_OPTIONS = re.compile(r"option|candidates|(?:option|choice|a)_?\d")
_ASKS_YES_OR_NO = re.compile(r"(?i)^(?:is|are|was|were|do|does|did|has|have)\b|是否|吗[?？]?$")
_VIDEO_SUFFIXES = (".mp4", ".mkv", ".webm", ".mov", ".avi")


def read_questions(
    path: str | Path, *, require_answers: bool = True, references: str | Path | None = None
) -> list[Question]:
    """The questions of a JSON Lines, JSON, CSV, TSV, xlsx or Parquet file, in its order."""
    path = Path(path)
    if require_answers and references is None:
        references = _answers_beside(path)
    rows = read_rows(path, _REQUIRED) if references is None else _joined(path, references)
    locate = cache(partial(video_path, path.absolute().parent, listing=cache(_listing)))
    questions: list[Question] = []
    seen: dict[str, int] = {}
    spellings: dict[tuple[str, str], str] = {}

    def spell(column: str, name: str) -> str:
        """Names that differ only in letter case are one group, under the first spelling."""
        return spellings.setdefault((column, name.casefold()), name)

    for number, row in rows:
        with in_row(path, number):
            columns = ", ".join(row)
            to_own_layout(row)
            row.setdefault("id", row.get("question_id", row.get("qid", len(questions) + 1)))
            claim_id(seen, cells.filled(row, "id"), number)
            question = _question(row, locate, spell)
            if require_answers and not question.answer and question.kind != "description":
                raise TriCDError(f"it has no answer. Its columns: {columns}. {_NO_ANSWER}")
            questions.append(question)
    if not questions:
        raise TriCDError(f"{path} holds no questions. Add rows with video, question, answer.")
    return questions


def write_questions(path: str | Path, questions: Iterable[Question]) -> None:
    """Write JSON Lines that `read_questions` reads back, with paths relative to the file."""
    path = Path(path)
    write_text(path, json_lines(_row(question, path.parent.resolve()) for question in questions))


def _answers_beside(path: Path) -> Path | None:
    """ActivityNet-QA keeps the answers to test_q.json, which has none, in test_a.json."""
    beside = path.parent / re.sub(r"(?<=[-_.])q(?=\.\w+$)", "a", path.name)
    if beside == path or not beside.is_file():
        return None
    columns = {name for _, row in read_rows(path, _REQUIRED) for name in row}
    return beside if columns.isdisjoint(("answer", "objects", "label")) else None


def _joined(path: Path, references: str | Path) -> NumberedRows:
    """The file's rows, each with the answer and the further columns of its id in `references`."""

    def name_of(row: dict[str, Any]) -> str:
        return str(row["id" if "id" in row else "question_id"]).strip()

    right: dict[str, dict[str, Any]] = {}
    seen: dict[str, int] = {}
    for number, row in read_rows(references, ("id|question_id", "answer")):
        with in_row(references, number):
            claim_id(seen, name_of(row), number)
        right[name_of(row)] = row
    for number, row in read_rows(path, ("id|question_id", *_REQUIRED)):
        if (name := name_of(row)) not in right:
            raise row_error(path, number, f"{references} has no answer to {name!r}. Add it.")
        yield number, right[name] | row | {"answer": right[name]["answer"]}


def _listing(folder: Path) -> frozenset[str]:
    return frozenset(path.name for path in folder.glob("*"))


def video_path(
    folder: Path, cell: str, listing: Callable[[Path], frozenset[str]] = _listing
) -> Path | None:
    """Where the video in a cell lies. `listing` gives the names in a folder."""
    if not cell:
        return None
    path = Path(cell.replace("\\", "/"))
    if cell.startswith("~/"):
        path = user_path(path)
    elif ".." in path.parts:  # It is relative to where the file really lies, also through a link.
        path = Path(os.path.normpath(folder.resolve() / path))
    else:
        path = folder / path
    if path.suffix or path.name in (names := listing(path.parent)):
        return path
    # Benchmarks leave out the suffix, and ActivityNet also the "v_" of its files' names.
    spelt = (f"{start}{path.name}{end}" for start in ("", "v_") for end in _VIDEO_SUFFIXES)
    return next((path.parent / name for name in spelt if name in names), path)


def _question(
    row: dict[str, Any], locate: Callable[[str], Path | None], spell: Callable[[str, str], str]
) -> Question:
    """Build the question. Columns that have other names are taken out of `row`."""
    row["video"] = cells.file_name(row["video"])
    # Questions that were loaded without their videos still know which video they are about.
    clip = row["video"] if row.get("video_id") else cells.filled(row, "video")
    options = _options(row)
    if row.get("types") not in (None, ""):
        types = cells.names(row["types"])
    else:
        types = cells.names(row.pop("category", None), separators="|\n")
    is_text = str(row.get("kind")).lower() == "text" and bool(row.pop("kind"))
    answer = cells.text(row.get("answer"))
    if options:
        answer, task = answer and cells.letter(answer, options), "mcqa"
    elif not answer:
        task = "open"
        if row.get("objects") not in (None, ""):
            row["objects"], task = cells.objects(row["objects"]), "description"
    elif is_text:
        task = "text"
    elif meaning := cells.yes_or_no(answer):
        answer, task = meaning, "ynqa"
    else:
        answer, task = _number(answer, row), "number"
    if task.endswith("qa"):
        task = ("c_" if len(types) > 1 else "s_") + task
    task = cells.text(row.get("task")) or task
    start, end = cells.seconds(row.get("start")), cells.seconds(row.get("end"))
    if start is not None and end is not None and end < start:
        raise TriCDError(f"the end ({end:g} s) is before the start ({start:g} s). Swap them.")
    marked = row.get("adversarial") not in (None, "")
    is_trap = cells.flag(row["adversarial"]) if marked else adversarial_option(options) is not None
    return Question(
        id=cells.text(row["id"]),
        question=cells.filled(row, "question"),
        answer=answer,
        video=locate(clip),
        video_id=cells.text(row.get("video_id")) or clip.replace("\\", "/").removeprefix("./"),
        options=options,
        task=spell("task", task.lower() if task.lower() in TASKS else task),
        domain=spell("domain", cells.text(row.get("domain"))),
        types=tuple(dict.fromkeys(spell("types", name) for name in types)),
        adversarial=is_trap,
        rationale=cells.text(row.get("rationale")),
        start=start,
        end=end,
        extra={name: value for name, value in row.items() if name not in _COLUMNS},
    )


def _options(row: dict[str, Any]) -> tuple[str, ...]:
    listed = cells.options(row["options"] if "options" in row else row.pop("choices", None))
    if listed:
        return listed
    columns = _option_columns(tuple(row))
    return cells.options({letter: row.pop(name) for letter, name in columns.items()})


@lru_cache(maxsize=64)
def _option_columns(names: tuple[str, ...]) -> dict[str, str]:
    """Letter -> column. One gap is a mistake to report; x and y further on are the user's own."""
    columns = {match[1]: name for name in names if (match := _OPTION_COLUMN.fullmatch(name))}
    run = "".join(a if a in columns else "-" for a in ascii_lowercase).split("--")[0]
    return {a: columns[a] for a in run if a in columns} if "a" in columns else {}


def _number(answer: str, row: dict[str, Any]) -> str:
    """A number may also stand for yes or no, or for one of some options that were not found."""
    if (number := cells.number(answer)) is None:
        raise TriCDError(
            f"the answer {answer[:60]!r} is not yes, no or a number, and the row has no options. "
            'Correct it, add the options, or for a free-text answer put "text" in a column "kind".'
        )
    if row.get("task") == "number":
        return number
    for name, value in row.items():
        if value and _OTHER_OPTIONS.fullmatch(name):
            raise TriCDError(
                f"the column {name!r} seems to hold options. "
                "Name it options, or name the columns A, B, C, and give the answer's letter."
            )
    if number in ("0", "1") and _ASKS_YES_OR_NO.search(cells.text(row["question"])):
        raise TriCDError(
            f"the answer is {number}, but the question seems to ask for yes or no. "
            'Write the word, or put "number" in a column "task".'
        )
    return number


def _row(question: Question, folder: Path) -> dict[str, Any]:
    row = {name: getattr(question, name) for name in _COLUMNS}
    if question.video is not None:
        video = question.video.parent.resolve() / question.video.name
        row["video"] = Path(os.path.relpath(video, folder)).as_posix()
    if not all(question.options) or cells.without_letters(question.options) != question.options:
        # Reading drops one set of letters, which must not be part of the text.
        row["options"] = [f"{a}. {b}" for a, b in zip(question.labels, row["options"], strict=True)]
    if question.kind in ("text", "number") and not cells.PLAIN_NUMBER.fullmatch(question.answer):
        row["kind"] = "text"  # Otherwise reading would refuse "1,200", and respell "1,5".
    # Left out, these would be derived from other columns on reading.
    stated = {"video", "types", *(["adversarial"] if question.options or question.task else [])}
    row = {name: v for name, v in row.items() if name in stated or v or isinstance(v, float)}
    # An id that is only the video's absolute path would tell of this machine.
    name = user_path(question.video_id)
    if row.get("video_id") == row["video"] or (name.is_absolute() and name == question.video):
        del row["video_id"]
    return {**row, **question.extra}
