"""TriCD as a model of its own, which keeps all branches in one batch."""

import inspect
import threading
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self, overload

import wrapt
from torch import Tensor, nn, no_grad
from transformers import DynamicCache, GenerationMixin

from tricd_hf.backbones.family import Clip, Inputs, device_of
from tricd_hf.backbones.hooks import last_hidden_states, own_pass
from tricd_hf.backbones.loading import load_model
from tricd_hf.backbones.registry import family_of
from tricd_hf.decoding import answering, refusals
from tricd_hf.decoding.answering import Answer
from tricd_hf.decoding.batch import Batch, clips_of
from tricd_hf.decoding.branch import Tokens
from tricd_hf.decoding.contrast import JoinedContrast
from tricd_hf.decoding.loop import Loop
from tricd_hf.decoding.methods import SETTINGS, Method
from tricd_hf.decoding.prompts import free_question
from tricd_hf.decoding.recipe import PolicyLike, Recipe
from tricd_hf.decoding.session import Session, fingerprint
from tricd_hf.decoding.trace import Trace, Tracer
from tricd_hf.decoding.views import Original
from tricd_hf.errors import TriCDError
from tricd_hf.video.reading import Video, read_video

VideoLike = str | PathLike[str] | Video


class TriCD(nn.Module, GenerationMixin):
    """A model and its processor, decoding with TriCD. It takes `TriCDProcessor`'s settings.

    ```python
    wrapped = TriCD.from_pretrained("HuggingFaceTB/SmolVLM2-500M-Video-Instruct")
    print(wrapped.ask("clip.mp4", "Does the camera pan left?").text)
    ```
    """

    def __init__(
        self,
        model: Any,
        processor: Any,
        method: str | Method = "tricd",
        policy: PolicyLike = "auto",
        **settings: Any,
    ) -> None:
        super().__init__()
        self.model = model
        self.processor = processor
        self._family = family_of(model, processor)
        inner = self._family.model
        self._recipe = Recipe.create(inner.name_or_path, method, policy, **settings)
        refusals.refuse_blind(self._recipe)
        self._recipe.check(inner)
        self._tracer: Tracer | None = None
        self._latest: tuple[object, Session] | None = None
        self._asking = threading.Lock()

    @classmethod
    def from_pretrained(
        cls, name: str, method: str | Method = "tricd", policy: PolicyLike = "auto", **options: Any
    ) -> Self:
        """Load a model. Besides the settings it takes `device`, `dtype` and transformers' own."""
        settings = {key: options.pop(key) for key in SETTINGS if key in options}
        recipe = Recipe.create(str(name), method, policy, **settings)  # before the long load
        refusals.refuse_blind(recipe)
        recipe.fetch(options.get("device"))
        return cls(*load_model(str(name), **options), method, recipe.policy, **settings)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(super().__getattr__("model"), name)

    def forward(self, *arguments: Any, **options: Any) -> Any:
        """The model's own forward pass. Only `generate` and `ask` contrast."""
        return self.model(*arguments, **options)

    @property
    def trace(self) -> list[Trace]:
        """What the latest `generate` call did, for each sample."""
        return self._tracer.traces() if self._tracer else []

    @no_grad()
    def generate(self, inputs: Tensor | None = None, **options: Any) -> Any:
        """As the model's `generate`, for what the processor returned."""
        model = self._family.model
        if isinstance(inputs, Mapping):
            raise TriCDError("Unpack what the processor returned: generate(**inputs).")
        if inputs is not None:
            options["input_ids"] = inputs
        for name in ("cache", "past_key_values"):
            _refuse_cache(options.pop(name, None))
        names = set(inspect.signature(model.forward).parameters) - {"use_cache", "kwargs"}
        batch = {name: options.pop(name) for name in names & set(options)}
        clips = clips_of(self._family, batch)
        loop = Loop(model, self.generation_config, lambda rows: self._begin(batch, clips, rows))
        output = loop.run(batch["input_ids"], attention_mask=batch.get("attention_mask"), **options)
        self._tracer = loop.contrast.tracer if loop.contrast else None
        return output

    def _begin(self, inputs: Inputs, clips: list[Clip | None], rows: int) -> JoinedContrast:
        model = self._family.model
        on_device = {
            k: v.to(device_of(model)) if isinstance(v, Tensor) else v for k, v in inputs.items()
        }
        with own_pass():
            prepared = model._prepare_multimodal_encoder_kwargs_for_generation(on_device)
        tokens = Tokens.of(self._family, inputs)
        batch = Batch(self._family, tokens, clips, prepared["mm_encoder_outputs"])
        with last_hidden_states(model) as hidden:
            original = batch.start([(sample, Original()) for sample in range(len(clips))])
        batch.keep_opening(original.cache)
        plans = batch.plans(self._recipe, hidden())
        return JoinedContrast(batch, plans, rows // len(clips), model, original)

    @overload
    def ask(self, video: VideoLike, question: str, **options: Any) -> Answer: ...

    @overload
    def ask(self, video: VideoLike, question: Sequence[str], **options: Any) -> list[Answer]: ...

    def ask(
        self,
        video: VideoLike,
        question: str | Sequence[str],
        *,
        options: Sequence[str] = (),
        num_frames: int | None = None,
        fps: float | None = None,
        max_pixels: int | None = None,
        max_new_tokens: int = 128,
        **generation: Any,
    ) -> Answer | list[Answer]:
        """Answer a question, or a list of them, greedily.

        The latest video's features and prefixes are kept, so that further questions about it
        are cheap. After changing the model's weights or adapter, call `forget`.

        Args:
            video: A path, or what `read_video` returned.
            question: One question, or several.
            options: Makes it multiple choice: the answer is a letter, with `.probabilities`.
            num_frames: As in `read_video`, like `fps` and `max_pixels`.
            generation: Further arguments of `generate`, such as `do_sample` or `streamer`.
        """
        if options and generation:
            raise TypeError(
                f"With options nothing is generated, so {min(generation)!r} is unknown."
            )
        texts = [question] if isinstance(question, str) else question
        questions = [free_question(text, options) for text in texts]
        with self._asking:
            session = self._session(video, num_frames, fps, max_pixels)
            answering.prepare(session, [self._recipe])
            if options:
                (answers,) = answering.choose(session, questions, [self._recipe])
            else:
                answers = [
                    answering.write(session, text, self._recipe, max_new_tokens, **generation)
                    for text, _ in questions
                ]
        return answers[0] if isinstance(question, str) else answers

    def forget(self) -> None:
        """Free what `ask` keeps of the latest video."""
        self._latest = None

    def _session(
        self, video: VideoLike, num_frames: int | None, fps: float | None, max_pixels: int | None
    ) -> Session:
        if not isinstance(video, str | PathLike | Video):
            raise TriCDError(
                f"`video` must be a path, or what read_video returned, not {type(video).__name__}."
            )
        if not isinstance(video, Video):
            video = read_video(Path(video), num_frames, fps=fps, max_pixels=max_pixels)
        elif num_frames is not None or fps is not None:
            raise TriCDError("This Video is read already. Give num_frames or fps to read_video.")
        self._recipe.check_frames(len(video.frames))
        key = (fingerprint(video), max_pixels, self.device, self.dtype)
        if self._latest is None or self._latest[0] != key:
            self.forget()
            self._latest = (key, Session(self._family, video, max_pixels))
        return self._latest[1]


def _refuse_cache(cache: Any) -> None:
    if cache is not None and not isinstance(cache, DynamicCache):
        raise refusals.compiled_cache()
    if cache is not None and cache.get_seq_length():
        raise refusals.filled_cache()


@wrapt.when_imported("transformers.pipelines.base")
def _introduce_to_pipelines(module: Any) -> None:
    """Pipelines log an error for a class that they do not know, and this is their list of those."""
    module.SUPPORTED_PEFT_TASKS.setdefault("image-text-to-text", []).append(TriCD.__name__)
