"""A model behind an OpenAI-compatible server."""

import copy
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any, Self
from weakref import WeakKeyDictionary

from tricd_hf import defaults
from tricd_hf.backends.endpoint.backend import EndpointBackend, needs_the_model
from tricd_hf.backends.endpoint.client import Client
from tricd_hf.decoding.answer import Answer
from tricd_hf.decoding.answering import Task, choose, write_remotely
from tricd_hf.driver.model import Model
from tricd_hf.driver.settings import Settings
from tricd_hf.errors import TriCDError
from tricd_hf.methods.base import Needs
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.video.reading import Video


class ServedModel(Model):
    """Runs the methods that need no more than the log-probabilities of labels.

    Args:
        settings: With an `endpoint`, and the server's name for the model.
        resolvers: The methods that will run.
        concurrency: How many requests are under way at once, over all videos.
    """

    options = ("temperature", "top_p", "top_k", "min_p", "seed", "stop", "repetition_penalty")

    def __init__(
        self, settings: Settings, resolvers: Sequence[MethodResolver], concurrency: int
    ) -> None:
        assert settings.endpoint is not None
        for resolver in resolvers:
            self.check_method(resolver)
        if concurrency not in range(1, 257):
            raise TriCDError(f"concurrency must be from 1 to 256, not {concurrency!r}.")
        if settings.revision or settings.dtype:
            raise TriCDError("The server decides the revision and dtype. Leave both flags out.")
        self.client = Client(settings.endpoint, settings.model)
        # The default local model is no guess at a server's.
        if settings.model == defaults.MODEL and settings.model not in self.client.models():
            raise TriCDError(f"--endpoint needs --model. {self.client.ask_for_model()}")
        self.settings = replace(settings, endpoint=self.client.url)
        self.concurrency = concurrency
        self._requests, self._lock = ThreadPoolExecutor(concurrency), threading.Lock()
        self.forget()

    def fork(self) -> Self:
        """The same model with a client of its own, so that a failure stops only its requests."""
        forked = copy.copy(self)
        forked.client = self.client.fork()
        forked.forget()
        return forked

    def check_method(self, resolver: MethodResolver) -> None:
        if resolver.needs == Needs.FEATURES:
            raise needs_the_model(resolver.method.name)

    def open(
        self, video: Video | None, settings: Settings | None = None
    ) -> nullcontext[EndpointBackend]:
        backend = EndpointBackend(self.client, video, self._requests)
        with self._lock:
            backend = self._backends.setdefault(video, backend) if video else backend
        return nullcontext(backend)

    def answer(
        self, backend: EndpointBackend, tasks: Sequence[Task], **options: Any
    ) -> list[Answer]:
        # A method that needs only text is asked for text, as any server can be.
        by_label = [bool(prompt.labels) and each.needs > Needs.TEXT for prompt, each in tasks]
        closed = [task for task, is_closed in zip(tasks, by_label, strict=True) if is_closed]
        chosen = iter(choose(backend, closed))
        return [
            next(chosen) if is_closed else write_remotely(backend, *task, **options)
            for task, is_closed in zip(tasks, by_label, strict=True)
        ]

    def results(self, jobs: Sequence[Any], read: Callable, work: Callable) -> Generator:
        """If the client gives up, the jobs under way still finish, since they were paid for."""
        retries, count = self.client.retries, self.concurrency
        with ThreadPoolExecutor(count) as readers, ThreadPoolExecutor(count) as pool:
            started = (pool.submit(work, job, readers.submit(read, job).result) for job in jobs)
            try:
                running = set(islice(started, count))
                while running:
                    finished, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in finished:
                        yield future.result()
                        running |= set() if retries.stopped.is_set() else set(islice(started, 1))
            except BaseException:
                retries.stop()
                raise
        retries.raise_if_stopped()

    def forget(self) -> None:
        self._backends: WeakKeyDictionary[Video, EndpointBackend] = WeakKeyDictionary()
