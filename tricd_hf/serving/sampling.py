"""A request's sampling settings and `logprobs`, for a local model or for an endpoint."""

import math
import re
import secrets
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper
from transformers.convert_slow_tokenizer import bytes_to_unicode

from tricd_hf.backbones.family import Family, end_tokens
from tricd_hf.backends.endpoint.labels import CUT_OFF
from tricd_hf.backends.endpoint.messages import Reply
from tricd_hf.backends.local import reasoning
from tricd_hf.backends.local.limits import context_length
from tricd_hf.decoding.answer import Decision
from tricd_hf.serving.errors import ApiError
from tricd_hf.serving.output import Logprob, ReplyBuffer
from tricd_hf.serving.schema import ChatRequest, SamplingParams

_BYTE_OF = {character: byte for byte, character in bytes_to_unicode().items()}


def draw_token(logits: Tensor, settings: SamplingParams, generator: torch.Generator) -> int:
    logits = logits.cpu()[None] / settings.effective_temperature
    if settings.top_k > 0:
        logits = TopKLogitsWarper(settings.top_k)(None, logits)
    if settings.top_p < 1:
        logits = TopPLogitsWarper(settings.top_p)(None, logits)
    if settings.min_p > 0:
        logits = MinPLogitsWarper(settings.min_p)(None, logits)
    return int(torch.multinomial(logits.softmax(-1), 1, generator=generator))


class GenerationHooks:
    """Follows one `generate` call. It sees each step's logits after the method has mixed them."""

    def __init__(
        self, family: Family, request: ChatRequest, output: ReplyBuffer, longest: int
    ) -> None:
        self._tokenizer = family.processor.tokenizer
        self._context = context_length(family.model.config)
        self._request, self._output, self._longest = request, output, longest
        self._end_tokens, self._ended = end_tokens(family.model, self._tokenizer), False
        # With a generator of its own, a seed holds whatever else the server does.
        seed = secrets.randbits(63) if request.seed is None else request.seed
        self._generator = torch.Generator().manual_seed(seed)
        self._logprobs, self._decision = torch.empty(0), Decision()
        size = family.model.config.get_text_config().vocab_size
        if not all(0 <= token < size for token in request.logit_bias):
            raise ApiError(f"logit_bias takes token ids below {size:,}.", param="logit_bias")

    def options(self) -> dict[str, Any]:
        """The arguments for `Driver.ask`."""
        return {
            "on_decision": lambda decision: setattr(self, "_decision", decision),
            "logits_processor": [self._choose],
            "stopping_criteria": [self._take],
            "repetition_penalty": float(self._request.repetition_penalty),
        }

    def _choose(self, ids: Tensor, scores: Tensor) -> Tensor:
        request, output = self._request, self._output
        output.prompt_tokens = output.prompt_tokens or ids.shape[1]
        if request.logprobs:
            self._logprobs = scores[0].log_softmax(-1)
        scores = scores.clone()
        if request.presence_penalty or request.frequency_penalty:
            reply = ids[0, output.prompt_tokens :].to(scores.device)
            generated, counts = reply.unique(return_counts=True)
            scores[0, generated] -= request.presence_penalty + request.frequency_penalty * counts
        if bias := request.logit_bias:
            scores[0, list(bias)] += scores.new_tensor(list(bias.values()))
        if request.effective_temperature:  # `generate` is greedy, and takes the one that is left.
            drawn = draw_token(scores[0], request, self._generator)
            scores.fill_(-torch.inf)[0, drawn] = 0
        return scores

    def _take(self, ids: Tensor, scores: Any, **unused: Any) -> Tensor:
        # On MPS, and when compiled, transformers runs one step past the end and then drops it.
        if not self._ended:
            output = self._output
            reply = ids[0, output.prompt_tokens :].tolist()
            entries = [self._entry(reply[-1])] if self._request.logprobs else []
            opening = reasoning.opened_by(self._tokenizer, ids[0, : output.prompt_tokens])
            output.update(opening + reasoning.decode(self._tokenizer, reply), entries)
            output.met_limit = self._context is not None and ids.shape[1] >= self._context
            is_last = reply[-1] in self._end_tokens or len(reply) >= self._longest
            self._ended = is_last or output.stop_at is not None or output.met_limit
        return torch.tensor([self._ended], device=ids.device)

    def _entry(self, token: int) -> Logprob:
        # A method forces the label that it has chosen, so the scores show that as certain.
        if self._decision.probabilities and not self._output.logprobs:
            first = token_bytes(self._tokenizer, token)
            return label_entry(first, self._decision, self._request.top_logprobs)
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


def label_entry(token: bytes, decision: Decision, count: int) -> Logprob:
    """The entry of a `token` that the method chose. The alternatives are the labels."""
    shares = sorted(decision.probabilities.items(), key=lambda pair: -pair[1])
    logs = [math.log(share) if share else CUT_OFF for _, share in shares]
    labels = [label.encode() for label, _ in shares[:count]]
    return _entry([token, *labels], [max(logs, default=0.0), *logs[:count]])


def endpoint_options(request: ChatRequest, output: ReplyBuffer, thinking: bool) -> dict[str, Any]:
    """The arguments for `Driver.ask` with which another server writes the reply."""

    def listener(reply: Reply) -> None:
        thought, text = reply.reasoning, reply.text
        # A server that does not set reasoning apart may show only at its end what it was.
        output.is_draft |= thinking and bool(text) and not thought
        written = f"<think>{thought}</think>{text}" if thought else text
        output.update(written, reply.logprobs[len(output.logprobs) :])

    names = {"stop", "logprobs", "top_logprobs"}
    given = request.model_dump(mode="json", include=names, exclude_defaults=True)
    # Even a neutral value is passed on, since vLLM's defaults are the checkpoint's.
    sampling = set(SamplingParams.model_fields)
    given |= request.model_dump(mode="json", include=sampling, exclude_unset=True)
    # Only a stream can be broken off when the client leaves, so every reply comes as one.
    return given | {"temperature": request.effective_temperature, "listener": listener}


def _entry(tokens: Sequence[bytes], values: Sequence[float]) -> Logprob:
    """The first token is the chosen one, and the others are the likeliest."""
    chosen, *top = (
        {"token": data.decode(errors="replace"), "logprob": max(value, CUT_OFF), "bytes": [*data]}
        for data, value in zip(tokens, values, strict=True)
    )
    return {**chosen, "top_logprobs": top}
