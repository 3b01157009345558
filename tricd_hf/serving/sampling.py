"""A request's sampling settings and `logprobs`, for a local model's tokens or among labels."""

import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import (
    LogitsProcessorList,
    MinPLogitsWarper,
    StoppingCriteriaList,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)
from transformers.convert_slow_tokenizer import bytes_to_unicode

from tricd_hf.backbones.family import Family, end_tokens
from tricd_hf.backends.endpoint.labels import CUT_OFF
from tricd_hf.backends.local.limits import context_length
from tricd_hf.serving.limits import ApiError
from tricd_hf.serving.output import Logprob, ReplyBuffer
from tricd_hf.serving.schema import ChatRequest, SamplingParams

_BYTE_OF = {character: byte for byte, character in bytes_to_unicode().items()}


class TokenSampler:
    """Draws from a generator of its own, so that a seed holds whatever else the server does."""

    def __init__(self, settings: SamplingParams) -> None:
        seed = secrets.randbits(63) if settings.seed is None else settings.seed
        self._generator = torch.Generator().manual_seed(seed)
        self._warpers = LogitsProcessorList(
            [TemperatureLogitsWarper(float(settings.effective_temperature))]
        )
        if settings.top_k > 0:
            self._warpers.append(TopKLogitsWarper(settings.top_k))
        if settings.top_p < 1:
            self._warpers.append(TopPLogitsWarper(settings.top_p))
        if settings.min_p > 0:
            self._warpers.append(MinPLogitsWarper(settings.min_p))

    def __call__(self, logits: Tensor) -> int:
        shares = self._warpers(None, logits.cpu()[None]).softmax(-1)
        return int(torch.multinomial(shares, 1, generator=self._generator))


class GenerationHooks:
    """Follows one `generate` call. It sees each step's logits after the method has mixed them."""

    def __init__(
        self, family: Family, request: ChatRequest, output: ReplyBuffer, longest: int
    ) -> None:
        self._tokenizer = family.processor.tokenizer
        self._context = context_length(family.model.config)
        self._request, self._output, self._longest = request, output, longest
        self._end_tokens, self._ended = end_tokens(family.model, self._tokenizer), False
        self._draw = TokenSampler(request) if request.effective_temperature else None
        self._logprobs = torch.empty(0)
        size = family.model.config.get_text_config().vocab_size
        if not all(0 <= token < size for token in request.logit_bias):
            raise ApiError(f"logit_bias takes token ids below {size:,}.", param="logit_bias")

    def options(self) -> dict[str, Any]:
        """The arguments for `answering.write`."""
        return {
            "logits_processor": [self._choose],
            "stopping_criteria": StoppingCriteriaList([self._take]),
            "repetition_penalty": float(self._request.repetition_penalty),
        }

    def _choose(self, ids: Tensor, scores: Tensor) -> Tensor:
        request, output = self._request, self._output
        output.prompt_tokens = output.prompt_tokens or ids.shape[1]
        if request.logprobs:
            self._logprobs = scores[0].log_softmax(-1)
        scores = scores.clone()
        if request.presence_penalty or request.frequency_penalty:
            generated, counts = (
                ids[0, output.prompt_tokens :].to(scores.device).unique(return_counts=True)
            )
            scores[0, generated] -= request.presence_penalty + request.frequency_penalty * counts
        if bias := request.logit_bias:
            scores[0, list(bias)] += scores.new_tensor(list(bias.values()))
        if self._draw:  # `generate` is greedy, so it takes the one token that is left.
            drawn = self._draw(scores[0])
            scores.fill_(-torch.inf)[0, drawn] = 0
        return scores

    def _take(self, ids: Tensor, scores: Any, **unused: Any) -> Tensor:
        # On MPS, and when compiled, transformers runs one step past the end and then drops it.
        if not self._ended:
            output = self._output
            reply = ids[0, output.prompt_tokens :].tolist()
            entries = [self._entry(reply[-1])] if self._request.logprobs else []
            output.update(self._tokenizer.decode(reply, skip_special_tokens=True), entries)
            output.met_limit = self._context is not None and ids.shape[1] >= self._context
            is_last = reply[-1] in self._end_tokens or len(reply) >= self._longest
            self._ended = is_last or output.met_stop or output.met_limit
        return torch.tensor([self._ended], device=ids.device)

    def _entry(self, token: int) -> Logprob:
        top = self._logprobs.topk(min(self._request.top_logprobs, len(self._logprobs)))
        ids = [token, *top.indices.tolist()]
        tokens = [token_bytes(self._tokenizer, each) for each in ids]
        return _entry(tokens, self._logprobs[ids].tolist())


def token_bytes(tokenizer: Any, token: int) -> bytes:
    """What a token adds to a reply. Decoding it alone would lose a part of a character."""
    piece, text = tokenizer.convert_ids_to_tokens(token) or "", tokenizer.decode([token])
    if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", piece):  # SentencePiece's byte fallback
        return bytes.fromhex(byte[1])
    if "\ufffd" in text and set(piece) <= _BYTE_OF.keys():  # byte-level BPE
        return bytes(_BYTE_OF[character] for character in piece)
    return (piece.replace("\u2581", " ") if piece.startswith("\u2581") else text).encode()


def choose_label(
    label: str, probabilities: Mapping[str, float], request: ChatRequest, draw: bool
) -> tuple[str, list[Logprob]]:
    """The reply and its `logprobs`, where it is one of several labels and not generated."""
    if request.logit_bias or request.repetition_penalty != 1:
        raise ApiError(
            "This question is answered by a choice among labels, to which logit_bias and "
            'repetition_penalty cannot apply. Leave them out, or ask for the method "plain".'
        )
    labels = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    logs = torch.tensor([probabilities[each] for each in labels], dtype=torch.float64).log()
    if draw and request.effective_temperature:
        label = labels[TokenSampler(request)(logs)]
    values, count = logs.tolist(), request.top_logprobs
    own = values[labels.index(label)] if label in labels else 0.0
    entries = [_entry([each.encode() for each in (label, *labels[:count])], [own, *values[:count]])]
    return label, entries if request.logprobs else []


def _entry(tokens: Sequence[bytes], values: Sequence[float]) -> Logprob:
    """The first token is the chosen one, and the others are the likeliest."""
    chosen, *top = (
        {"token": data.decode(errors="replace"), "logprob": max(value, CUT_OFF), "bytes": [*data]}
        for data, value in zip(tokens, values, strict=True)
    )
    return {**chosen, "top_logprobs": top}
