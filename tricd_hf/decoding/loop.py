"""transformers' own decoding loop, over logits that come from a joined batch of branches."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from transformers import GenerationMixin, LogitsProcessorList
from transformers.generation import GenerationMode
from transformers.modeling_outputs import CausalLMOutput

from tricd_hf.decoding import refusals
from tricd_hf.decoding.contrast import Contrast
from tricd_hf.errors import TriCDError


class Loop(GenerationMixin):
    """Stands in for the model during one `generate` call, as a text model without a cache.

    `begin` takes the number of rows that `generate` runs, and runs the prompts. It is called only
    once all arguments have been accepted.
    """

    def __init__(
        self, model: Any, generation_config: Any, begin: Callable[[int], Contrast]
    ) -> None:
        self._model = model
        self.generation_config = generation_config
        self._begin = begin
        self.contrast: Contrast | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def run(
        self,
        input_ids: Tensor,
        logits_processor: Sequence[Any] | None = None,
        **options: Any,
    ) -> Any:
        if options.get("cache_implementation") == "paged":
            raise TriCDError(refusals.COMPILED_CACHE)
        self._prompt_length = input_ids.shape[1]
        processors = LogitsProcessorList([self._mix, *(logits_processor or ())])
        return self.generate(input_ids, logits_processor=processors, **options)

    def forward(self, input_ids: Tensor, attention_mask: Any = None, **unused: Any) -> Any:
        if self.contrast is None:
            self.contrast = self._begin(len(input_ids))
        self.contrast.follow(input_ids[:, self._prompt_length :])
        return CausalLMOutput(logits=self.contrast.original_logits[:, None])

    __call__ = forward

    def _mix(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        assert self.contrast is not None
        return self.contrast.mix(self.contrast.original_logits, scores)

    def prepare_inputs_for_generation(
        self, input_ids: Tensor, attention_mask: Any = None, cache: Any = None, **unused: Any
    ) -> dict[str, Any]:
        return {"input_ids": input_ids}

    def _validate_generation_mode(self, mode: Any, config: Any, arguments: dict[str, Any]) -> None:
        if mode == GenerationMode.ASSISTED_GENERATION or config.guidance_scale not in (None, 1):
            raise TriCDError(refusals.ASSISTED_DECODING)
        if config.prefill_chunk_size is not None:
            raise TriCDError(refusals.FILLED_CACHE)
        if config.cache_implementation not in (None, "dynamic"):
            raise TriCDError(refusals.COMPILED_CACHE)
        if config.output_attentions or config.output_hidden_states:
            raise TriCDError(
                "The TriCD wrapper returns no attentions or hidden states. Use TriCDProcessor."
            )
        super()._validate_generation_mode(mode, config, arguments)

    def _prepare_cache_for_generation(self, *unused: Any) -> None:
        """The branches own the caches."""
