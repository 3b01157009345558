"""From the questions of a run to its rows, through the driver."""

import gc
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch

from tricd_hf.backends.endpoint.failures import EndpointError
from tricd_hf.data.question import Question
from tricd_hf.decoding.answer import Answer
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.footage import Footage
from tricd_hf.driver.served_model import ServedModel
from tricd_hf.driver.settings import SEARCH
from tricd_hf.evaluation.connection import as_finished
from tricd_hf.evaluation.jobs import Job, Result, Row, failed_row, read_ahead
from tricd_hf.methods.formula import mix_labels
from tricd_hf.methods.illustration import saliency_rows
from tricd_hf.methods.prompting import closed_prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.methods.variant import Variant
from tricd_hf.text.reasoning import split_reasoning
from tricd_hf.video.picture import preview

Cell = tuple[str, Question]
"""A method's name and a question."""


class Evaluator:
    """Whatever goes wrong fails only the question and the method that it concerns.

    Args:
        driver: Answers the questions.
        resolvers: The methods.
    """

    def __init__(self, driver: Driver, resolvers: Sequence[MethodResolver]) -> None:
        self.driver, self.settings = driver, driver.model.settings
        self.resolvers = {resolver.method.name: resolver for resolver in resolvers}

    def describe(self, method: str) -> dict[str, Any]:
        """All that defines the method, as JSON values. It loads no model."""
        return self.resolvers[method].describe()

    def classes(self, method: str) -> list[type]:
        """Those that decide a method's answers, and that a plugin may define."""
        family = getattr(self.driver.model, "family_class", object)
        return [*self.resolvers[method].classes, family]

    def answer(self, jobs: Sequence[Job]) -> Iterator[Result]:
        if isinstance(model := self.driver.model, ServedModel):
            # One pool of questions for all videos is full whether they have one question or fifty.
            with ThreadPoolExecutor(model.concurrency) as pool:
                work = partial(self._result, pool=pool)
                yield from as_finished(work, jobs, model.concurrency, model.client)
        elif jobs:
            self._check_model(jobs)
            yield from (self._result(*each) for each in read_ahead(jobs, self._read))

    def _check_model(self, jobs: Sequence[Job]) -> None:
        """A model that cannot load, or that always reasons first, is no fault of one video."""
        with self.driver.model.open(None) as backend:
            if any(self.settings.prompt_for(q).labels for job in jobs for q in job.questions):
                backend.score([(closed_prompt("Is snow white?"), Variant())])

    def _read(self, job: Job) -> Footage | None:
        if not any(self.resolvers[name].method.sees_video for name in job.pending):
            return None
        first = job.questions[0]
        footage = self.driver.footage(first.video_file, first.start, first.end)
        footage.frames()
        return footage

    def _result(
        self, job: Job, reading: Future[Footage | None] | None = None, pool: Executor | None = None
    ) -> Result:
        # Closed questions are all asked again, so that a resumed run has the same batches.
        alike = not (pool or self.settings.generate or self.settings.sampling == SEARCH)
        cells = [
            (name, question)
            for name, pending in job.pending.items()
            for question in job.questions
            if question.id in pending or (alike and question.labels)
        ]
        rows: dict[str, list[Row]] = {name: [] for name in job.pending}
        try:
            footage = reading.result() if reading else self._read(job)
        except Exception as error:
            footage = None
            for name, question in cells:
                if self.resolvers[name].method.sees_video:
                    rows[name].append(failed_row(question, error))
            cells = [cell for cell in cells if not self.resolvers[cell[0]].method.sees_video]
        if pool or self.settings.sampling == SEARCH:
            # A question's methods run in turn, so that they share what they have in common.
            def one(question: Question) -> list[tuple[str, Row]]:
                own = [cell for cell in cells if cell[1] is question]
                return [row for cell in own for row in self._rows(footage, [cell])]

            answered = [
                row for own in (pool.map if pool else map)(one, job.questions) for row in own
            ]
        else:
            cells.sort(key=lambda cell: not self.resolvers[cell[0]].method.sees_video)
            answered = self._rows(footage, cells)
        for name, row in answered:
            rows[name].append(row)
        seen = [self.resolvers[name] for name, row in answered if row.get("frames")]
        if not (footage and seen) or self.settings.sampling == SEARCH:
            return Result(job, rows)  # After a search, no one picture is true of all questions.
        return Result(job, rows, self._preview(footage, seen))

    def _rows(self, footage: Footage | None, cells: Sequence[Cell]) -> list[tuple[str, Row]]:
        tasks = [(self.settings.prompt_for(q), self.resolvers[name]) for name, q in cells]
        try:
            answers = self.driver.ask(footage, tasks)
            return [(n, answered_row(q, a)) for (n, q), a in zip(cells, answers, strict=True)]
        except EndpointError:  # The run stops, and this question is given up with all the others.
            return []
        except Exception as error:
            if len(cells) == 1:
                return [(cells[0][0], failed_row(cells[0][1], error))]
        gc.collect()
        torch.cuda.empty_cache()
        half = len(cells) // 2
        return self._rows(footage, cells[:half]) + self._rows(footage, cells[half:])

    def _preview(self, footage: Footage, resolvers: Sequence[MethodResolver]) -> bytes:
        video = footage.video
        rows = {"frames": video.frames}
        if dinos := [each.saliency_model for each in resolvers if each.saliency_model is not None]:
            # A picture is not worth the video's answers.
            with suppress(RuntimeError, MemoryError), self.driver.model.open(video) as backend:
                rows = {"frames": backend.video.frames} | saliency_rows(backend.video, dinos[0])
        return preview(rows, video.frames, video.timestamps)


def answered_row(question: Question, answer: Answer) -> Row:
    """An answer as a run folder stores it."""
    text = split_reasoning(answer.text)[1] if question.kind == "description" else answer.text
    weights = ("alpha_positive", "alpha_negative", "plausibility")
    row = {"id": question.id, "prediction": text, "frames": len(answer.times), **answer.to_dict()}
    row |= {name: getattr(answer, name) for name in ("beta", *weights)}
    for name in (
        "probabilities",
        "abstained",
        *(() if answer.rule else ("rule", "questions", "margins")),
    ):
        del row[name]
    if answer.generated:  # Not every server counts its tokens.
        return row | {"new_tokens": answer.new_tokens or None, "stopped": answer.stopped}
    row |= {"labels": list(question.labels), "logits": answer.logits}
    if answer.rule or not np.allclose(answer.mixed, _by_formula(answer)):
        # The alphas cannot give these again. JSON has no -inf, so null marks a label cut off.
        row["mixed"] = [value if math.isfinite(value) else None for value in answer.mixed]
    return row


def _by_formula(answer: Answer) -> np.ndarray:
    weights = (answer.alpha_positive, answer.alpha_negative, answer.plausibility)
    return mix_labels(answer.logits, *weights)
