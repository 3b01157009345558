"""Every attempt at a question, stored as it ends, so that none is paid for twice."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tricd_hf.authoring.plan import Slot
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import write_questions
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import refuse_changes
from tricd_hf.files import append_journal, read_journal, replacing

FORMAT_VERSION = 1


class Attempts:
    """Lines of `attempts.jsonl`: the settings, drafts and verdicts, and digests of the output.

    An attempt ends as `accepted` or with a `fault`. A line with neither awaits its verdict.
    """

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        self._path = folder / "attempts.jsonl"
        self._lock = threading.Lock()
        self._rows: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
        self._digests: set[str] = set()
        self.slots: dict[str, Slot] = {}
        rows = read_journal(self._path)
        header = next(rows, None)
        # Written with the first attempt, so a start with a mistyped model binds nobody.
        self._header = [] if header else [{"format_version": FORMAT_VERSION, "settings": settings}]
        if header:
            if header.get("format_version") != FORMAT_VERSION:
                raise TriCDError(f"{self._path} has an unknown format. Upgrade tricd_hf.")
            refuse_changes(folder, header["settings"], settings)
        for row in rows:
            self._take(row)

    def of(self, slot: Slot) -> list[dict[str, Any]]:
        with self._lock:
            return list(self._rows[slot.id].values())

    def record(self, slot: Slot, attempt: int, **outcome: Any) -> None:
        self._append({**asdict(slot), "attempt": attempt, **outcome})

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
            self.slots[row["id"]] = Slot(row["id"], row["task"], tuple(row["types"]), row["answer"])
            self._rows[row["id"]][row["attempt"]] = row


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16]
