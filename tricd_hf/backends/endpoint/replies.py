"""Reading a chat completion, whole or as a stream."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import httpx2

from tricd_hf.backends.endpoint.address import Address
from tricd_hf.backends.endpoint.failures import RequestError


@dataclass(frozen=True)
class Reply:
    """A server's reply, or a piece of it.

    Args:
        text: What the model wrote after any reasoning.
        new_tokens: How many tokens it wrote, if the server counts them.
        stopped: Whether it ended before the limit of tokens.
        logprobs: An entry for each token, as the API gives them.
        reasoning: What the model thought first.
    """

    text: str
    new_tokens: int | None
    stopped: bool
    logprobs: Sequence[dict[str, Any]] = ()
    reasoning: str = ""


Listener = Callable[[Reply], None]


def read_reply(completion: dict[str, Any], address: Address) -> Reply:
    """Read a completion, or one chunk of a stream."""
    choice = completion["choices"][0]
    message = choice.get("delta") or choice.get("message") or {}
    return Reply(
        address.clean_reply(message.get("content") or message.get("refusal") or ""),
        (completion.get("usage") or {}).get("completion_tokens"),
        choice.get("finish_reason") != "length",
        (choice.get("logprobs") or {}).get("content") or (),
        address.clean_reply(message.get("reasoning") or message.get("reasoning_content") or ""),
    )


def relay(response: httpx2.Response, listener: Listener, address: Address) -> dict[str, Any]:
    """Hand a stream to `listener` piece by piece, and return it as one completion."""
    pieces, completion, finish_reason = [], dict[str, Any](), None
    try:
        for event in httpx2.EventSource(response):
            if event.data in ("", "[DONE]"):
                continue
            chunk: Any = event.json()
            if error := chunk.get("error"):
                # vLLM checks some settings only once the stream has begun with status 200.
                status = 400 if str(error.get("code")) == "400" else None
                raise RequestError(address.clean_error(error.get("message") or str(error)), status)
            completion |= {name: value for name, value in chunk.items() if value}
            if chunk.get("choices"):
                finish_reason = chunk["choices"][0].get("finish_reason") or finish_reason
                pieces.append(read_reply(chunk, address))
                listener(pieces[-1])
    except (httpx2.HTTPError, json.JSONDecodeError, AttributeError):
        finish_reason = None
    if not finish_reason:  # It is not tried again, since the listener has a part of it.
        raise RequestError("The server's reply broke off.")
    message = {
        "content": "".join(piece.text for piece in pieces),
        "reasoning": "".join(piece.reasoning for piece in pieces),
    }
    logprobs = {"content": [entry for piece in pieces for entry in piece.logprobs]}
    choice = {"message": message, "logprobs": logprobs, "finish_reason": finish_reason}
    return completion | {"choices": [choice]}
