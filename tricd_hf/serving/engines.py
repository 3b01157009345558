"""Where a request's work runs: in turn on a local model, or side by side on another server."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

from tricd_hf.backbones.family import Family
from tricd_hf.backends.endpoint.backend import EndpointBackend, check_method
from tricd_hf.backends.endpoint.replies import Reply
from tricd_hf.backends.local import limits as model_limits
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.backends.local.together import read_together
from tricd_hf.backends.local.videos import VideoCache
from tricd_hf.evaluation.endpoint import ServedModel
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.serving import limits
from tricd_hf.serving.output import ReplyBuffer
from tricd_hf.serving.sampling import GenerationHooks
from tricd_hf.serving.schema import ChatRequest, SamplingParams
from tricd_hf.text.forms import form_of
from tricd_hf.video.reading import Video


@dataclass(eq=False)
class QueuedRequest:
    """`work` gets the backend for `video`, and what it returns or raises goes to `result`."""

    video: Video | None
    max_pixels: int | None
    work: Callable[[Any], Any]
    output: ReplyBuffer
    prompt: Prompt | None = None
    resolver: MethodResolver | None = None
    result: Future[Any] = field(default_factory=Future)

    def __post_init__(self) -> None:
        self.is_closed = bool(
            self.prompt and form_of(self.prompt.question, self.prompt.labels).labels
        )


class Scheduler(Protocol):
    def check_method(self, resolver: MethodResolver) -> None:
        """Refuse a method that cannot run here."""

    def check_video(self, max_pixels: int | None, count: int, size: tuple[int, int]) -> None:
        """Refuse frames that cannot fit, before they are decoded."""

    def submit(self, job: QueuedRequest) -> None: ...

    def cancel(self, job: QueuedRequest) -> None:
        """Forget a job, or hasten its end. It may have ended already."""

    def options(
        self, backend: Any, request: ChatRequest, output: ReplyBuffer, longest: int
    ) -> dict[str, Any]:
        """The arguments with which `answering.write` follows `request` and fills `output`."""

    def prompt_tokens(self, backend: Any, prompt: Prompt) -> int:
        """The length of a prompt that has just been answered."""

    def forget(self) -> None:
        """Drop what the model keeps of recent videos."""

    def close(self) -> None:
        """Return once all jobs have ended."""


class LocalScheduler:
    """One thread runs the model. Closed questions that wait on the same video go in together."""

    def __init__(self, family: Family, cache_bytes: int) -> None:
        self._videos = VideoCache(family, cache_bytes)
        self._family = family
        self._waiting: list[QueuedRequest] = []
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1)

    def check_method(self, resolver: MethodResolver) -> None:
        resolver.check(self._family.model)

    def check_video(self, max_pixels: int | None, count: int, size: tuple[int, int]) -> None:
        model_limits.check_video(self._family, max_pixels, count, size)

    def submit(self, job: QueuedRequest) -> None:
        with self._lock:
            self._waiting.append(job)
        self._thread.submit(self._run_next)

    def cancel(self, job: QueuedRequest) -> None:
        with self._lock, suppress(ValueError):
            self._waiting.remove(job)

    def options(
        self, backend: Any, request: ChatRequest, output: ReplyBuffer, longest: int
    ) -> dict[str, Any]:
        return GenerationHooks(self._family, request, output, longest).options()

    def prompt_tokens(self, backend: LocalBackend, prompt: Prompt) -> int:
        return backend.tokeniser.tokens(prompt, backend.video is not None).ids.shape[1]

    def forget(self) -> None:
        self._thread.submit(self._videos.clear).result()

    def close(self) -> None:
        self._thread.shutdown()

    def _run_next(self) -> None:
        with self._lock:
            jobs = self._waiting[:1]
            jobs += [job for job in self._waiting[1:] if _go_together(jobs[0], job)]
            self._waiting = [job for job in self._waiting if job not in jobs]
        if not jobs:
            return
        try:
            with self._videos.open(jobs[0].video, jobs[0].max_pixels) as backend:
                backend.prepare(job.resolver for job in jobs if job.resolver)
                # If one prompt is at fault, each runs alone, and only that one fails.
                with suppress(Exception):
                    backend = read_together(backend, [job.prompt for job in jobs if job.prompt])
                for job in jobs:
                    _run(job, lambda: backend)
        except Exception as error:
            for job in jobs:
                if not job.result.done():
                    job.result.set_exception(error)


class ProxyScheduler:
    """Each job has a client of its own, so that a failure that ends a run ends only that job."""

    def __init__(self, model: ServedModel) -> None:
        self._model = model
        self._threads = ThreadPoolExecutor(limits.QUEUE)
        self._stops: dict[QueuedRequest, Callable[[], None]] = {}

    def check_method(self, resolver: MethodResolver) -> None:
        check_method(resolver)

    def check_video(self, max_pixels: int | None, count: int, size: tuple[int, int]) -> None:
        """Only the other server knows its limits."""

    def submit(self, job: QueuedRequest) -> None:
        client, frames = self._model.client.fork(), job.video.frames if job.video else None
        self._stops[job] = client.stop
        job.result.add_done_callback(lambda _: self._stops.pop(job))
        self._threads.submit(
            _run, job, lambda: EndpointBackend(client, frames, self._model.requests)
        )

    def cancel(self, job: QueuedRequest) -> None:
        if stop := self._stops.get(job):
            stop()

    def options(
        self, backend: Any, request: ChatRequest, output: ReplyBuffer, longest: int
    ) -> dict[str, Any]:
        written = ""

        def listener(piece: Reply) -> None:
            nonlocal written
            written += piece.text
            output.update(written, piece.logprobs)

        names = {"stop", "logprobs", "top_logprobs"}
        given = request.model_dump(mode="json", include=names, exclude_defaults=True)
        # Even a neutral value is passed on, since vLLM's defaults are the checkpoint's.
        given |= request.model_dump(
            mode="json", include={*SamplingParams.model_fields}, exclude_unset=True
        )
        # Only a stream can be broken off when the client leaves, so every reply comes as one.
        return given | {"temperature": request.effective_temperature, "listener": listener}

    def prompt_tokens(self, backend: EndpointBackend, prompt: Prompt) -> int:
        return backend.client.prompt_tokens

    def forget(self) -> None:
        """Nothing is kept."""

    def close(self) -> None:
        self._threads.shutdown()


def _go_together(first: QueuedRequest, other: QueuedRequest) -> bool:
    same_video = first.video is other.video and first.max_pixels == other.max_pixels
    return same_video and first.is_closed and other.is_closed


def _run(job: QueuedRequest, backend: Callable[[], Any]) -> None:
    try:
        job.output.raise_if_left()
        job.result.set_result(job.work(backend()))
    except Exception as error:
        job.result.set_exception(error)
