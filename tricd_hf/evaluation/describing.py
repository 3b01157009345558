"""Describing many videos, or checking their captions, into a folder that resumes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tricd_hf import files
from tricd_hf.backends.endpoint.failures import EndpointError
from tricd_hf.data.question import Question
from tricd_hf.decoding.answering import Task
from tricd_hf.display import counted
from tricd_hf.driver.checking import check_text
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.footage import Footage
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.description_folder import ROWS, DescriptionFolder, failure, head, result
from tricd_hf.evaluation.folder import REPORT
from tricd_hf.evaluation.jobs import Job, NewRows, Row, failed_row
from tricd_hf.evaluation.report.page import write_descriptions_page
from tricd_hf.methods.base import check_range
from tricd_hf.progress import note
from tricd_hf.text.questions import search_queries
from tricd_hf.text.sentences import sentences
from tricd_hf.video.picture import preview
from tricd_hf.video.reading import video_length
from tricd_hf.video.stretches import stretches


@dataclass(frozen=True)
class Describer:
    """Fills a description folder.

    Args:
        folder: Where the results go.
        driver: Describes and checks.
        threshold: The support below which a claim is flagged.
        vocabulary: A file of things to look for in captions, instead of the built-in ones.
        task: The prompt and the method that describe; None to check the given captions.
        every: As for `stretches`.
    """

    folder: DescriptionFolder
    driver: Driver
    threshold: float
    vocabulary: Path | None = None
    task: Task | None = None
    every: float | None = None

    def run(self, questions: Sequence[Question]) -> list[Row]:
        """Do what the folder lacks of these videos or captions, and return all its rows."""
        check_range("threshold", self.threshold, 1)
        folder, task = self.folder, self.task
        settings = self.driver.model.settings.stored() | {
            "prompt": task and task[0].question,
            "threshold": self.threshold,
            "vocabulary": self.vocabulary and files.content_digest(self.vocabulary),
        }

        def plan() -> list[Job]:
            named = [replace(q, video_id=folder.name_of(q.video_file)) for q in questions]
            if task:
                return folder.plan(self._cut(named), settings, task[1].describe())
            return folder.plan(named, settings, {})

        def finish() -> list[Row]:
            write_descriptions_page(folder, rows := folder.gather(), folder.path / REPORT)
            return rows

        work = partial(self.driver.model.results, read=self._read, work=self._job_rows)
        return folder.fill(plan, work, finish)

    def _cut(self, videos: Sequence[Question]) -> list[Question]:
        """Each video whole, or as its stretches."""
        digests = self.folder.digests(whole.video for whole in videos)
        known, parts, counts = self.folder.remembered, {}, []
        for whole in videos:
            try:
                key = f"seconds of {digests[whole.video]}"
                known[key] = seconds = known.get(key) or video_length(whole.video_file)[0]
            except (TriCDError, OSError):
                seconds = 0  # It will fail by itself, when it is read.
            start, end = whole.start or 0.0, min(whole.end or math.inf, seconds)
            bounds = stretches(start, end, self.every, self.driver.model.settings.frames)
            counts += [len(bounds)] if bounds else []
            uncut = [(start, end) if whole.start and start < end else (whole.start, whole.end)]
            for first, last in bounds or uncut:
                name = whole.video_id + (f"#t={first or 0:.10g},{last:.10g}" if last else "")
                parts[name] = replace(whole, id=name, start=first, end=last)
        if counts and self.every is None:
            note(
                f"Long videos are described in stretches: {sum(counts):,} for "
                f"{counted(len(counts), 'video')}. --every sets their length; 0 keeps them whole."
            )
        return list(parts.values())

    def _job_rows(self, job: Job, read: Callable[[], Footage]) -> NewRows:
        rows = []
        for question in (q for q in job.questions if q.id in job.pending[ROWS]):
            try:
                rows.append(self._row(question, read()))
            except EndpointError:  # The run stops, and keeps the rows that it has.
                break
            except Exception as error:
                reason = failed_row(question, error)["error"]
                rows.append(failure(head(question), question.question or None, reason))
        return {ROWS: rows}

    def _read(self, job: Job) -> Footage:
        question = job.questions[0]
        if "\\x" in question.video_id and "\\x" not in str(question.video):
            raise TriCDError("Its name is not UTF-8, so no row can hold it. Rename it.")
        footage = self.driver.footage(
            question.video_file, question.start, question.end, progress=False
        )
        if not footage.is_searched(True):
            footage.frames()
        return footage

    def _row(self, question: Question, footage: Footage) -> Row:
        """All use of the model. Texts that were checked on the same frames share their picture."""
        text, more = question.question, {}
        if self.task:
            seen = [self.driver.frames_for(footage, self.task)]
            if text:
                checked = check_text(self.driver.model, footage, text, self.threshold, seen=seen[0])
            else:
                answer = self.driver.describe(footage, *self.task, self.threshold)
                assert answer.checked is not None
                checked, more = answer.checked, {"stopped": answer.stopped}
        else:
            checked = self.driver.check(footage, text, self.threshold, self.vocabulary)
            queries = [search_queries(text[start:end]) for start, end in sentences(text)] or [[]]
            seen = [footage.frames(own, may_search=True) for own in queries]
        picture = f"previews/{files.json_digest([question.extra, checked.times])}.jpg"
        if not (self.folder.path / picture).exists():
            videos = [frames.video for frames in seen if frames]
            at = {t: f for v in videos for t, f in zip(v.timestamps, v.frames, strict=True)}
            sheet = preview({"frames": [at[t] for t in sorted(at)]}, videos[0].frames, sorted(at))
            files.write_bytes(self.folder.path / picture, sheet)
        return result(head(question), checked, picture) | more
