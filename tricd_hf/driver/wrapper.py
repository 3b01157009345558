"""TriCD as a model of its own, which keeps all branches in one batch."""

import inspect
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Self, overload

import wrapt
from torch import Tensor, nn, no_grad
from transformers import DynamicCache, GenerationMixin

from tricd_hf import defaults
from tricd_hf.backbones.family import Inputs, device_of
from tricd_hf.backbones.hooks import last_hidden_states, own_pass
from tricd_hf.backbones.loading import load_model
from tricd_hf.backbones.registry import family_of
from tricd_hf.backends.local import refusals
from tricd_hf.backends.local.inputs import clips_of
from tricd_hf.backends.local.rewriting import Rewriter
from tricd_hf.backends.local.tokens import Tokens
from tricd_hf.decoding.answer import Answer
from tricd_hf.decoding.batch import Batch
from tricd_hf.decoding.calibration import CalibrationLike, as_calibration
from tricd_hf.decoding.checked_text import CheckedText
from tricd_hf.decoding.contrast import Contrast
from tricd_hf.decoding.loop import Loop
from tricd_hf.decoding.trace import Trace, Tracer
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.footage import Footage
from tricd_hf.driver.local_model import LoadedModel
from tricd_hf.driver.messages import Message, is_one_question, prompts_of
from tricd_hf.driver.served_model import ServedModel
from tricd_hf.driver.settings import Settings
from tricd_hf.errors import TriCDError
from tricd_hf.methods.base import BaseMethod
from tricd_hf.methods.checked import Checked
from tricd_hf.methods.method import SETTINGS
from tricd_hf.methods.prompting import free_question
from tricd_hf.methods.resolver import MethodResolver, PolicyLike
from tricd_hf.methods.views import Original
from tricd_hf.text.vocabulary import VocabularySource
from tricd_hf.video.reading import Video, VideoSource

logger = logging.getLogger(__name__)

VideoLike = VideoSource | Video

_OWN_ARGUMENTS = ("calibration", "cache_bytes", "thinking", "search_model")
_FRAME_ARGUMENTS = ("num_frames", "fps", "max_pixels", "sampling", "start", "end")


class TriCD(nn.Module, GenerationMixin):
    """A model and its processor, decoding with a method.

    ```python
    wrapped = TriCD.from_pretrained("HuggingFaceTB/SmolVLM2-500M-Video-Instruct", method="auto")
    print(wrapped.ask("clip.mp4", "Is the dog left of the man?").text)
    ```

    Args:
        model: A video language model.
        processor: Its processor.
        method: A method's name, or a `Method`.
        policy: As for `TriCDProcessor`.
        calibration: What `tricd calibrate` wrote for this method. `ask` then may abstain.
        cache_bytes: How much `ask` may keep of recent videos. The latest always stays.
        thinking: Whether a model that can reason first does so, in `ask` and `describe`.
        search_model: The image-text encoder that searches long videos: a Hub id or a folder.
        settings: Those of `TriCDProcessor`, such as `tools` or `alpha_negative`.
    """

    def __init__(
        self,
        model: Any,
        processor: Any,
        method: str | BaseMethod = "tricd",
        policy: PolicyLike = "auto",
        *,
        calibration: CalibrationLike = None,
        cache_bytes: int = defaults.CACHE_BYTES,
        thinking: bool = False,
        search_model: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.model = model
        self.processor = processor
        self._family = family_of(model, processor)
        self._resolver = MethodResolver.create(
            self._family.model.name_or_path, method, policy, **settings
        )
        loaded = LoadedModel(self._family, cache_bytes)
        loaded.settings = replace(loaded.settings, thinking=thinking, search_model=search_model)
        self._start(Driver(loaded), calibration)

    def _start(self, driver: Driver, calibration: CalibrationLike) -> None:
        self._resolver.require_video()
        driver.model.check_method(self._resolver)
        self._driver = replace(driver, calibration=self._calibration(calibration))
        self._tracer: Tracer | None = None

    def _calibration(self, calibration: CalibrationLike) -> Any:
        return as_calibration(calibration, [self._resolver.method.name])

    @classmethod
    def from_pretrained(
        cls,
        name: str,
        method: str | BaseMethod = "tricd",
        policy: PolicyLike = "auto",
        **options: Any,
    ) -> Self:
        """Load a model and wrap it.

        Args:
            name: A Hub id or a folder.
            method: A method's name, or a `Method`.
            policy: As for `TriCDProcessor`.
            options: The wrapper's other arguments, `device`, `dtype`, and transformers' own.
        """
        settings = {key: options.pop(key) for key in SETTINGS if key in options}
        own = {key: options.pop(key) for key in _OWN_ARGUMENTS if key in options}
        # Mistakes are found before the long load.
        resolver = MethodResolver.create(str(name), method, policy, **settings)
        resolver.require_video()
        as_calibration(own.get("calibration"), [resolver.method.name])
        resolver.fetch()
        model, processor = load_model(str(name), **options)
        return cls(model, processor, method, resolver.policy, **own, **settings)

    @classmethod
    def from_endpoint(
        cls,
        url: str,
        model: str,
        method: str | BaseMethod = "auto",
        *,
        calibration: CalibrationLike = None,
        concurrency: int = 4,
        thinking: bool = False,
        search_model: str | None = None,
    ) -> Self:
        """Wrap the model of an OpenAI-compatible server, for `ask`, `check` and `describe`.

        Args:
            url: Such as "http://localhost:8000/v1". Its key is TRICD_ENDPOINT_KEY.
            model: The server's name for the model.
            method: One that needs no more than log-probabilities, such as "auto" or "plain".
            calibration: As for `TriCD`, like `thinking` and `search_model`.
            concurrency: How many requests are under way at once.
        """
        self = cls.__new__(cls)
        nn.Module.__init__(self)
        self.model, self._resolver = None, MethodResolver.create(model, method, None)
        settings = Settings(model, endpoint=url, thinking=thinking, search_model=search_model)
        self._start(Driver.load(settings, concurrency=concurrency), calibration)
        return self

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if "model" not in self._modules:
                raise
            return getattr(super().__getattr__("model"), name)

    def forward(self, *arguments: Any, **options: Any) -> Any:
        """The model's own forward pass. Only `generate` and `ask` contrast."""
        _note_plain_forward()
        return self.model(*arguments, **options)

    @property
    def trace(self) -> list[Trace]:
        """What the latest `generate` call did, for each sample."""
        return self._tracer.traces() if self._tracer else []

    @no_grad()
    def generate(self, inputs: Tensor | None = None, **options: Any) -> Any:
        """As the model's `generate`.

        Args:
            inputs: The token ids, if they are not given as `input_ids`.
            options: What the processor returned, `generate`'s arguments, and `messages` and
                `labels` as for `TriCDProcessor`.
        """
        if self.model is None:
            raise TriCDError("Another server's model has no `generate`. Call `ask`.")
        model = self._family.model
        refusals.refuse_revising(self._resolver)
        if isinstance(inputs, Mapping):
            raise TriCDError("Unpack what the processor returned: generate(**inputs).")
        if inputs is not None:
            options["input_ids"] = inputs
        for name in ("cache", "past_key_values"):
            _refuse_cache(options.pop(name, None))
        names = set(inspect.signature(model.forward).parameters) - {"use_cache", "labels", "kwargs"}
        batch = {name: options.pop(name) for name in names & set(options)}
        clips = clips_of(self._family, batch)
        tokens = Tokens.of(self._family, batch)
        messages, labels = options.pop("messages", None), options.pop("labels", None)
        labels = None if isinstance(labels, Tensor) else labels  # A collator's are for the loss.
        rewriters = Rewriter.for_batch(self._family, tokens, messages, labels)

        def begin(rows: int) -> Contrast:
            prompts = Batch(self._family, tokens, clips, rewriters, self._encode(batch))
            with last_hidden_states(model) as hidden:
                original = prompts.start([(sample, Original()) for sample in range(len(clips))])
            copies = rows // len(clips)
            return prompts.contrast(self._resolver, hidden(), original.cache, copies, original)

        loop = Loop(model, self.generation_config, begin)
        output = loop.run(batch["input_ids"], attention_mask=batch.get("attention_mask"), **options)
        self._tracer = loop.contrast.tracer if loop.contrast else None
        return output

    def _encode(self, inputs: Inputs) -> Any:
        """The `mm_encoder_outputs` that the model's own `generate` would make."""
        model = self._family.model
        on_device = {
            k: v.to(device_of(model)) if isinstance(v, Tensor) else v for k, v in inputs.items()
        }
        with own_pass():
            prepared = model._prepare_multimodal_encoder_kwargs_for_generation(on_device)
        return prepared["mm_encoder_outputs"]

    @overload
    def ask(
        self, video: VideoLike, question: str | Sequence[Message], **options: Any
    ) -> Answer: ...

    @overload
    def ask(self, video: VideoLike, question: Sequence[str], **options: Any) -> list[Answer]: ...

    def ask(
        self,
        video: VideoLike,
        question: str | Sequence[str] | Sequence[Message],
        *,
        options: Sequence[str] | Sequence[Sequence[str]] = (),
        calibration: CalibrationLike = None,
        system: str | None = None,
        history: Sequence[Message] = (),
        thinking: bool | None = None,
        max_new_tokens: int = defaults.MAX_NEW_TOKENS,
        **arguments: Any,
    ) -> Answer | list[Answer]:
        """Answer a question, or a list of them, greedily.

        Recent videos' features and prefixes are kept, so that further questions about them are
        cheap. A change of the model's weights or adapter drops them.

        ```python
        wrapped.ask("clip.mp4", "Who enters?", options=["a man", "a dog"]).probabilities
        ```

        Args:
            video: Anything that `read_video` takes, such as a path, a URL or an image, or what it
                returned.
            question: One question, a list of them, or a conversation that ends with one.
            options: Makes it multiple choice: the answer is a letter, with `.probabilities`. Give
                one list for all questions, or a list for each.
            calibration: Instead of the wrapper's own.
            system: A system prompt.
            history: The earlier turns, as `{"role": ..., "content": ...}`. The video goes into
                the first of the user's.
            thinking: Instead of the wrapper's own.
            max_new_tokens: The longest reply.
            arguments: `num_frames`, `fps`, `max_pixels`, `start`, `end` and `sampling`, as in
                `read_video`; `sampling="search"` chooses the frames by the question, which `auto`
                does by itself in a long video. Others, such as `do_sample`, go to `generate`.
        """
        footage = self._footage(video, arguments, thinking)
        if "method" in arguments:
            raise TypeError('`ask` takes no method. Choose it once: TriCD(..., method="auto").')
        driver, prompts = self._request_driver(), prompts_of(question, options, system, history)
        if calibration:
            driver = replace(driver, calibration=self._calibration(calibration))
        asked = list(map(driver.calibration.prompt_for, prompts)) if driver.calibration else prompts
        if arguments and asked and all(prompt.labels for prompt in asked):
            raise TypeError(
                f"With options or a calibration nothing is generated, so {min(arguments)!r} is "
                "unknown."
            )
        if self._resolver.method.revises and "streamer" in arguments:
            raise TriCDError("The method checked takes words back, so it cannot stream. Use blank.")
        tasks = [(prompt, self._resolver) for prompt in prompts]
        answers = driver.ask(footage, tasks, max_new_tokens=max_new_tokens, **arguments)
        return answers[0] if is_one_question(question) else answers

    def check(
        self,
        video: VideoLike,
        text: str,
        *,
        threshold: float = defaults.THRESHOLD,
        vocabulary: VocabularySource = None,
        **frames: Any,
    ) -> CheckedText:
        """Flag the words of `text` that the video does not bear out. The method plays no part.

        ```python
        wrapped.check("clip.mp4", "A man plays a guitar beside a piano.").flagged
        ```

        Args:
            video: As for `ask`.
            text: English from any source, of at most 10,000 characters.
            threshold: The support below which a claim is flagged.
            vocabulary: Your own things: a file, or a dict from each thing to its other names.
            frames: `num_frames`, `fps`, `max_pixels`, `start`, `end` and `sampling`, as for `ask`.
        """
        footage = self._footage(video, frames, takes_others=False)
        return self._request_driver().check(footage, text, threshold, vocabulary)

    def describe(
        self,
        video: VideoLike,
        prompt: str = defaults.DESCRIBE,
        *,
        thinking: bool | None = None,
        max_new_tokens: int = defaults.MAX_NEW_TOKENS,
        **frames: Any,
    ) -> CheckedText:
        """Describe a video with the method `checked`. What is still doubtful comes back flagged.

        The wrapper's own method is used only if it is a `Checked`, which sets the threshold.

        ```python
        print(wrapped.describe("clip.mp4").marked())
        ```

        Args:
            video: As for `ask`, like `thinking`.
            prompt: The request.
            max_new_tokens: The longest text.
            frames: As for `check`.
        """
        footage = self._footage(video, frames, thinking, takes_others=False)
        resolver = self._resolver if self._resolver.method.revises else MethodResolver(Checked())
        answer = self._request_driver().describe(
            footage, free_question(prompt), resolver, max_new_tokens=max_new_tokens
        )
        assert answer.checked is not None
        return answer.checked

    def forget(self) -> None:
        """Free what `ask` keeps of recent videos."""
        self._driver.model.forget()

    def _request_driver(self) -> Driver:
        """A failure that stops a server's client must end only one call."""
        if isinstance(model := self._driver.model, ServedModel):
            return replace(self._driver, model=model.fork())
        return self._driver

    def _footage(
        self,
        video: VideoLike,
        arguments: dict[str, Any],
        thinking: bool | None = None,
        takes_others: bool = True,
    ) -> Footage:
        """The video, with those of `arguments` that choose its frames, which are taken out."""
        given = {name: arguments.pop(name, None) for name in _FRAME_ARGUMENTS}
        if "frames" in arguments:
            raise TypeError("There is no argument `frames`. Write num_frames=.")
        if arguments and not takes_others:
            raise TypeError(f"Unknown argument {min(arguments)!r}. There are {', '.join(given)}.")
        chosen = [name for name in given if given[name] is not None and name != "max_pixels"]
        if isinstance(video, Video) and chosen:
            cure = (
                "Give the path instead"
                if given["sampling"] == "search"
                else f"Give {chosen[0]} to read_video"
            )
            raise TriCDError(f"This Video is read already. {cure}.")
        if thinking is not None and self.model is None:
            raise TriCDError("For another server's model, give thinking= to from_endpoint.")
        start, end, count = given.pop("start"), given.pop("end"), given.pop("num_frames")
        settings = replace(self._driver.model.settings, may_search=True)
        settings = settings.choosing(frames=count, thinking=thinking, **given)
        return self._driver.footage(video, start, end, settings)


@cache
def _note_plain_forward() -> None:
    logger.warning(
        "A call of a TriCD wrapper gives plain logits. Only `generate` and `ask` contrast."
    )


def _refuse_cache(cache: Any) -> None:
    if cache is not None and not isinstance(cache, DynamicCache):
        raise refusals.compiled_cache()
    if cache is not None and cache.get_seq_length():
        raise refusals.filled_cache()


@wrapt.when_imported("transformers.pipelines.base")
def _introduce_to_pipelines(module: Any) -> None:
    """Pipelines log an error for a class that they do not know, and this is their list of those."""
    module.SUPPORTED_PEFT_TASKS.setdefault("image-text-to-text", []).append(TriCD.__name__)
