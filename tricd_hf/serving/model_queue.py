"""The requests that have their frames, and wait for the model or run on it."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from tricd_hf.decoding.answering import Task, choose
from tricd_hf.driver.model import Model
from tricd_hf.driver.settings import Settings
from tricd_hf.serving import limits
from tricd_hf.serving.errors import ApiError
from tricd_hf.serving.output import ReplyBuffer
from tricd_hf.video.reading import Video


@dataclass(eq=False)
class QueuedRequest:
    """Work for the model, on a `video` with `settings`. A closed question also names its `task`."""

    work: Callable[[], Any]
    video: Video | None = None
    settings: Settings | None = None
    task: Task | None = None
    result: Future[Any] = field(default_factory=Future)
    context: Any = field(default_factory=copy_context)  # It holds the limits on reading videos.


class ModelQueue:
    """A local model has one thread. Closed questions that wait on one video are read together."""

    def __init__(self, model: Model) -> None:
        self._model, self._lock, self._thread = model, threading.Lock(), ThreadPoolExecutor(1)
        self._requests: list[QueuedRequest] = []

    @property
    def waiting(self) -> list[QueuedRequest]:
        with self._lock:
            return [r for r in self._requests if not (r.result.running() or r.result.done())]

    def run(self, request: QueuedRequest, output: ReplyBuffer) -> Any:
        """Wait for the result, unless too many frames are waiting already, or the client leaves."""
        with self._lock:
            held = {each.video for each in self._requests if each.video}
            is_full = sum(video.frames.nbytes for video in held) >= limits.HELD_BYTES
            if is_full and request.video and request.video not in held:
                raise ApiError("Too many frames are waiting. Try again shortly.", 429)
            self._requests.append(request)
        try:
            if self._model.settings.endpoint:
                return request.work()
            self._thread.submit(self._run_next)
            wait([request.result, output.left], return_when=FIRST_COMPLETED)
            output.raise_if_left()
            return request.result.result()
        finally:
            with self._lock:
                request.result.cancel()
                self._requests.remove(request)

    def _run_next(self) -> None:
        if not (waiting := self.waiting):
            return
        first = waiting[0]
        shown = (first.video, first.settings)
        alike = [each for each in waiting if each.task and (each.video, each.settings) == shown]
        group = alike if first.task else [first]
        with ExitStack() as stack:
            if len(group) > 1:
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
