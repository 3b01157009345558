"""A served model with one video in front of it. Every variant of a prompt is one request."""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import torch

from tricd_hf.backends.backend import Request, Score
from tricd_hf.backends.endpoint.client import Client
from tricd_hf.backends.endpoint.messages import Message, image_parts
from tricd_hf.backends.endpoint.replies import Reply
from tricd_hf.errors import TriCDError
from tricd_hf.methods.method import overrides
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.methods.variant import Variant
from tricd_hf.methods.views import Original, Perturbed, View

_CURE = "With --endpoint, use plain, blind, auto, crossed or rivals. For others, load the model."


class EndpointBackend:
    """Runs the variants of a prompt that differ in their question or in their frames.

    Args:
        client: The server.
        frames: uint8 [T, H, W, 3], or None where there is no video.
        pool: Sends the requests. Its size is how many are under way at once.
    """

    def __init__(self, client: Client, frames: np.ndarray | None, pool: Executor) -> None:
        self.client = client
        self.has_video = frames is not None
        self._frames = frames
        self._pool = pool
        self._images: dict[View, list[dict[str, Any]]] = {}
        self._scores: dict[Request, Score] = {}
        self._lock = threading.Lock()
        self._images_of(Original())

    def drop_frames(self) -> None:
        """Keep only the JPEGs, which are far smaller. The video can then no longer be edited."""
        self._frames = None

    def prepare(self, resolvers: Iterable[MethodResolver]) -> None:
        for resolver in resolvers:
            check_method(resolver)

    def score(self, requests: Sequence[Request]) -> list[Score]:
        """The log-probabilities of each prompt's labels, as its variant edits it."""
        new = [request for request in dict.fromkeys(requests) if request not in self._scores]
        messages = [self._messages(*request) for request in new]
        labels = [prompt.labels for prompt, _ in new]
        results = self._pool.map(self.client.label_logits, messages, labels)
        for request, logits in zip(new, results, strict=True):
            self._scores[request] = Score(torch.tensor(logits, dtype=torch.float64))
        return [self._scores[request] for request in requests]

    def reply(self, prompt: Prompt, max_new_tokens: int, **options: Any) -> Reply:
        """The server's own reply. `options` are those of `Client.complete`."""
        messages = self._messages(prompt, Variant())
        return self._pool.submit(self.client.complete, messages, max_new_tokens, **options).result()

    def _messages(self, prompt: Prompt, variant: Variant) -> list[Message]:
        """The frames open the first user turn, so that a prefix cache serves other questions."""
        turns = (*prompt.history, ("user", variant.applied_to(prompt).question))
        messages: list[Message] = [{"role": role, "content": text} for role, text in turns]
        if images := self._images_of(variant.view):
            first = next(message for message in messages if message["role"] == "user")
            first["content"] = [*images, {"type": "text", "text": first["content"]}]
        return messages

    def _images_of(self, view: View | None) -> list[dict[str, Any]]:
        if view is None or not self.has_video:
            return []
        if not _is_frames(view):
            raise TriCDError(
                f"The view {type(view).__name__} edits what is inside the model, which a server "
                f"does not show. {_CURE}"
            )
        with self._lock:
            if view not in self._images:
                assert self._frames is not None
                frames = view.frames(self._frames) if isinstance(view, Perturbed) else self._frames
                self._images[view] = image_parts(frames)
            return self._images[view]


def check_method(resolver: MethodResolver) -> None:
    """Refuse a method that is known to need more than the log-probabilities of labels."""
    reads_model = resolver.policy is not None or overrides(resolver.method, "for_prompt")
    if reads_model or not all(map(_is_frames, resolver.views())):
        raise TriCDError(
            f"{resolver.method.name} needs what is inside the model, which a server does not "
            f"show. {_CURE}"
        )


def _is_frames(view: View) -> bool:
    if type(view) is Perturbed:  # A subclass may have features of its own.
        return not any(tool.normalised for tool in view.tools)
    return view == Original()
