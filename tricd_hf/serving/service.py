"""What a request means: its method, its frames and its work. Nothing here knows of HTTP."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakSet

from tricd_hf.decoding import answering, checking
from tricd_hf.decoding.answer import Answer
from tricd_hf.decoding.asking import prompts_of
from tricd_hf.decoding.calibration import Calibration
from tricd_hf.driver.settings import Settings
from tricd_hf.methods.checked import Checked
from tricd_hf.methods.method import PLAIN
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.serving import limits
from tricd_hf.serving.conversation import Conversation, read_conversation
from tricd_hf.serving.engines import QueuedRequest, Scheduler
from tricd_hf.serving.limits import ApiError
from tricd_hf.serving.media import FrameCache, MediaFetcher, frames_in
from tricd_hf.serving.output import ReplyBuffer
from tricd_hf.serving.sampling import choose_label
from tricd_hf.serving.schema import ChatRequest, CheckRequest, FrameOptions, MethodOptions
from tricd_hf.video.interruption import interruptible
from tricd_hf.video.reading import Video

ALIAS = "tricd"  # a name for the model that every server takes
_PLAIN_NOTE = "Over an endpoint only closed questions are contrasted. This was answered plainly."


@dataclass(frozen=True)
class ChatResult:
    """All of a reply but its text and `logprobs`, which are in the job's `ReplyBuffer`."""

    finish_reason: str
    usage: dict[str, int]
    tricd: dict[str, Any]


class ChatService:
    """Turns requests into jobs for an engine. Any number of threads may share it.

    Args:
        engine: Runs the jobs.
        settings: The model, and the frames and the length of reply that are the default.
        resolvers: The methods that are ready. The first is the default.
        make_resolver: Makes another one, for a request that names it.
        media: Which URLs requests may name; by default only data URLs.
        calibration: Applies to the requests that run its method.
    """

    def __init__(
        self,
        engine: Scheduler,
        settings: Settings,
        resolvers: Sequence[MethodResolver],
        make_resolver: Callable[[str], MethodResolver],
        media: MediaFetcher | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self.engine, self.settings = engine, settings
        self.default_method = resolvers[0].method.name
        self._frames = FrameCache()
        self._resolvers = {each.method.name: self._checked(each) for each in resolvers}
        self._make_resolver = make_resolver
        self._media = media or MediaFetcher()
        self._calibration = calibration
        self._jobs: WeakSet[QueuedRequest] = WeakSet()
        self._lock = threading.Lock()

    def chat(self, request: ChatRequest, output: ReplyBuffer) -> QueuedRequest:
        """The job, whose result is a `ChatResult`. The video is fetched and decoded here."""
        self.check_model(request.model)
        longest = request.longest(self.settings.max_new_tokens or 1, output.notes)
        conversation = read_conversation(request.messages)
        (prompt,) = prompts_of(conversation.turns)
        resolver = self._resolver(request.tricd)
        seen = conversation if resolver.method.sees_video else Conversation([])
        settings, video = self._video(seen, request.tricd, output)
        notes, calibration = [*output.notes, *seen.notes], self._calibration
        if video:
            resolver.check_frames(len(video.frames))
        if calibration and calibration.method == resolver.method.name and video:
            prompt = calibration.prompt_for(prompt)
            shown = {name: value for name, value in vars(settings).items() if name != "prompt"}
            notes += calibration.differences(shown, resolver.describe()) if prompt.labels else []

        def work(backend: Any) -> ChatResult:
            options = self.engine.options(backend, request, output, longest)
            ((answer,),) = answering.answer(backend, [prompt], [resolver], longest, **options)
            if calibration and prompt.labels:
                answer = calibration.apply(answer)
            if not answer.generated:
                draw = not answer.abstained
                output.update(*choose_label(answer.text, answer.probabilities, request, draw))
            output.finish()
            read = output.prompt_tokens or self.engine.prompt_tokens(backend, prompt)
            about = self._about(answer, resolver, video, notes)
            ended = output.met_stop or (answer.stopped and not output.met_limit)
            return ChatResult("stop" if ended else "length", _usage(read, answer.new_tokens), about)

        return self._admit(
            QueuedRequest(video, settings.max_pixels, work, output, prompt, resolver)
        )

    def check(self, request: CheckRequest, output: ReplyBuffer) -> QueuedRequest:
        """The job, whose result is what `tricd check --json` prints."""
        self.check_model(request.model)
        checking.validate_text(request.text)
        settings, video = self._video(
            Conversation([], request.video_url.url), request.tricd, output
        )
        assert video is not None
        count = len(video.frames)

        def work(backend: Any) -> dict[str, Any]:
            return checking.check(backend, request.text, count, request.threshold).to_dict()

        return self._admit(QueuedRequest(video, settings.max_pixels, work, output))

    def forget(self) -> None:
        """Drop all that is kept of recent videos."""
        self._frames = FrameCache()
        self.engine.forget()

    def check_model(self, name: str | None) -> None:
        if name not in (None, ALIAS, self.settings.model):
            message = f"The model {name!r:.200} does not exist. Ask for {self.settings.model!r}."
            raise ApiError(message, 404, "model", "model_not_found")

    def _resolver(self, choice: MethodOptions) -> MethodResolver:
        name = self.default_method if choice.method is None else choice.method[:200]
        if name not in self._resolvers:
            self._resolvers[name] = self._checked(self._make_resolver(name))
        resolver = self._resolvers[name]
        if not (given := choice.arguments):
            return resolver
        if pinned := given.keys() & resolver.method.pinned:
            raise ApiError(f"{min(pinned)} has no effect on {name}.", param=f"tricd.{min(pinned)}")
        arguments = resolver.arguments | given
        return self._checked(
            MethodResolver.create(
                self.settings.model, resolver.method, resolver.policy, **arguments
            )
        )

    def _checked(self, resolver: MethodResolver) -> MethodResolver:
        if isinstance(resolver.method, Checked):
            raise ApiError(
                f"{resolver.method.name} takes back what it has written, which a reply cannot. "
                "Use blank, and send its text to /v1/check."
            )
        self.engine.check_method(resolver)
        return resolver

    def _video(
        self, shown: Conversation, choice: FrameOptions, output: ReplyBuffer
    ) -> tuple[Settings, Video | None]:
        settings = replace(self.settings, max_pixels=choice.max_pixels or self.settings.max_pixels)
        if (urls := shown.media) is None:
            return self.settings, None
        urls = urls if isinstance(urls, list) else frames_in(urls) or urls
        most = max(limits.FRAMES, self.settings.frames or 0)
        if isinstance(urls, list) and len(urls) > most:
            raise ApiError(f"Too many images: {len(urls)}, and the limit is {most}.")
        if choice.frames or choice.fps:
            settings = replace(settings, frames=choice.frames, fps=choice.fps)
        elif isinstance(urls, list):  # The client has chosen the frames.
            settings = replace(settings, frames=len(urls), fps=None)

        def check(count: int, size: tuple[int, int]) -> None:
            if count > most or count * size[0] * size[1] > limits.PIXELS:
                raise ApiError(
                    f"{count:,} frames of {size[1]}x{size[0]} are over the limit of {most} frames "
                    f'or {limits.PIXELS:,} pixels. Set "frames" or "max_pixels" under "tricd".'
                )
            self.engine.check_video(settings.max_pixels, count, size)

        with interruptible(output.raise_if_left):
            files = self._media.fetch(urls if isinstance(urls, list) else [urls])
        source = files if isinstance(urls, list) else files[0]
        return settings, self._frames.read(
            source, shown.times, settings, check, output.raise_if_left
        )

    def _admit(self, job: QueuedRequest) -> QueuedRequest:
        """Refuse a job whose frames would be too many beside those that wait already."""
        with self._lock:
            held = {each.video for each in self._jobs if not each.output.left.is_set()}
            full = sum(video.frames.nbytes for video in held if video) >= limits.HELD_BYTES
            if full and job.video and job.video not in held:
                raise ApiError("Too many frames are waiting. Try again shortly.", 429)
            self._jobs.add(job)
        return job

    def _about(
        self, answer: Answer, resolver: MethodResolver, video: Video | None, notes: list[str]
    ) -> dict[str, Any]:
        method = resolver.method.name
        is_open = answer.generated and not answer.probabilities
        if self.settings.endpoint and video and is_open and answer.rule == PLAIN.name:
            notes = [*notes, _PLAIN_NOTE]
        return {
            "method": method,
            "rule": answer.rule or answer.method.name,
            "abstained": answer.abstained,
            "probabilities": answer.probabilities,
            "tools": answer.tools,
            "frames": len(video.frames) if video else 0,
            "notes": notes,
        }


def _usage(read: int, written: int) -> dict[str, int]:
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
