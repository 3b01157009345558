"""A client of an OpenAI-compatible server, which any number of threads may share."""

import copy
import math
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

from tricd_hf.backends.endpoint.failures import RequestError
from tricd_hf.backends.endpoint.labels import label_logits
from tricd_hf.backends.endpoint.messages import Message, image_size, images_in, without_part
from tricd_hf.backends.endpoint.replies import Listener, Reply, read_reply
from tricd_hf.backends.endpoint.retries import Retries
from tricd_hf.backends.endpoint.transport import Transport
from tricd_hf.progress import note
from tricd_hf.text.reasoning import split_reasoning

# The most that our own server, OpenAI and vLLM, and DashScope give.
OWN_TOP_LOGPROBS, TOP_LOGPROBS, FEW_TOP_LOGPROBS = 1000, 20, 5
FIRST_VIDEOS, FIRST_QUESTIONS = 3, 8  # If these all fail, the run stops.
# The fields that we can do without, and the words by which a server's refusal names them.
OPTIONAL = {
    "max_tokens": "max_tokens",
    "temperature": "temperature",
    "chat_template_kwargs": "chat_template_kwargs|enable_thinking",
    "reasoning_effort": "reasoning|think",
}
# "max_tokens is too large" is about one request, and not about the field.
TOO_LONG = re.compile(r"too (large|long)|greater than|exceed|context")


class Client(Transport):
    """Sends chat completions, and learns which fields the server refuses.

    Args:
        endpoint: The API's URL, such as http://localhost:8000/v1.
        model: The server's name for the model.
        thinking: Whether a model that can reason before its reply is asked to.
    """

    def __init__(self, endpoint: str, model: str, thinking: bool = False) -> None:
        super().__init__(endpoint, model)
        self.thinking = thinking
        self.prompt_tokens = 0
        """Of the latest request, if the server has counted them."""
        self._retries = Retries()
        self._refused: set[str] = set()
        self._tokens_of_all_frames: dict[tuple[int, ...], float] = {}  # by their number and size

    def fork(self) -> Self:
        """A client on the same connections, which stops and gives up apart from this one."""
        forked = copy.copy(self)
        forked._retries = Retries()
        return forked

    def stop(self) -> None:
        """End all waiting, and send no more."""
        self._retries.stopped.set()

    @property
    def stopped(self) -> bool:
        return self._retries.stopped.is_set()

    def raise_if_stopped(self) -> None:
        self._retries.raise_if_stopped()

    def complete(
        self,
        messages: Sequence[Message],
        max_new_tokens: int,
        listener: Listener | None = None,
        thinking: bool | None = None,
        **fields: Any,
    ) -> Reply:
        """A chat completion. After one EndpointError, every call raises it and sends nothing.

        Args:
            messages: As the API takes them.
            max_new_tokens: The longest reply.
            listener: Gets the reply in pieces, as it is written. It may raise to end it.
            thinking: Overrides the client's own setting.
            fields: Further fields of the request. The temperature is 0 unless it is given.
        """
        thinking = self.thinking if thinking is None else thinking
        with self._among_first("text", messages):
            return self._complete(messages, max_new_tokens, listener, thinking, **fields)

    def label_logits(self, messages: Sequence[Message], labels: Sequence[str]) -> list[float]:
        """The log-probability of each label as the reply's first token, with thinking off."""
        with self._among_first("labels", messages):
            top = self._top_logprobs(messages)
            with self._retries.among_first(FIRST_QUESTIONS, "questions", object()):
                return label_logits(top, labels)

    def _among_first(self, kind: str, messages: Sequence[Message]) -> AbstractContextManager[None]:
        images = images_in(messages)
        video = hash(str(images[0] if images else messages))
        return self._retries.among_first(FIRST_VIDEOS, (kind, bool(images)), video)

    def _top_logprobs(self, messages: Sequence[Message]) -> list[dict[str, Any]]:
        counts = (OWN_TOP_LOGPROBS if self._is_ours() else TOP_LOGPROBS, FEW_TOP_LOGPROBS)
        for count in counts[1:] if "top_logprobs" in self._refused else counts:
            try:
                reply = self._complete(messages, 1, logprobs=True, top_logprobs=count)
            except RequestError as error:
                if error.status not in (400, 422) or "logprob" not in str(error).lower():
                    raise
                self._refused.add("top_logprobs")
            else:
                if reply.logprobs and reply.logprobs[0].get("top_logprobs"):
                    return reply.logprobs[0]["top_logprobs"]
                break
        raise self._retries.give_up(
            f"{self.url} gives no log-probabilities (`logprobs`) for {self.model}, and this needs "
            "them. Use a server that does, such as vLLM or SGLang, or only --method plain."
        )

    def _complete(
        self,
        messages: Sequence[Message],
        max_new_tokens: int,
        listener: Listener | None = None,
        thinking: bool = False,
        **fields: Any,
    ) -> Reply:
        # Templates differ in what they call the switch.
        switch = {"enable_thinking": thinking, "thinking": thinking}
        optional = {"max_tokens": max_new_tokens, "chat_template_kwargs": switch}
        if not thinking:
            optional["reasoning_effort"] = "none"
        # A refusal of the caller's own temperature is about its value, unless the model takes none.
        if not fields.get("temperature") or "temperature" in self._refused:
            fields.pop("temperature", None)
            optional["temperature"] = 0
        if listener:
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
        body = {"model": self.model, "messages": messages, **fields}
        completion = self._retries.run(lambda: self._send(body, optional, listener))
        self.prompt_tokens = _prompt_tokens(completion) or self.prompt_tokens
        if completion.get("system_fingerprint") == "fp_ollama" and images_in(messages):
            self._check_frames_seen(messages, optional, _prompt_tokens(completion))
        reply = read_reply(completion, self._address)
        reasoning, text = split_reasoning(reply.text, keep_markers=True)
        if not (text or reply.logprobs or reply.stopped):
            raise self._retries.failure("Reasoning used up the reply. Raise --max-new-tokens.")
        if not text and completion["choices"][0].get("finish_reason") == "content_filter":
            raise RequestError("The server's content filter withheld the reply.")
        return replace(reply, text=text, reasoning=reply.reasoning.strip() or reasoning)

    def _check_frames_seen(
        self, messages: Sequence[Message], optional: dict[str, Any], tokens: int
    ) -> None:
        """Ollama silently drops the earliest frames that its context has no room for.

        If it did, the prompt has no fewer tokens without its first frame.
        """
        images = images_in(messages)
        shape = (len(images), *image_size(images[0]))
        if not tokens or tokens > self._tokens_of_all_frames.get(shape, math.inf):
            return
        body = {"model": self.model, "messages": without_part(messages, images[0])}
        optional = optional | {"max_tokens": 1}
        fewer = _prompt_tokens(self._retries.run(lambda: self._send(body, optional, None)))
        if fewer >= tokens:
            raise self._retries.give_up(
                f"{self.url} drops the first of the {len(images)} frames, as its context is too "
                "small. Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or use fewer --frames."
            )
        self._tokens_of_all_frames[shape] = (tokens + fewer) / 2

    def _send(
        self, body: dict[str, Any], optional: dict[str, Any], listener: Listener | None
    ) -> dict[str, Any]:
        """Send `body`, and the `optional` fields that the server takes."""
        left_out = set(self._refused)
        while True:
            sent = {name: value for name, value in optional.items() if name not in left_out}
            if "max_tokens" in left_out:
                sent["max_completion_tokens"] = optional["max_tokens"]
            try:
                completion = self._post(body | sent, listener)
            except RequestError as error:
                told = str(error).lower()
                named = [
                    name for name in OPTIONAL if name in sent and re.search(OPTIONAL[name], told)
                ]
                if error.status not in (400, 422) or not named or TOO_LONG.search(told):
                    raise
                left_out.add(named[0])
            else:
                break
        # Only a success proves that the fields were the cause.
        if "temperature" in left_out - self._refused:
            note(f"{self.model} takes no temperature, so its replies may vary between runs.")
        self._refused |= left_out
        return completion


def _prompt_tokens(completion: dict[str, Any]) -> int:
    return (completion.get("usage") or {}).get("prompt_tokens") or 0
