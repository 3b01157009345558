"""A local model's one thread. Closed questions that wait on the same video are read together."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from tricd_hf.decoding.answering import Task, choose
from tricd_hf.driver.model import Model
from tricd_hf.driver.settings import Settings
from tricd_hf.video.reading import Video


@dataclass(eq=False)
class QueuedRequest:
    """Work for the model. A closed question also names its `task`, and what it is `shown`."""

    work: Callable[[], Any]
    task: Task | None = None
    shown: tuple[Video | None, Settings] | None = None
    result: Future[Any] = field(default_factory=Future)
    context: Any = field(default_factory=copy_context)  # It holds the limits on reading videos.


class ModelQueue:
    def __init__(self, model: Model) -> None:
        self.waiting: list[QueuedRequest] = []
        self._model, self._lock, self._thread = model, threading.Lock(), ThreadPoolExecutor(1)

    def run(self, request: QueuedRequest) -> Any:
        """Wait for the result. Cancelling `request.result` gives up the place in the queue."""
        with self._lock:
            self.waiting.append(request)
        self._thread.submit(self._run_next)
        try:
            return request.result.result()
        finally:
            with self._lock, suppress(ValueError):
                self.waiting.remove(request)

    def _run_next(self) -> None:
        with self._lock:
            group = self.waiting[:1]
            group += [r for r in self.waiting[1:] if r.shown and r.shown == group[0].shown]
            self.waiting = [each for each in self.waiting if each not in group]
        with ExitStack() as stack:
            if len(group) > 1 and (shown := group[0].shown):
                tasks = [each.task for each in group if each.task]
                tasks = [(p, by) for prompt, by in tasks for p in by.prompts_for(prompt)]
                # If one prompt is at fault, each runs alone, and only that one fails.
                with suppress(Exception):
                    backend = stack.enter_context(self._model.open(*shown))
                    backend.prepare(resolver for _, resolver in tasks)
                    stack.enter_context(backend.prefilled([prompt for prompt, _ in tasks]))
                    # The backend remembers the scores of all that the methods ask.
                    choose(backend, [task for task in tasks if task[0].labels])
            for request in group:
                try:
                    if request.result.set_running_or_notify_cancel():
                        request.result.set_result(request.context.run(request.work))
                except Exception as error:
                    request.result.set_exception(error)
