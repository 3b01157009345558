"""Every attempt at a question, stored as it ends, so that none is paid for twice."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tricd_hf.authoring.drafts import Draft, validated
from tricd_hf.authoring.plan import QuestionSpec
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import write_questions
from tricd_hf.evaluation.folder import refuse_changes
from tricd_hf.files import append_journal, check_format, read_journal, replacing

FORMAT_VERSION = 1


class AttemptLog:
    """Lines of `attempts.jsonl`: the settings, drafts and verdicts, and digests of the output.

    An attempt ends as `accepted` or with a `fault`. A line with neither awaits its verdict.
    """

    def __init__(self, folder: Path, settings: Mapping[str, Any], retries: int) -> None:
        self._path, self._retries = folder / "attempts.jsonl", retries
        self._lock = threading.Lock()
        self._rows: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
        self._digests: set[str] = set()
        self.specs: dict[str, QuestionSpec] = {}
        rows = read_journal(self._path)
        header = next(rows, None)
        # Written with the first attempt, so a start with a mistyped model binds nobody.
        self._header = [] if header else [{"format_version": FORMAT_VERSION, "settings": settings}]
        if header:
            check_format(header, FORMAT_VERSION, self._path, "Choose another --out.")
            refuse_changes(folder, header["settings"], settings)
        for row in rows:
            self._take(row)

    def of(self, spec: QuestionSpec) -> list[dict[str, Any]]:
        with self._lock:
            return list(self._rows[spec.id].values())

    def accepted(self, spec: QuestionSpec) -> Draft | None:
        rows = [row for row in self.of(spec) if row.get("accepted")]
        return validated(spec, rows[0]["draft"]) if rows else None

    def faults(self, spec: QuestionSpec) -> list[str]:
        return [row["fault"] for row in self.of(spec) if "fault" in row]

    def is_open(self, spec: QuestionSpec) -> bool:
        return not self.accepted(spec) and len(self.faults(spec)) <= self._retries

    def record(self, spec: QuestionSpec, attempt: int, **outcome: Any) -> None:
        self._append({**asdict(spec), "attempt": attempt, **outcome})

    def wrote(self, file: Path) -> bool:
        """Whether `file` is an earlier output that nobody has changed."""
        return _digest(file) in self._digests

    def write_output(self, file: Path, questions: Iterable[Question]) -> None:
        with replacing(file) as scratch:
            write_questions(scratch, questions)
            if not self.wrote(scratch):
                self._append({"output": _digest(scratch)})

    def _append(self, row: dict[str, Any]) -> None:
        with self._lock:
            append_journal(self._path, [*self._header, row])
            self._header = []
            self._take(row)

    def _take(self, row: dict[str, Any]) -> None:
        if "output" in row:
            self._digests.add(row["output"])
        else:
            self.specs[row["id"]] = QuestionSpec(
                row["id"], row["task"], tuple(row["types"]), row["answer"]
            )
            self._rows[row["id"]][row["attempt"]] = row


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16]
