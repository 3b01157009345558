"""Keeps a local model's reply to one sentence, and starts it off."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_SENTENCE_ENDS = (".", "?", "。", "？", "؟", "।")


class SentenceConstraint:
    """A logits processor for a single reply.

    The reply starts with one of `openings`, if there are any, and ends with its first sentence.
    Where it is about to repeat one of the texts in `unlike`, it must take another last word.
    """

    def __init__(
        self, tokenizer: Any, end: int, openings: Sequence[str] = (), unlike: Sequence[str] = ()
    ) -> None:
        self._tokenizer, self._end = tokenizer, end
        self._opening_texts = openings
        self._openings: list[list[int]] = []
        self._start: int | None = None
        self._banned = [ids for text in unlike for ids in self._repeats_of(text)]
        if len(think := self._encode("<think>")) == 1:
            self._banned.append(think)

    def __call__(self, ids: Tensor, scores: Tensor) -> Tensor:
        if self._start is None:
            self._start = ids.shape[1]
            lead = self._lead(self._tokenizer.decode(ids[0, -12:]))
            texts = [lead + text for text in self._opening_texts] or [lead.strip(" ")]
            self._openings = [self._encode(text) for text in texts]
        reply = ids[0, self._start :].tolist()
        if allowed := self._allowed(reply):
            only = torch.full_like(scores, -torch.inf)
            only[:, allowed] = scores[:, allowed]
            return only
        banned = [ids[-1] for ids in self._banned if ids[:-1] == reply[len(reply) + 1 - len(ids) :]]
        return scores.index_fill(1, ids.new_tensor(banned).to(scores.device), -torch.inf)

    def _allowed(self, reply: list[int]) -> list[int]:
        begun = [ids for ids in self._openings if ids[: len(reply)] == reply]
        if begun and reply not in begun:
            return [ids[len(reply)] for ids in begun]
        text = self._tokenizer.decode(reply).rpartition("</think>")[2].lstrip()
        # "3." may go on as "3.5".
        ended = "\n" in text or (
            text.rstrip().endswith(_SENTENCE_ENDS) and not text[-2:-1].isdigit()
        )
        return [self._end] if ended else []

    @staticmethod
    def _lead(prompt_end: str) -> str:
        if prompt_end.rstrip().endswith("<think>"):
            return "</think>\n\n"  # A few words a field leave no room to reason.
        return "" if prompt_end[-1:].isspace() or prompt_end.endswith(">") else " "

    def _repeats_of(self, text: str) -> list[list[int]]:
        """Each spelling of `text`, up to the first token of its last word."""
        text = text.rstrip("".join(_SENTENCE_ENDS))
        count = len(text.split())
        if count == 1 and not text.isascii():  # a script without spaces
            return [self._encode(text)]
        repeats = []
        for first in {gap + case(text[:1]) for gap in ("", " ") for case in (str.lower, str.upper)}:
            ids = self._encode(first + text[1:])
            starts = [ids[:length] for length in range(1, len(ids) + 1)]
            repeats += [s for s in starts if len(self._tokenizer.decode(s).split()) == count][:1]
        return repeats

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)
