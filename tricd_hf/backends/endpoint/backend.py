"""A served model with one video in front of it. Every variant of a prompt is one request."""

import copy
import threading
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import torch

from tricd_hf.backends.backend import Request, Score
from tricd_hf.backends.endpoint.client import Client
from tricd_hf.backends.endpoint.messages import Conversation, Part, Reply, image_parts
from tricd_hf.errors import TriCDError
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.variant import Variant
from tricd_hf.methods.views import View
from tricd_hf.video.reading import Video


def needs_the_model(what: str) -> TriCDError:
    return TriCDError(
        f"{what} needs what is inside the model, which a server does not show. With --endpoint, "
        "use plain, blind, auto, crossed, rivals or checked. For others, load the model."
    )


class EndpointBackend:
    """Runs the variants of a prompt that differ in their question or in their frames.

    Args:
        client: The server.
        video: None where there is no video.
        pool: Sends the requests. Its size is how many are under way at once.
    """

    def __init__(self, client: Client, video: Video | None, pool: Executor) -> None:
        self.client = client
        self.has_video = video is not None
        self._frames = video.frames if video else None
        # A still image has no time to tell.
        self._times = video.timestamps if video and video.total_frames > 1 else None
        self._pool = pool
        self._images: dict[View, list[Part]] = {}
        self._scores: dict[Request, Score] = {}
        self._lock = threading.Lock()

    def fork(self) -> "EndpointBackend":
        """The same video with a client of its own, so that its failures stop no other request."""
        forked = copy.copy(self)
        forked.client = self.client.fork()
        return forked

    def score(self, requests: Sequence[Request]) -> list[Score]:
        """The log-probabilities of each prompt's labels, as its variant edits it."""
        new = [request for request in dict.fromkeys(requests) if request not in self._scores]
        asked = [self._conversation(*request) for request in new]
        labels = [variant.applied_to(prompt).labels for prompt, variant in new]
        results = self._pool.map(self.client.label_logits, asked, labels)
        for request, logits in zip(new, results, strict=True):
            self._scores[request] = Score(torch.tensor(logits, dtype=torch.float64))
        return [self._scores[request] for request in requests]

    def reply(self, prompt: Prompt, **options: Any) -> Reply:
        """The server's own reply. `options` are those of `Client.complete`."""
        asked = self._conversation(prompt, Variant())
        options["thinking"] = prompt.thinking
        return self._pool.submit(self.client.complete, asked, **options).result()

    def prompt_tokens(self, prompt: Prompt) -> int:
        """Those of the latest request, if the server has counted them."""
        return self.client.prompt_tokens

    def _conversation(self, prompt: Prompt, variant: Variant) -> Conversation:
        turns = (*prompt.history, ("user", variant.applied_to(prompt).question))
        return Conversation(turns, self._images_of(variant.view))

    def _images_of(self, view: View | None) -> list[Part]:
        if view is None or self._frames is None:
            return []
        if not view.edits_only_frames:
            raise needs_the_model(f"The view {type(view).__name__}")
        with self._lock:
            if view not in self._images:
                self._images[view] = image_parts(view.frames(self._frames), self._times)
            return self._images[view]
