"""A model behind an OpenAI-compatible server, with the methods that need only its labels' odds."""

import io
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from tricd_hf.backends.endpoint.backend import EndpointBackend, check_method
from tricd_hf.backends.endpoint.failures import EndpointError
from tricd_hf.data.question import Question
from tricd_hf.decoding import answering
from tricd_hf.driver.settings import Settings
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.connection import DECODING, as_finished, connect
from tricd_hf.evaluation.jobs import Job, Result, Row, failed_row
from tricd_hf.evaluation.rows import answered_row
from tricd_hf.methods.method import follows_formula
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.methods.wording import reply_labels
from tricd_hf.video.picture import contact_sheet
from tricd_hf.video.reading import Video


class ServedModel:
    """The counterpart of `LocalModel`.

    Args:
        settings: With an `endpoint`, and the server's name for the model.
        resolvers: The methods, or their names.
        concurrency: How many requests are under way at once, over all videos.
    """

    def __init__(
        self,
        settings: Settings,
        resolvers: Sequence[MethodResolver | str] = (),
        concurrency: int = 4,
    ) -> None:
        self.resolvers: dict[str, MethodResolver] = {}
        for each in resolvers:
            resolver = MethodResolver.create("", each, None) if isinstance(each, str) else each
            check_method(resolver)
            self.resolvers[resolver.method.name] = resolver
        self.client = connect(settings)
        self.requests = ThreadPoolExecutor(concurrency)
        self._concurrency = concurrency
        self.settings = replace(settings, endpoint=self.client.url)

    def check_video(self, count: int, size: tuple[int, int]) -> None:
        """Only the server knows how many frames it takes."""

    def open(self, video: Video | None) -> EndpointBackend:
        return EndpointBackend(self.client, video.frames if video else None, self.requests)

    def describe(self, method: str) -> dict[str, Any]:
        return self.resolvers[method].describe()

    def generates(self, method: str) -> bool:
        """Whether a method is asked for text even where there are labels, as any server can be."""
        own = self.resolvers[method].method
        return follows_formula(own) and not own.branches()

    def answer(self, jobs: Sequence[Job]) -> Iterator[Result]:
        # One pool of questions for all videos is full whether they have one question or fifty.
        with ThreadPoolExecutor(self._concurrency) as questions:
            work = partial(self._answer, questions)
            yield from as_finished(work, jobs, self._concurrency, self.client)

    def _answer(self, pool: Executor, job: Job) -> Result:
        backends = dict.fromkeys(job.pending, self.open(None))
        rows: dict[str, list[Row]] = {name: [] for name in job.pending}
        seeing = [name for name in job.pending if self.resolvers[name].method.sees_video]
        preview, frames = None, 0
        try:
            if seeing:
                backend, frames, preview = self._read(job.questions[0])
                if all(map(self.generates, seeing)):
                    backend.drop_frames()
                backends |= dict.fromkeys(seeing, backend)
        except (TriCDError, OSError) as error:
            for name in seeing:
                rows[name] = [
                    failed_row(question, error)
                    for question in job.questions
                    if question.id in job.pending[name]
                ]
                del backends[name]

        def one(question: Question) -> dict[str, Row | None]:
            # A question's methods run in turn, so that they share what they have in common.
            names = [name for name in backends if question.id in job.pending[name]]
            return {name: self._row(backends[name], name, question) for name in names}

        for answered in pool.map(one, job.questions):
            for name, row in answered.items():
                if row is not None:
                    rows[name].append(row | {"frames": frames if name in seeing else 0})
        return Result(job, rows, preview)

    def _read(self, question: Question) -> tuple[EndpointBackend, int, bytes]:
        """The video's backend, its number of frames, and a small JPEG of them all."""
        with DECODING:
            video = self.settings.read_video(question)
            count, height, width, _ = video.frames.shape
            sheet = io.BytesIO()
            contact_sheet({"frames": video.frames}, width / height, side=144).save(sheet, "JPEG")
            return self.open(video), count, sheet.getvalue()

    def _row(self, backend: EndpointBackend, method: str, question: Question) -> Row | None:
        """None for a question that was given up with all the others."""
        settings = self.settings
        assert settings.max_new_tokens is not None
        labels = () if self.generates(method) else reply_labels(question)
        prompt, resolver = Prompt(settings.text(question), labels), self.resolvers[method]
        try:
            ((answer,),) = answering.answer(backend, [prompt], [resolver], settings.max_new_tokens)
        except EndpointError:
            return None
        except TriCDError as error:
            return failed_row(question, error)
        row = answered_row(question, answer)
        # Not every server counts its tokens.
        return row if answer.new_tokens else row | {"new_tokens": None}
