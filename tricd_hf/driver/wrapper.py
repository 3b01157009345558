"""TriCD as a model of its own, which keeps all branches in one batch."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import wrapt
from torch import Tensor, nn, no_grad
from transformers import DynamicCache, GenerationMixin

from tricd_hf import defaults
from tricd_hf.backbones.family import Inputs, device_of
from tricd_hf.backbones.hooks import last_hidden_states, own_pass
from tricd_hf.backbones.loading import load_model
from tricd_hf.backbones.registry import family_of
from tricd_hf.decoding import refusals
from tricd_hf.decoding.batch import Batch, BatchInputs
from tricd_hf.decoding.calibration import CalibrationLike, as_calibration
from tricd_hf.decoding.contrast import Contrast
from tricd_hf.decoding.loop import Loop
from tricd_hf.decoding.trace import Trace, Tracer
from tricd_hf.driver.assistant import VideoAssistant
from tricd_hf.driver.local_model import LoadedModel
from tricd_hf.driver.served_model import ServedModel
from tricd_hf.driver.settings import Settings
from tricd_hf.errors import TriCDError, warn_once
from tricd_hf.methods.base import BaseMethod
from tricd_hf.methods.method import SETTINGS
from tricd_hf.methods.resolver import MethodResolver, PolicyLike
from tricd_hf.methods.views import Original

_OWN_ARGUMENTS = ("calibration", "cache_bytes", "thinking", "search_model")


class TriCD(nn.Module, GenerationMixin, VideoAssistant):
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
        self._tracer: Tracer | None = None
        resolver = MethodResolver.create(method, policy, **settings)
        loaded = LoadedModel(self._family, cache_bytes)
        loaded.settings = replace(loaded.settings, thinking=thinking, search_model=search_model)
        VideoAssistant.__init__(self, loaded, resolver, calibration)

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
        resolver = MethodResolver.create(method, policy, **settings)
        resolver.require_video()
        as_calibration(own.get("calibration"), [resolver.method.name])
        resolver.fetch()
        model, processor = load_model(str(name), **options)
        return cls(model, processor, method, resolver.policy, **own, **settings)

    @staticmethod
    def from_endpoint(
        url: str,
        model: str,
        method: str | BaseMethod = "auto",
        *,
        calibration: CalibrationLike = None,
        concurrency: int = defaults.CONCURRENCY,
        thinking: bool = False,
        search_model: str | None = None,
    ) -> VideoAssistant:
        """Wrap the model of an OpenAI-compatible server, for `ask`, `check` and `describe`.

        Args:
            url: Such as "http://localhost:8000/v1". Its key is TRICD_ENDPOINT_KEY.
            model: The server's name for the model.
            method: One that needs no more than log-probabilities, such as "auto" or "plain".
            calibration: As for `TriCD`, like `thinking` and `search_model`.
            concurrency: How many requests are under way at once.
        """
        resolver = MethodResolver.create(method, None)
        settings = Settings(model, endpoint=url, thinking=thinking, search_model=search_model)
        return VideoAssistant(ServedModel(settings, [resolver], concurrency), resolver, calibration)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if "model" not in self._modules:
                raise
            return getattr(super().__getattr__("model"), name)

    def forward(self, *arguments: Any, **options: Any) -> Any:
        """The model's own forward pass. Only `generate` and `ask` contrast."""
        warn_once("Calling a TriCD wrapper gives plain logits. Only `generate` and `ask` contrast.")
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
        if isinstance(inputs, Mapping):
            raise TriCDError("Unpack what the processor returned: generate(**inputs).")
        if inputs is not None:
            options["input_ids"] = inputs
        for cache in (options.pop(name, None) for name in ("cache", "past_key_values")):
            if not isinstance(cache, DynamicCache | None):
                raise TriCDError(refusals.COMPILED_CACHE)
            if cache is not None and cache.get_seq_length():
                raise TriCDError(refusals.FILLED_CACHE)
        names = set(inspect.signature(model.forward).parameters) - {"use_cache", "labels", "kwargs"}
        batch = {name: options.pop(name) for name in names & set(options)}
        messages, labels = options.pop("messages", None), options.pop("labels", None)
        labels = None if isinstance(labels, Tensor) else labels  # A collator's are for the loss.
        checked = BatchInputs(self._family, self._resolver, batch, messages, labels)
        count = len(checked.clips)

        def begin(rows: int) -> Contrast:
            prompts = Batch(checked, self._encode(batch))
            with last_hidden_states(model) as hidden:
                plain = prompts.start([(sample, Original()) for sample in range(count)])
            return prompts.contrast(plain.logits, hidden(), plain.cache, rows // count, plain)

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


@wrapt.when_imported("transformers.pipelines.base")
def _introduce_to_pipelines(module: Any) -> None:
    """Pipelines log an error for a class that they do not know, and this is their list of those."""
    module.SUPPORTED_PEFT_TASKS.setdefault("image-text-to-text", []).append(TriCD.__name__)
