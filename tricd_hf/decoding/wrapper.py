"""TriCD as a model of its own, which keeps all branches in one batch."""

import inspect
import logging
import threading
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, Self, overload

import wrapt
from torch import Tensor, nn, no_grad
from transformers import DynamicCache, GenerationMixin

from tricd_hf import defaults
from tricd_hf.backbones.family import Family, Inputs, device_of
from tricd_hf.backbones.hooks import last_hidden_states, own_pass
from tricd_hf.backbones.loading import load_model
from tricd_hf.backbones.registry import family_of
from tricd_hf.backends.local import limits, refusals
from tricd_hf.backends.local.batch import Batch
from tricd_hf.backends.local.inputs import clips_of
from tricd_hf.backends.local.rewriting import Rewriter
from tricd_hf.backends.local.tokens import Tokens
from tricd_hf.backends.local.videos import VideoCache
from tricd_hf.decoding import answering, checking, describing
from tricd_hf.decoding.answer import Answer
from tricd_hf.decoding.asking import Message, is_one_question, prompts_of
from tricd_hf.decoding.calibration import CalibrationLike, as_calibration
from tricd_hf.decoding.checking import CheckedText
from tricd_hf.decoding.contrast import Contrast
from tricd_hf.decoding.loop import Loop
from tricd_hf.decoding.trace import Trace, Tracer
from tricd_hf.errors import TriCDError
from tricd_hf.methods.blank import forget_black
from tricd_hf.methods.checked import Checked
from tricd_hf.methods.method import SETTINGS, Method
from tricd_hf.methods.resolver import MethodResolver, PolicyLike
from tricd_hf.methods.views import Original
from tricd_hf.methods.wording import free_question
from tricd_hf.text.vocabulary import VocabularySource
from tricd_hf.video.reading import Video, VideoSource, read_video

logger = logging.getLogger(__name__)

VideoLike = VideoSource | Video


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
        settings: Those of `TriCDProcessor`, such as `tools` or `alpha_negative`.
    """

    def __init__(
        self,
        model: Any,
        processor: Any,
        method: str | Method = "tricd",
        policy: PolicyLike = "auto",
        *,
        calibration: CalibrationLike = None,
        cache_bytes: int = defaults.CACHE_BYTES,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.model = model
        self.processor = processor
        self._family = family_of(model, processor)
        inner = self._family.model
        self._resolver = MethodResolver.create(inner.name_or_path, method, policy, **settings)
        refusals.refuse_blind(self._resolver)
        self._resolver.check(inner)
        self._calibration = as_calibration(calibration, [self._resolver.method.name])
        self._tracer: Tracer | None = None
        self._videos = VideoCache(self._family, cache_bytes)
        self._asking = threading.Lock()

    @classmethod
    def from_pretrained(
        cls, name: str, method: str | Method = "tricd", policy: PolicyLike = "auto", **options: Any
    ) -> Self:
        """Load a model and wrap it.

        Args:
            name: A Hub id or a folder.
            method: A method's name, or a `Method`.
            policy: As for `TriCDProcessor`.
            options: The wrapper's other arguments, `device`, `dtype`, and transformers' own.
        """
        settings = {key: options.pop(key) for key in SETTINGS if key in options}
        own = {key: options.pop(key) for key in ("calibration", "cache_bytes") if key in options}
        # Mistakes are found before the long load.
        resolver = MethodResolver.create(str(name), method, policy, **settings)
        refusals.refuse_blind(resolver)
        as_calibration(own.get("calibration"), [resolver.method.name])
        resolver.fetch()
        model, processor = load_model(str(name), **options)
        return cls(model, processor, method, resolver.policy, **own, **settings)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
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
        model = self._family.model
        refusals.refuse_checked(self._resolver)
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
            plans = prompts.plans(self._resolver, hidden())
            prompts.reuse(original.cache, plans)
            return Contrast(prompts.backends, plans, rows // len(clips), prompts.start, original)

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
        num_frames: int | None = None,
        fps: float | None = None,
        max_pixels: int | None = None,
        start: float | None = None,
        end: float | None = None,
        max_new_tokens: int = defaults.MAX_NEW_TOKENS,
        **generation: Any,
    ) -> Answer | list[Answer]:
        """Answer a question, or a list of them, greedily.

        Recent videos' features and prefixes are kept, so that further questions about them are
        cheap. After changing the model's weights or adapter, call `forget`.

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
            num_frames: As in `read_video`, like `fps`, `max_pixels`, `start` and `end`.
            max_new_tokens: The longest reply.
            generation: Further arguments of `generate`, such as `do_sample` or `streamer`.
        """
        prompts = prompts_of(question, options, system, history)
        calibration = as_calibration(calibration or self._calibration, [self._resolver.method.name])
        prompts = list(map(calibration.prompt_for, prompts)) if calibration else prompts
        if generation and prompts and all(prompt.labels for prompt in prompts):
            raise TypeError(
                f"With options or a calibration nothing is generated, so {min(generation)!r} is "
                "unknown."
            )
        was_read = isinstance(video, Video)
        video = _read(
            self._family, video, max_pixels, num_frames=num_frames, fps=fps, start=start, end=end
        )
        self._resolver.check_frames(len(video.frames))
        with self._asking, self._videos.open(video, max_pixels) as backend:
            (answers,) = answering.answer(
                backend, prompts, [self._resolver], max_new_tokens, **generation
            )
        if calibration:
            shown: dict[str, Any] = {"fps": fps, "sampling": defaults.SAMPLING}
            shown |= {"frames": num_frames or (None if fps else defaults.FRAMES)}
            if was_read:
                shown = {"frames": len(video.frames)} if calibration.frames else {}
            shown |= {"model": self._family.model.name_or_path, "max_pixels": max_pixels}
            calibration.warn(shown, self._resolver.describe())
            answers = list(map(calibration.apply, answers))
        return answers[0] if is_one_question(question) else answers

    def check(
        self,
        video: VideoLike,
        text: str,
        *,
        threshold: float = defaults.THRESHOLD,
        vocabulary: VocabularySource = None,
        num_frames: int | None = None,
        fps: float | None = None,
        max_pixels: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> CheckedText:
        """Flag the concrete things in `text` that the model does not see. The method plays no part.

        ```python
        wrapped.check("clip.mp4", "A man plays a guitar beside a piano.").flagged
        ```

        Args:
            video: As for `ask`, like `num_frames`, `fps`, `max_pixels`, `start` and `end`.
            text: English from any source, of at most 10,000 characters.
            threshold: The support below which a thing is flagged.
            vocabulary: Your own things: a file, or a dict from each thing to its other names.
        """
        checking.validate_text(text)
        video = _read(
            self._family, video, max_pixels, num_frames=num_frames, fps=fps, start=start, end=end
        )
        with self._asking, self._videos.open(video, max_pixels) as backend:
            return checking.check(backend, text, len(video.frames), threshold, vocabulary)

    def describe(
        self,
        video: VideoLike,
        prompt: str = defaults.DESCRIBE,
        *,
        num_frames: int | None = None,
        fps: float | None = None,
        max_pixels: int | None = None,
        start: float | None = None,
        end: float | None = None,
        max_new_tokens: int = defaults.MAX_NEW_TOKENS,
    ) -> CheckedText:
        """Describe a video with the method `checked`. What is still doubtful comes back flagged.

        The wrapper's own method is used only if it is a `Checked`, which sets the threshold.

        ```python
        print(wrapped.describe("clip.mp4").marked())
        ```

        Args:
            video: As for `ask`, like `num_frames`, `fps`, `max_pixels`, `start` and `end`.
            prompt: The request.
            max_new_tokens: The longest text.
        """
        request, resolver = free_question(prompt), self._resolver
        if not isinstance(resolver.method, Checked):
            resolver = MethodResolver(Checked())
        video = _read(
            self._family, video, max_pixels, num_frames=num_frames, fps=fps, start=start, end=end
        )
        with self._asking, self._videos.open(video, max_pixels) as backend:
            _, checked = describing.describe(
                backend, len(video.frames), request, resolver, max_new_tokens
            )
        return checked

    def forget(self) -> None:
        """Free what `ask` keeps of recent videos."""
        with self._asking:
            self._videos.clear()
            forget_black(self._family.model)


def _read(family: Family, video: VideoLike, max_pixels: int | None, **sampling: Any) -> Video:
    if not isinstance(video, Video):
        check = partial(limits.check_video, family, max_pixels)
        return read_video(video, max_pixels=max_pixels, check_count=check, **sampling)
    if given := [name for name, value in sampling.items() if value is not None]:
        raise TriCDError(f"This Video is read already. Give {given[0]} to read_video.")
    return video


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
