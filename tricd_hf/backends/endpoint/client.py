"""A client of an OpenAI-compatible server, which any number of threads may share."""

import copy
import math
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

from tricd_hf.backends.endpoint.failures import RequestError, Retries
from tricd_hf.backends.endpoint.labels import label_logits
from tricd_hf.backends.endpoint.messages import Conversation, Listener, Reply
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

Fields = dict[str, Any]


class Client(Transport):
    """Sends chat completions, and learns which fields the server refuses.

    Args:
        endpoint: The API's URL, such as http://localhost:8000/v1.
        model: The server's name for the model.
    """

    def __init__(self, endpoint: str, model: str) -> None:
        super().__init__(endpoint, model)
        self.prompt_tokens = 0
        """Of the latest request, if the server has counted them."""
        self.retries = Retries()
        self._refused: set[str] = set()
        self._tokens_of_all_frames: dict[tuple[int, ...], float] = {}  # by their number and size

    def fork(self) -> Self:
        """A client on the same connections, which can give up without stopping this one."""
        forked = copy.copy(self)
        forked.retries = self.retries.fork()
        return forked

    def complete(
        self,
        asked: Conversation,
        max_new_tokens: int,
        listener: Listener | None = None,
        thinking: bool = False,
        **fields: Any,
    ) -> Reply:
        """A chat completion. After one EndpointError, every call raises it and sends nothing.

        Args:
            asked: The turns and the frames.
            max_new_tokens: The longest reply.
            listener: Gets the reply again and again, as it grows. It may raise to end it.
            thinking: Whether a model that can reason before its reply is asked to.
            fields: Further fields of the request. The temperature is 0 unless it is given.
        """
        optional = _optional(max_new_tokens, thinking)
        # A refusal of the caller's own temperature is about its value, unless the model takes none.
        if fields.get("temperature") and "temperature" not in self._refused:
            del optional["temperature"]
        else:
            fields.pop("temperature", None)
        with self._among_first("text", asked):
            return self._complete(asked, fields, optional, listener)

    def label_logits(self, asked: Conversation, labels: Sequence[str]) -> list[float]:
        """The log-probability of each label as the reply's first token, with thinking off."""
        with self._among_first("labels", asked):
            top = self._top_logprobs(asked)
            with self.retries.among_first(FIRST_QUESTIONS, "questions", object()):
                return label_logits(top, labels)

    def _among_first(self, kind: str, asked: Conversation) -> AbstractContextManager[None]:
        video = hash(str(asked.images[:1] or asked.turns))
        return self.retries.among_first(FIRST_VIDEOS, (kind, bool(asked.parts)), video)

    def _top_logprobs(self, asked: Conversation) -> list[dict[str, Any]]:
        counts = (OWN_TOP_LOGPROBS if self._is_ours() else TOP_LOGPROBS, FEW_TOP_LOGPROBS)
        for count in counts[1:] if "top_logprobs" in self._refused else counts:
            try:
                fields = {"logprobs": True, "top_logprobs": count}
                reply = self._complete(asked, fields, _optional(1, thinking=False), None)
            except RequestError as error:
                if error.status not in (400, 422) or "logprob" not in str(error).lower():
                    raise
                self._refused.add("top_logprobs")
            else:
                if reply.logprobs and reply.logprobs[0].get("top_logprobs"):
                    return reply.logprobs[0]["top_logprobs"]
                break
        raise self.retries.stop(
            f"{self.url} gives no log-probabilities (`logprobs`) for {self.model}, and this needs "
            "them. Use a server that does, such as vLLM or SGLang, or only --method plain."
        )

    def _complete(
        self, asked: Conversation, fields: Fields, optional: Fields, listener: Listener | None
    ) -> Reply:
        reply = self._send({"messages": asked.messages(), **fields}, optional, listener)
        self.prompt_tokens = reply.prompt_tokens or self.prompt_tokens
        if reply.fingerprint == "fp_ollama" and asked.parts and reply.prompt_tokens:
            self._check_frames_seen(asked, optional, reply.prompt_tokens)
        reasoning, text = split_reasoning(reply.text, keep_markers=True)
        if not (text or reply.logprobs or reply.stopped):
            raise self.retries.failure("Reasoning used up the reply. Raise --max-new-tokens.")
        if not text and reply.finish_reason == "content_filter":
            raise RequestError("The server's content filter withheld the reply.")
        return replace(reply, text=text, reasoning=reply.reasoning.strip() or reasoning)

    def _check_frames_seen(self, asked: Conversation, optional: Fields, tokens: int) -> None:
        """Ollama silently drops the earliest frames that its context has no room for.

        If it did, the prompt has no fewer tokens without its first frame.
        """
        images = asked.images
        shape = (len(images), *asked.image_size())
        if tokens > self._tokens_of_all_frames.get(shape, math.inf):
            return
        shorter = replace(asked, parts=[part for part in asked.parts if part is not images[0]])
        body = {"messages": shorter.messages()}
        fewer = self._send(body, optional | {"max_tokens": 1}, None).prompt_tokens
        if fewer >= tokens:
            raise self.retries.stop(
                f"{self.url} drops the first of the {len(images)} frames, as its context is too "
                "small. Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or use fewer --frames."
            )
        self._tokens_of_all_frames[shape] = (tokens + fewer) / 2

    def _send(
        self, body: Fields, optional: Fields, listener: Listener | None, *doubted: str
    ) -> Reply:
        """Send `body`, and the `optional` fields that the server takes and are not `doubted`."""
        left_out = {*self._refused, *doubted}
        sent = {name: value for name, value in optional.items() if name not in left_out}
        if "max_tokens" in left_out:
            sent["max_completion_tokens"] = optional["max_tokens"]
        try:
            reply = self.retries.run(lambda: self._post(body | sent, listener))
        except RequestError as error:
            told = str(error).lower()
            named = [name for name in OPTIONAL if name in sent and re.search(OPTIONAL[name], told)]
            if error.status not in (400, 422) or not named or TOO_LONG.search(told):
                raise
            return self._send(body, optional, listener, *doubted, named[0])
        # Only a success proves that the fields were the cause.
        if "temperature" in left_out - self._refused:
            note(f"{self.model} takes no temperature, so its replies may vary between runs.")
        self._refused |= left_out
        return reply


def _optional(max_new_tokens: int, thinking: bool) -> Fields:
    """The fields of a request that we can do without."""
    # Templates differ in what they call the switch.
    switch = {"enable_thinking": thinking, "thinking": thinking}
    fields = {"max_tokens": max_new_tokens, "temperature": 0, "chat_template_kwargs": switch}
    return fields if thinking else fields | {"reasoning_effort": "none"}
