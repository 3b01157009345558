"""A reply as it grows: what of it may be sent already, and where a stop string ends it."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from tricd_hf.serving.limits import ClientLeftError

Logprob = dict[str, Any]


class ReplyBuffer:
    """The pieces that are sent add up to `text`, which has no space at either end.

    Args:
        stop: The reply ends before the first of these.
        send: Gets each new piece of text, and the log-probabilities of the tokens since the last.
    """

    def __init__(
        self, stop: Sequence[str] = (), send: Callable[[str, list[Logprob]], None] | None = None
    ) -> None:
        self.text = ""
        self.logprobs: list[Logprob] = []
        self.notes: list[str] = []
        self.prompt_tokens = 0
        self.met_stop = False
        self.met_limit = False
        """Whether the model's context was full before the reply was."""
        self.left = threading.Event()
        """Set when the client has gone."""
        self._stop, self._send = stop, send
        self._written = ""
        self._sent_logprobs = 0

    def raise_if_left(self) -> None:
        if self.left.is_set():
            raise ClientLeftError

    def update(self, written: str, logprobs: Sequence[Logprob] = ()) -> None:
        """Take all the text so far, and the log-probabilities of its new tokens."""
        self.raise_if_left()
        self.logprobs += logprobs
        places = [place for stop in self._stop if (place := written.find(stop)) >= 0]
        self.met_stop = bool(places)
        self._written = written = written[: min(places, default=None)]
        # The end may yet become a stop string, or the rest of a character may follow.
        written = written.rstrip("\ufffd")
        open_ends = [n for s in self._stop for n in range(len(s)) if written.endswith(s[:n])]
        self._release(written[: len(written) - max(open_ends, default=0)])

    def finish(self) -> None:
        self._release(self._written, last=True)

    def _release(self, text: str, last: bool = False) -> None:
        piece, logprobs = text.strip()[len(self.text) :], self.logprobs[self._sent_logprobs :]
        if piece or (last and logprobs):
            self.text += piece
            self._sent_logprobs = len(self.logprobs)
            if self._send:
                self._send(piece, logprobs)
