"""From the questions of a run to its rows, through the driver."""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from tricd_hf.backends.endpoint.failures import EndpointError
from tricd_hf.data.question import Question
from tricd_hf.decoding.answer import Answer
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.footage import Footage
from tricd_hf.driver.served_model import ServedModel
from tricd_hf.driver.settings import SEARCH
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.evaluation.inputs import bind_inputs
from tricd_hf.evaluation.jobs import Job, NewRows, Row, failed_row
from tricd_hf.evaluation.source import Source
from tricd_hf.methods.formula import mix_labels
from tricd_hf.methods.illustration import saliency_rows
from tricd_hf.methods.prompt import closed_prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.methods.variant import Variant
from tricd_hf.text.reasoning import split_reasoning
from tricd_hf.video.picture import preview

Cell = tuple[str, Question]
"""A method's name and a question."""


class Evaluator:
    """Fills a run folder. A fault fails only the question and the method that it concerns.

    Args:
        out: The folder.
        driver: Answers the questions.
        resolvers: The methods.
    """

    def __init__(self, out: Path, driver: Driver, resolvers: Sequence[MethodResolver]) -> None:
        self.folder, self.driver, self.settings = RunFolder(out), driver, driver.model.settings
        self.resolvers = {resolver.method.name: resolver for resolver in resolvers}
        self._seeing = {each.method.name for each in resolvers if each.method.sees_video}

    def run(self, source: Source, questions: Sequence[Question]) -> RunFolder:
        """Answer those of the source's `questions` that the folder lacks."""
        folder, methods = self.folder, self.resolvers

        def plan() -> list[Job]:
            origin = {"questions": source.questions, "split": source.split, "limit": source.limit}
            definitions = {name: each.describe() for name, each in methods.items()}
            folder.prepare(origin, self.settings.stored(), definitions, questions)
            family = getattr(self.driver.model, "family_class", object)  # A plugin may define it.
            bind_inputs(folder, {name: [*each.classes, family] for name, each in methods.items()})
            return folder.jobs(list(methods), questions)

        folder.fill(plan, self.answer, lambda: [folder.gather(name) for name in methods])
        return RunFolder(folder.path)

    def answer(self, jobs: Sequence[Job]) -> Iterator[NewRows]:
        model, pool = self.driver.model, None
        if isinstance(model, ServedModel):
            # One pool of questions for all videos is full whether they have one question or fifty.
            pool = ThreadPoolExecutor(model.concurrency)
        elif any(self.settings.prompt_for(q).labels for job in jobs for q in job.questions):
            with model.open(None) as backend:  # One that always reasons first is refused here.
                backend.score([(closed_prompt("Is snow white?"), Variant())])
        with pool or nullcontext():
            yield from model.results(jobs, self._read, partial(self._job_rows, pool=pool))

    def _read(self, job: Job) -> Footage | None:
        if self._seeing.isdisjoint(job.pending):
            return None
        first = job.questions[0]
        footage = self.driver.footage(first.video_file, first.start, first.end)
        footage.frames()
        return footage

    def _job_rows(self, job: Job, read: Callable[[], Footage], pool: Executor | None) -> NewRows:
        is_searched = self.settings.sampling == SEARCH
        # Closed questions are all asked again, so that a resumed run has the same batches.
        alike = not (pool or is_searched or self.settings.generate)
        cells = [
            (name, question)
            for name, pending in job.pending.items()
            for question in job.questions
            if question.id in pending or (alike and question.labels)
        ]
        try:
            footage, rows = read(), []
        except Exception as error:
            footage, rows = None, [(n, failed_row(q, error)) for n, q in cells if n in self._seeing]
            cells = [cell for cell in cells if cell[0] not in self._seeing]

        def in_turn(question: Question) -> list[tuple[str, Row]]:
            """A question's methods run in turn, so that they share what they have in common."""
            own = [cell for cell in cells if cell[1] is question]
            return [row for cell in own for row in self._rows(footage, [cell])]

        if pool or is_searched:
            rows += chain.from_iterable((pool.map if pool else map)(in_turn, job.questions))
        else:
            rows += self._rows(footage, sorted(cells, key=lambda cell: cell[0] not in self._seeing))
        seen = [self.resolvers[name] for name, row in rows if row.get("frames")]
        # After a search, no one picture is true of all questions.
        if footage and seen and not is_searched:
            self.folder.keep_preview(job.questions[0], self._preview(footage, seen))
        return {
            method: [row for name, row in rows if name == method and row["id"] in pending]
            for method, pending in job.pending.items()
        }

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
    weights = {n: getattr(answer, n) for n in ("alpha_positive", "alpha_negative", "plausibility")}
    unused = ["probabilities", "abstained"]
    unused += [] if answer.rule else ["rule", "questions", "margins"]
    row = {"id": question.id, "prediction": text, "frames": len(answer.times)}
    row |= {name: value for name, value in answer.to_dict().items() if name not in unused}
    row |= {"beta": answer.beta, **weights}
    if answer.generated:  # Not every server counts its tokens.
        return row | {"new_tokens": answer.new_tokens or None, "stopped": answer.stopped}
    row |= {"labels": list(question.labels), "logits": answer.logits}
    if answer.rule or not np.allclose(answer.mixed, mix_labels(answer.logits, **weights)):
        # The alphas cannot give these again. JSON has no -inf, so null marks a label cut off.
        row["mixed"] = [value if math.isfinite(value) else None for value in answer.mixed]
    return row
