"""TriCD as a logits processor, inside anyone's own `generate` call."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any, Self

import torch
from torch import Tensor
from transformers import DynamicCache, LogitsProcessor

from tricd_hf.backbones.family import Inputs
from tricd_hf.backbones.registry import family_of
from tricd_hf.backends.local.inputs import NO_EMBEDDINGS
from tricd_hf.backends.local.rewriting import Messages
from tricd_hf.decoding import refusals
from tricd_hf.decoding.batch import Batch, BatchInputs
from tricd_hf.decoding.contrast import Contrast
from tricd_hf.decoding.recorder import Pass, Recorder
from tricd_hf.decoding.trace import Trace, Tracer
from tricd_hf.errors import TriCDError
from tricd_hf.methods.base import BaseMethod
from tricd_hf.methods.resolver import MethodResolver, PolicyLike
from tricd_hf.video.tools import ToolLike

_ROUNDING = 0.02  # of a normalised pixel in bfloat16


class _Call(threading.local):
    contrast: Contrast | None = None
    length = 0


class TriCDProcessor(LogitsProcessor):
    """Contrasts the model's logits with those for a perturbed and a saliency-weighted video.

    ```python
    tricd = TriCDProcessor(model, processor, inputs)
    output = model.generate(**inputs, logits_processor=tricd)
    print(tricd.trace[0].tools)
    ```

    An argument wins over the policy and over the method, also where the method pins it.

    Args:
        model: The model whose `generate` will be called.
        processor: Its processor.
        inputs: What the processor returned. It serves any number of `generate` calls.
        method: A method's name, or a `Method`.
        policy: A `TriCDPolicy`, a folder, a Hub id or a shipped policy's name. With "auto"
            or None the tools are fixed, since no model has a default policy.
        alpha_positive: The weight of the saliency-weighted video.
        alpha_negative: The weight of the perturbed video.
        tools: The perturbations, such as `["reverse", Blur(kernel=31)]`; `[]` means none.
        beta: The share of spatial saliency, 0..1; the rest is motion.
        weighting: How saliency becomes token weights: "centered", "linear" or "sigmoid".
        plausibility: Drop tokens below this share of the top original probability.
        saliency_model: A DINO model or its id.
        seed: Fixes the tools' random choices. None is the method's own, 2025 unless changed.
        messages: The conversation that `inputs` was made from, or one for each row. A method
            that edits the question needs it only where it says that it cannot find the question.
        labels: The replies to choose from, such as `["Yes", "No"]`, or a list for each row. By
            default they are read from the question.
    """

    def __init__(
        self,
        model: Any,
        processor: Any,
        inputs: Inputs,
        method: str | BaseMethod = "tricd",
        policy: PolicyLike = "auto",
        alpha_positive: float | None = None,
        alpha_negative: float | None = None,
        tools: Sequence[ToolLike] | None = None,
        beta: float | None = None,
        weighting: str | None = None,
        plausibility: float | None = None,
        saliency_model: Any = None,
        seed: int | None = None,
        *,
        messages: Messages | Sequence[Messages] | None = None,
        labels: Sequence[str] | Sequence[Sequence[str]] | None = None,
    ) -> None:
        self._family = family_of(model, processor)
        resolver = MethodResolver.create(
            method,
            policy,
            alpha_positive=alpha_positive,
            alpha_negative=alpha_negative,
            tools=tools,
            beta=beta,
            weighting=weighting,
            plausibility=plausibility,
            saliency_model=saliency_model,
            seed=seed,
        )
        resolver.require_video()
        self._batch = BatchInputs(self._family, resolver, inputs, messages, labels)
        resolver.check(self._family.model)
        self._inputs, self._tokens = dict(inputs), self._batch.tokens
        self._call = _Call()
        self._tracer: Tracer | None = None
        self._recorder: Recorder | None = Recorder(self._family)

    @property
    def trace(self) -> list[Trace]:
        """What the latest `generate` call did, for each sample."""
        return self._tracer.traces() if self._tracer else []

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if self._recorder is None:
            raise TriCDError("This TriCDProcessor is closed. Make a new one.")
        call, seen = self._call, self._recorder.take()
        # Taken out meanwhile, so that an exception leaves no cache behind.
        contrast, call.contrast = call.contrast, None
        if seen is None:
            raise TriCDError(refusals.ASSISTED_DECODING)
        prompt_length = self._tokens.ids.shape[1]
        length = input_ids.shape[1]
        starts = seen.cache_type is not None and bool(seen.encoded)
        if contrast is None or starts or length != call.length + 1:
            del contrast  # its caches go before new ones are made
            contrast = self._start(seen, input_ids)
            self._tracer = contrast.tracer
        elif seen.logits.shape[1] > 1 and seen.cache_type is not None:
            raise TriCDError(refusals.ASSISTED_DECODING)
        contrast.follow(input_ids[:, prompt_length:])
        mixed = contrast.mix(seen.logits[:, -1], scores)
        call.contrast, call.length = contrast, length
        return mixed

    def _start(self, seen: Pass, input_ids: Tensor) -> Contrast:
        if seen.ids is None:
            raise TriCDError(NO_EMBEDDINGS)
        if seen.cache_type and not issubclass(seen.cache_type, DynamicCache):
            raise TriCDError(refusals.COMPILED_CACHE)
        length = int(seen.cached_length) if seen.cache_type else seen.ids.shape[1]
        if seen.ids.shape[1] < length and length >= input_ids.shape[1]:
            raise TriCDError(refusals.FILLED_CACHE)
        if length != input_ids.shape[1]:
            raise TriCDError(refusals.ASSISTED_DECODING)
        prompts = self._tokens.ids.to(input_ids.device)
        copies = len(input_ids) // len(prompts)
        if not torch.equal(prompts.repeat_interleave(copies, dim=0), input_ids):
            raise TriCDError(refusals.OTHER_INPUTS.format("prompt"))
        if not (seen.encoded or {}).get(self._family.modality) or not self._same_video(seen):
            raise TriCDError(refusals.OTHER_INPUTS.format("video"))
        if not self._same_positions(seen, copies):
            raise TriCDError(refusals.OTHER_INPUTS.format("attention_mask (or position_ids)"))
        batch = Batch(self._batch, seen.encoded, copies)
        logits, hidden = seen.logits[::copies, -1], seen.hidden[::copies]
        return batch.contrast(logits, hidden, seen.cache_reference(), copies)

    def _same_video(self, seen: Pass) -> bool:
        if not seen.tower_inputs:  # the caller brought the features along
            return True
        ours = self._family.tower_pixels(self._inputs).flatten()
        return any(
            len(ours) == theirs.numel()
            and bool((theirs.flatten() - ours.to(theirs)).abs_().max() <= _ROUNDING)
            for theirs in seen.tower_inputs
        )

    def _same_positions(self, seen: Pass, copies: int) -> bool:
        if seen.positions is None:
            return True
        ours = self._tokens.positions.repeat_interleave(copies, dim=-2)
        return bool((ours.to(seen.positions.device) == seen.positions).all())

    def close(self) -> None:
        """Remove the hooks and free the caches now, rather than when this object is collected."""
        if self._recorder is not None:
            self._recorder.close()
        self._recorder, self._call = None, _Call()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # `generate` expects a list of processors; these two let this one stand for a list of one.

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Self]:
        yield self
