"""A run's answers as they stand, and what else their stored logits can answer."""

from collections.abc import Mapping
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.evaluation.jobs import Row, without_folder
from tricd_hf.scoring.benchmarks import rules_for
from tricd_hf.scoring.grader import Grader
from tricd_hf.scoring.score import split_descriptions

PLAIN, BLIND, TRICD = "plain", "blind", "tricd"
Rows = Mapping[str, Row]
"""A question's id -> its row."""


def any_logits(rows: Rows) -> bool:
    return any("logits" in row for row in rows.values())


def count_failed(rows: Rows) -> int:
    return sum("error" in row for row in rows.values())


def generated(rows: Rows) -> list[Row]:
    """The rows whose reply is a written text."""
    return [row for row in rows.values() if "logits" not in row and "error" not in row]


def _as_plain(row: Row) -> Row:
    """The row had only the original branch run."""
    if "logits" not in row:
        return row
    best = row["labels"][np.argmax(row["logits"]["original"])].capitalize()
    kept = {key: row[key] for key in ("id", "labels", "logits", "plausibility")}
    return kept | {"alpha_positive": 0, "alpha_negative": 0, "prediction": best}


class StoredRun:
    """The folder is read once, so that all figures agree while a run still writes to it.

    Where `plain` was not run, another method's original logits stand in for it.
    `questions` and `rows` are those that have a right answer, and `all_rows` has the others too.
    `by_group` is that of the `grader`.
    """

    def __init__(self, folder: RunFolder, by_group: bool = True) -> None:
        self.folder, self.by_group = folder, by_group
        self.definitions: Mapping[str, Mapping[str, Any]] = folder.record["methods"]
        self.settings: Mapping[str, Any] = folder.record["settings"]
        self.protocol = self.settings.get("protocol")
        others, self.described = split_descriptions(folder.questions)
        self.planned = [question for question in others if question.answer]
        self.rules = rules_for(self.planned, self.protocol)
        names = sorted(folder.methods, key=lambda name: name != PLAIN)
        self.all_rows: dict[str, Rows] = {name: folder.rows(name) for name in names}
        for q, rows in product(folder.questions, self.all_rows.values()):
            if "error" in rows.get(q.id, ()):  # Older runs stored the video's whole path.
                rows[q.id]["error"] = without_folder(rows[q.id]["error"], q)
        graded = {question.id for question in self.planned}
        self.rows: dict[str, Rows] = {
            method: {name: row for name, row in rows.items() if name in graded}
            for method, rows in self.all_rows.items()
        }
        reached = {name for rows in self.all_rows.values() for name in rows}
        self.reached = [q for q in folder.questions if q.id in reached] or folder.questions
        """Those that some method has reached, which in a finished run are all."""
        self.questions = [q for q in self.planned if q.id in reached] or self.planned
        self.contenders = [
            name
            for name, definition in self.definitions.items()
            if name not in (PLAIN, BLIND) and definition.get("sees_video", True)
        ]
        """The methods that claim to do better than plain decoding."""
        self.main = TRICD if TRICD in self.contenders else next(iter(self.contenders), None)
        sources = [self.rows[name] for name in self.contenders]
        sources = [rows for rows in sources if any_logits(rows) and not generated(rows)]
        if PLAIN not in self.rows and sources:
            plain = {name: _as_plain(row) for name, row in max(sources, key=len).items()}
            self.rows = {PLAIN: plain, **self.rows}

    @cached_property
    def grader(self) -> Grader:
        """All figures share it, so that each reply is read once."""
        return Grader(self.questions, self.protocol, self.by_group)

    def require(self, method: str) -> Rows:
        """The rows of a method that the user named."""
        if method not in self.rows:
            names = ", ".join(self.rows)
            raise TriCDError(f"{self.folder.path} has no method {method!r}. It has {names}.")
        return self.rows[method]

    def progress_notes(self) -> list[str]:
        """What a reader must know if the run is unfinished."""
        judged, planned = len(self.reached), len(self.folder.questions)
        notes = []
        if judged < planned:
            notes.append(
                f"The run is unfinished: these figures cover only {judged:,} of its {planned:,} "
                "questions. Repeat the eval command to go on."
            )
        if behind := [name for name in self.definitions if len(self.all_rows[name]) < judged]:
            notes.append(
                f"Unfinished: {', '.join(behind)}. What a method has not reached counts as wrong "
                "in its accuracy; a gain compares only the questions that both have reached."
            )
        return notes

    def replies(self, method: str) -> dict[str, str]:
        return {name: row["prediction"] for name, row in self.rows.get(method, {}).items()}
