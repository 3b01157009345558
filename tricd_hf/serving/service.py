"""From a request to a call of the driver, and back. Nothing here knows of HTTP."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tricd_hf.decoding.answer import Answer
from tricd_hf.decoding.answering import Task
from tricd_hf.driver.checking import validate_text
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.footage import Footage
from tricd_hf.driver.local_model import LoadedModel
from tricd_hf.driver.messages import prompts_of
from tricd_hf.driver.served_model import ServedModel
from tricd_hf.methods.resolver import MethodResolver, settings_of
from tricd_hf.serving import limits
from tricd_hf.serving.conversation import take_video, turns_of
from tricd_hf.serving.errors import ApiError
from tricd_hf.serving.media import MediaFetcher
from tricd_hf.serving.model_queue import ModelQueue, QueuedRequest
from tricd_hf.serving.output import ReplyBuffer
from tricd_hf.serving.sampling import GenerationHooks, endpoint_options, label_entry
from tricd_hf.serving.schema import ChatRequest, CheckRequest, DescribeRequest, MethodOptions
from tricd_hf.serving.videos import FootageCache, bounded_reading
from tricd_hf.text.forms import form_of
from tricd_hf.text.grammar import lexicon
from tricd_hf.text.sentences import sentences

ALIAS = "tricd"  # a name for the model that every server takes


class ChatService:
    """Answers requests. Each has a thread of its own, which also fetches and decodes its video.

    Args:
        driver: Its model's settings are the default of every request.
        resolvers: The methods that are ready. The first is the default.
        make_resolvers: Makes others by their names, for a request that names one.
        media: Which URLs requests may name; by default only data URLs.
    """

    def __init__(
        self,
        driver: Driver,
        resolvers: Sequence[MethodResolver],
        make_resolvers: Callable[[list[str]], Sequence[MethodResolver]],
        media: MediaFetcher | None = None,
    ) -> None:
        self.driver, self.settings = driver, driver.model.settings
        self.default_method = resolvers[0].method.name
        self.videos = FootageCache(driver.model, media or MediaFetcher())
        self.queue = ModelQueue(driver.model)
        self._resolvers = {each.method.name: each for each in resolvers}
        self._make_resolvers = make_resolvers
        # The weights and the lexicon are loaded now, so that no request waits for them.
        driver.model.check_method(resolvers[0])
        lexicon()

    def chat(self, request: ChatRequest, output: ReplyBuffer) -> dict[str, Any]:
        """Write the reply into `output`, and return its `finish_reason`, `usage` and `tricd`."""
        choice, resolver = request.tricd, self._resolver(request.tricd)
        (media, times), method = take_video(request.messages, output.notes), resolver.method
        task = (prompts_of(turns_of(request.messages), choice.options)[0], resolver)
        if method.revises and request.logprobs:
            raise ApiError(f"{method.name} edits its text, so it has no logprobs.", 400, "logprobs")
        output.stop, output.is_draft = request.stop, method.revises
        with bounded_reading(output.raise_if_left):
            is_shown = media != [] and method.sees_video
            footage = self.videos.open(media, choice, method.searches, times) if is_shown else None
            answer = self._answer(request, task, footage, output)
        if request.logprobs and not output.logprobs:
            output.logprobs.append(label_entry(answer.text.encode(), answer, request.top_logprobs))
        if answer.probabilities and (request.effective_temperature or request.logit_bias):
            output.notes.append("The method chose the label, so sampling did not apply to it.")
        output.finish(answer.reasoning, answer.text)
        ended = output.stop_at is not None or (answer.stopped and not output.met_limit)
        usage = {"prompt_tokens": output.prompt_tokens, "completion_tokens": answer.new_tokens}
        about = {"method": method.name, **answer.to_dict(), "rule": answer.rule or method.name}
        return {
            "finish_reason": "stop" if ended else "length",
            "usage": usage | {"total_tokens": sum(usage.values())},
            "tricd": about | {"frames": len(answer.times), "notes": [*output.notes, *answer.notes]},
        }

    def check(self, request: CheckRequest, output: ReplyBuffer) -> dict[str, Any]:
        """What `tricd check --json` prints."""
        validate_text(text := request.text)
        with bounded_reading(output.raise_if_left):
            footage = self.videos.open(request.video_url.url, request.tricd, may_search=True)
            check = self._driver_for(output).check
            work = partial(check, footage, text, request.threshold, request.vocabulary)
            if not footage.is_searched(may_search=True):
                return self.queue.run(QueuedRequest(work, footage.video), output).to_dict()
            if len(sentences(text)) > (most := limits.SEARCHED_SENTENCES):
                raise ApiError(f"For a long video, send at most {most} sentences at a time.")
            return work().to_dict()  # Its searches must not hold up the model's thread.

    def describe(self, request: DescribeRequest, output: ReplyBuffer) -> dict[str, Any]:
        """For each stretch, its bounds and what `check` gives of its description."""
        chat, every, descriptions = request.as_chat(), request.every, []
        task = (prompts_of(request.prompt)[0], self._resolver(chat.tricd))
        with bounded_reading(output.raise_if_left):
            footage = self.videos.open(request.video_url.url, request.tricd, shared=False)
            if every and footage.seconds / every > limits.STRETCHES:
                raise ApiError(f"Raise every, to get at most {limits.STRETCHES} stretches.")
            stretches = footage.stretches(every)  # To learn the length, the file may be read whole.
        for start, end in stretches:
            with bounded_reading(output.raise_if_left):
                part = footage.part(start, end) if every else footage
                checked = self._answer(chat, task, part, ReplyBuffer(output.left)).checked
            assert checked is not None
            descriptions.append({"start": start, "end": end, **checked.to_dict()})
        return {"descriptions": descriptions}

    def check_model(self, name: str | None) -> None:
        if name not in (None, ALIAS, self.settings.model):
            message = f"The model {name!r:.200} does not exist. Ask for {self.settings.model!r}."
            raise ApiError(message, 404, "model", "model_not_found")

    def _answer(
        self, request: ChatRequest, task: Task, footage: Footage | None, output: ReplyBuffer
    ) -> Answer:
        """Read the frames in this thread, and then wait for the model."""
        frames = self.driver.frames_for(footage, task)
        video, driver = frames.video if frames else None, self._driver_for(output)
        settings = (footage or self).settings.choosing(thinking=request.tricd.thinking)
        prompt, _ = asked = driver.as_asked(task, frames, settings)
        longest = request.longest(settings.max_new_tokens or 1, output.notes)
        if isinstance(driver.model, LoadedModel):
            options = GenerationHooks(driver.model.family, request, output, longest).options()
        else:
            options = endpoint_options(request, output, settings.thinking)

        def work() -> Answer:
            (answer,) = driver.ask(footage, [task], settings, max_new_tokens=longest, **options)
            if not output.prompt_tokens:
                with driver.model.open(video, settings) as backend:
                    output.prompt_tokens = backend.prompt_tokens(prompt)
            return answer

        closed = asked if form_of(prompt.question, prompt.labels).labels else None
        return self.queue.run(QueuedRequest(work, video, settings, closed), output)

    def _resolver(self, choice: MethodOptions) -> MethodResolver:
        name = self.default_method if choice.method is None else choice.method[:200]
        if name not in self._resolvers:
            (self._resolvers[name],) = self._make_resolvers([name])
        resolver = self._resolvers[name]
        if given := choice.arguments:
            if idle := given.keys() - (settings_of(resolver.method) - set(resolver.method.pinned)):
                raise ApiError(f"{min(idle)} has no effect on {name}.", param=f"tricd.{min(idle)}")
            resolver = resolver.with_flags(**given)
        self.driver.model.check_method(resolver)
        return resolver

    def _driver_for(self, output: ReplyBuffer) -> Driver:
        """Each request has its own client of an endpoint, so that a failure ends only that one."""
        driver = self.driver.fork()
        if isinstance(model := driver.model, ServedModel):
            output.left.add_done_callback(lambda _: model.client.retries.stop())
        return driver
