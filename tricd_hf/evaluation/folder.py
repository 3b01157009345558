"""The folder that `tricd eval` writes."""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tricd_hf import files
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import Job, Row, video_key
from tricd_hf.evaluation.resuming import ResultFolder, jobs_for, refuse_changes

RECORD, QUESTIONS, REPORT = "run.json", "questions.json", "report.html"
_LIBRARIES = ("tricd_hf", "torch", "transformers", "av", "numpy")


def questions_digest(questions: Sequence[Question]) -> str:
    """Of all but where the videos lie, so that a run can move to another machine."""
    return files.json_digest([{**asdict(question), "video": None} for question in questions])


def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


class RunFolder(ResultFolder):
    """What `eval` writes. Its record has `source`, `settings`, `methods` and `versions`."""

    record_name, format_version, row_keys = RECORD, 1, {"id", "prediction"}

    @property
    def methods(self) -> list[str]:
        return list(self.record["methods"])

    @cached_property
    def questions(self) -> list[Question]:
        file = self.path / QUESTIONS
        try:
            rows = json.loads(file.read_bytes())
            for row in rows:
                row.update(options=tuple(row["options"]), types=tuple(row["types"]))
                row["video"] = row["video"] and Path(row["video"])
            return [Question(**row) for row in rows]
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise TriCDError(
                f"{file} is missing or damaged. Repeat the eval command, which writes it anew."
            ) from error

    def rows(self, method: str) -> dict[str, Row]:
        """The method's row for each id."""
        return {row["id"]: row for row in self._journal(method)}

    def has_answers(self, *methods: str) -> bool:
        """Whether any of these methods has a row that did not fail."""
        return any("error" not in row for method in methods for row in self._journal(method))

    def preview(self, question: Question) -> Path:
        """A JPEG of the question's frames and saliency, which may be absent."""
        return self.path / "previews" / f"{video_key(question)}.jpg"

    def prepare(
        self,
        source: Mapping[str, Any],
        settings: Mapping[str, Any],
        methods: Mapping[str, Mapping[str, Any]],
        questions: Sequence[Question],
    ) -> None:
        """Start the folder, or check that it holds this very run and add the new methods.

        Only answers bind, so that a start that failed can be repeated with its mistake cured.
        """
        settings = {**settings, "questions": questions_digest(questions)}
        if self.is_started and self.has_answers(*self.methods):
            refuse_changes(self.path, self.record["settings"], settings)
            for name in filter(self.has_answers, set(methods) & set(self.methods)):
                self._refuse_other_method(name, self.record["methods"][name], methods[name])
            self._save(**self.record | {"methods": {**self.record["methods"], **methods}})
        else:
            for name in self.methods if self.is_started else ():
                self._rewrite(name, [])
                (self.path / f"{name}.jsonl").unlink()
            self._save(source=source, settings=settings, methods=methods, versions=_versions())
        rows = [asdict(question) for question in questions]
        files.write_text(self.path / QUESTIONS, json.dumps(rows, ensure_ascii=False, default=str))

    def jobs(self, methods: Sequence[str], questions: Sequence[Question]) -> list[Job]:
        """What these methods have left to do, failed questions included."""
        earlier = self.rows(methods[0]).values()
        done = {method: self.gather(method, keep_failed=False) for method in methods}
        if jobs := jobs_for(questions, done, earlier):
            versions = self.record["versions"]  # One that has changed is recorded as "1.0, 1.1".
            for name, now in _versions().items():
                used = [*versions.get(name, now).split(", "), now]
                versions[name] = ", ".join(dict.fromkeys(used))
            self._save(**self.record)
        return jobs

    def gather(self, method: str, *, keep_failed: bool = True) -> set[str]:
        """Make one file of the method's rows, in the questions' order. Returns their ids."""
        rows = self.rows(method)
        kept = [rows[question.id] for question in self.questions if question.id in rows]
        kept = [row for row in kept if keep_failed or "error" not in row]
        self._rewrite(method, kept)
        return {row["id"] for row in kept}

    def keep_preview(self, question: Question, picture: bytes) -> None:
        """One with saliency is the larger, and is kept when a method without any is added."""
        file = self.preview(question)
        if not file.exists() or len(picture) > file.stat().st_size:
            files.write_bytes(file, picture)
