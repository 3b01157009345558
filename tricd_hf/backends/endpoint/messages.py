"""The messages that are exchanged with a server."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from tricd_hf.backends.endpoint.address import Address

Part = dict[str, Any]
Listener = Callable[["Reply"], None]


@dataclass(frozen=True)
class Conversation:
    """The role and text of each of its `turns`, and a video's `parts` from `image_parts`."""

    turns: Sequence[tuple[str, str]]
    parts: Sequence[Part] = ()

    @property
    def images(self) -> list[Part]:
        return [part for part in self.parts if "image_url" in part]

    def image_size(self) -> tuple[int, int]:
        data = base64.b64decode(self.images[0]["image_url"]["url"].partition(",")[2])
        return Image.open(io.BytesIO(data)).size

    def messages(self) -> list[dict[str, Any]]:
        """The frames open the first user turn, so that a prefix cache serves other questions."""
        messages: list[Any] = [{"role": role, "content": text} for role, text in self.turns]
        if self.parts:
            first = next(message for message in messages if message["role"] == "user")
            first["content"] = [*self.parts, {"type": "text", "text": first["content"]}]
        return messages


@dataclass(frozen=True)
class Reply:
    """A server's reply, or as much of it as has arrived.

    Args:
        text: What the model wrote after any reasoning.
        reasoning: What the model thought first.
        logprobs: An entry for each token, as the API gives them.
        finish_reason: Why it ended, in the API's words.
        new_tokens: How many tokens it wrote, if the server counts them; likewise `prompt_tokens`.
        fingerprint: The server's `system_fingerprint`.
    """

    text: str = ""
    reasoning: str = ""
    logprobs: Sequence[dict[str, Any]] = ()
    finish_reason: str | None = None
    new_tokens: int = 0
    prompt_tokens: int = 0
    fingerprint: str | None = None

    @property
    def stopped(self) -> bool:
        """Whether it ended before the limit of tokens."""
        return self.finish_reason != "length"

    def extended(self, chunk: dict[str, Any], choice: dict[str, Any], address: Address) -> "Reply":
        """With the `choice` of one more chunk of a stream. A whole completion is a single chunk."""
        message = choice.get("delta") or choice.get("message") or {}
        usage = chunk.get("usage") or {}
        text = message.get("content") or message.get("refusal") or ""
        reasoning = message.get("reasoning") or message.get("reasoning_content") or ""
        return Reply(
            address.clean_reply(self.text + text),
            address.clean_reply(self.reasoning + reasoning),
            [*self.logprobs, *((choice.get("logprobs") or {}).get("content") or ())],
            choice.get("finish_reason") or self.finish_reason,
            usage.get("completion_tokens") or self.new_tokens,
            usage.get("prompt_tokens") or self.prompt_tokens,
            chunk.get("system_fingerprint") or self.fingerprint,
        )


def image_parts(frames: np.ndarray, times: Sequence[float] | None = None) -> list[Part]:
    """Encode frames as JPEG images, which is the one form of video that every server takes.

    Args:
        frames: uint8 [T, H, W, 3].
        times: The second at which each frame is shown. It goes before the frame, as
            "<30.0 seconds>".
    """
    parts: list[Part] = []
    for index, frame in enumerate(frames):
        if times is not None:
            parts.append({"type": "text", "text": f"<{times[index]:.1f} seconds>"})
        file = io.BytesIO()
        Image.fromarray(frame).save(file, "JPEG", quality=90)
        url = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
        parts.append({"type": "image_url", "image_url": {"url": url}})
    return parts
