"""A reply as it grows: what of it may be sent already, and where a stop string ends it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from starlette.requests import ClientDisconnect

from tricd_hf.text.reasoning import OPENINGS, closing_tag, split_reasoning

Logprob = dict[str, Any]
Delta = tuple[dict[str, str], list[Logprob]]
_TAGS = (*OPENINGS, *map(closing_tag, OPENINGS))


class ReplyBuffer:
    """The pieces that are sent add up to `message`, whose texts have no space at either end."""

    def __init__(self, left: Future[Any] | None = None) -> None:
        self.stop: Sequence[str] = ()
        self.send: Callable[[Delta], None] = lambda delta: None
        """Gets each new piece, and the log-probabilities of the tokens since the last."""
        self.is_draft = False
        """Whether the text may still be taken back, so that nothing is sent before the end."""
        self.message = {"reasoning": "", "content": ""}
        self.logprobs: list[Logprob] = []
        self.notes: list[str] = []
        self.prompt_tokens = self._sent_logprobs = 0
        self.stop_at: int | None = None
        self.met_limit = False  # of the model's context
        self.left = left or Future()
        """Done when the client has gone, or has its reply."""

    def raise_if_left(self) -> None:
        if self.left.done():
            raise ClientDisconnect

    def update(self, written: str, logprobs: Sequence[Logprob] = ()) -> None:
        """Take all that is written so far, and the log-probabilities of its new tokens."""
        self.raise_if_left()
        self.logprobs += logprobs
        # The end may yet become a tag or a stop string, or the rest of a character may follow.
        settled = _without_start_of(_TAGS, written.rstrip("\ufffd"))
        reasoning, text = split_reasoning(settled, keep_markers=True)
        text += settled[len(settled.rstrip()) :] if text else ""  # A stop string may end in space.
        text = self._before_stop(text)
        if not self.is_draft and self.stop_at is None:
            self._release(reasoning, _without_start_of(self.stop, text))

    def finish(self, reasoning: str, text: str) -> None:
        self._release(reasoning, self._before_stop(text), last=True)

    def _before_stop(self, text: str) -> str:
        places = [place for stop in self.stop if (place := text.find(stop)) >= 0]
        self.stop_at = min(places, default=self.stop_at)
        return text[: self.stop_at]

    def _release(self, reasoning: str, text: str, last: bool = False) -> None:
        now, logprobs = {"reasoning": reasoning, "content": text.strip()}, self.logprobs
        delta = {key: new for key in now if (new := now[key].removeprefix(self.message[key]))}
        if delta or (last and len(logprobs) > self._sent_logprobs):
            self.send((delta or {"content": ""}, logprobs[self._sent_logprobs :]))
            self._sent_logprobs = len(logprobs)
        self.message = now


def _without_start_of(ends: Sequence[str], text: str) -> str:
    lengths = [n for end in ends for n in range(len(end)) if text.endswith(end[:n])]
    return text[: len(text) - max(lengths, default=0)]
