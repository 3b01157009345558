"""Every attempt at a question, stored as it ends, so that none is paid for twice."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tricd_hf.authoring.drafts import Draft, validated
from tricd_hf.authoring.plan import Choices
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import write_questions
from tricd_hf.evaluation.resuming import refuse_changes
from tricd_hf.files import append_journal, digest, read_journal, replacing
from tricd_hf.records import check_format

FORMAT_VERSION = 1


class AttemptLog:
    """Lines of `attempts.jsonl`: the settings, drafts and verdicts, and digests of the output.

    An attempt ends as `accepted` or with a `fault`. A line with neither awaits its verdict.
    """

    def __init__(self, folder: Path, settings: Mapping[str, Any], retries: int) -> None:
        self._path, self._retries = folder / "attempts.jsonl", retries
        self._lock = threading.Lock()
        self._digests: set[str] = set()
        # All four go by a question's id. An unjudged draft was paid for, and awaits its verdict.
        self.begun: dict[str, Choices] = {}
        self.faults: dict[str, list[str]] = defaultdict(list)
        self.unjudged: dict[str, Any] = {}
        self.accepted: dict[str, Draft] = {}
        rows = read_journal(self._path)
        header = next(rows, None)
        # Written with the first attempt, so a start with a mistyped model binds nobody.
        self._header = [] if header else [{"format_version": FORMAT_VERSION, "settings": settings}]
        if header:
            check_format(header, FORMAT_VERSION, self._path, "Choose another --out.")
            refuse_changes(folder, header["settings"], settings)
        for row in rows:
            self._take(row)

    def is_open(self, planned: Question) -> bool:
        return planned.id not in self.accepted and len(self.faults[planned.id]) <= self._retries

    def record(self, planned: Question, **outcome: Any) -> None:
        row = {name: getattr(planned, name) for name in ("id", "task", "types", "answer")}
        self._append({**row, "attempt": len(self.faults[planned.id]), **outcome})

    def wrote(self, file: Path) -> bool:
        """Whether `file` is an earlier output that nobody has changed."""
        return digest(file.read_bytes()) in self._digests

    def write_output(self, file: Path, questions: Iterable[Question]) -> None:
        with replacing(file) as scratch:
            write_questions(scratch, questions)
            if not self.wrote(scratch):
                self._append({"output": digest(scratch.read_bytes())})

    def _append(self, row: dict[str, Any]) -> None:
        with self._lock:
            append_journal(self._path, [*self._header, row])
            self._header = []
            self._take(row)

    def _take(self, row: dict[str, Any]) -> None:
        if "output" in row:
            self._digests.add(row["output"])
            return
        name = row["id"]
        self.begun[name] = row["task"], tuple(row["types"]), row["answer"]
        self.unjudged[name] = row.get("draft")
        if "fault" in row:
            self.faults[name].append(row["fault"])
        elif row.get("accepted"):
            self.accepted[name] = validated(row["answer"], self.unjudged.pop(name))
