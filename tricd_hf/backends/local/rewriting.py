"""Another question in a prompt of which only the token ids are known.

The text around the video is decoded, edited and encoded again. That is done only where the
unedited text encodes back to the very same ids.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from tricd_hf.backbones.family import Family
from tricd_hf.backends.local.chat import Chat
from tricd_hf.backends.local.tokens import Tokens
from tricd_hf.errors import TriCDError
from tricd_hf.methods.prompt import Prompt

Messages = Sequence[Mapping[str, Any]]

_QUESTION, _REPLY = "QUESTIONMARKER", "REPLYMARKER"
_CURE = "Pass the conversation as messages=."


class UnsafeRewriteError(Exception):
    """The prompt cannot be edited with certainty. The message says why, and what would help."""


@dataclass(frozen=True)
class _Place:
    """A question inside a run of text tokens."""

    start: int
    end: int
    before: str
    question: str
    after: str


@dataclass
class Rewriter:
    """A tokeniser for edits of one prompt that the user tokenised.

    Args:
        original: The prompt, without padding.
        messages: The conversation that it was made from, if the user gave it.
        labels: The replies that it allows, if the user gave them.
    """

    family: Family
    original: Tokens
    messages: Messages | None
    labels: tuple[str, ...]

    @classmethod
    def for_batch(cls, family: Family, tokens: Tokens, messages: Any, labels: Any) -> list[Self]:
        """One for each row. `messages` and `labels` are those of all rows, or a list by row."""
        rows = len(tokens.ids)
        chats = _by_row("messages", messages, rows, Mapping)
        choices = _by_row("labels", labels, rows, str)
        if any(len(row) == 1 or len(set(row)) < len(row) for row in choices):
            raise TriCDError(f"labels must be two or more different replies, not {labels!r}.")
        return [
            cls(family, tokens.unpadded(row), chats[row] or None, tuple(choices[row]))
            for row in range(rows)
        ]

    @property
    def prompt(self) -> Prompt:
        return Prompt(self._place.question, self.labels)

    def tokens(self, prompt: Prompt, with_video: bool) -> Tokens:
        if not with_video:
            return self._without_video(prompt.question)
        place = self._place
        if prompt.question == place.question:
            return self.original
        text = place.before + self._chat.escaped(prompt.question) + place.after
        return self.original.spliced(place.start, place.end, self._encode(text, place.start))

    def reply_tokens(self, replies: Sequence[str], with_video: bool) -> list[list[int]]:
        # The user may have begun the reply, so it is their prompt's end that counts.
        return self._chat.tokens_after(self._place.after or " ", replies)

    @cached_property
    def _chat(self) -> Chat:
        return Chat(self.family, None)

    @cached_property
    def _place(self) -> _Place:
        first, end = self.original.vision_span(self.family)
        runs = [(end, self.original.ids.shape[1]), (0, first)]
        if self.messages is None:
            text = self._decode(*runs[0])
            start, stop = self._last_user_turn(text)
            return _Place(*runs[0], text[:start], text[start:stop], text[stop:])
        question = _last_text(self.messages)[1].strip()
        for run in runs:
            before, found, after = self._decode(*run).rpartition(question)
            if found:
                return _Place(*run, before, question, after)
        raise UnsafeRewriteError("the last user turn of messages= is not in it. Pass its own.")

    def _last_user_turn(self, text: str) -> tuple[int, int]:
        """Where the question starts and stops in the `text` after the video."""
        stop, *_ = self._turn_end(text)
        special = "|".join(map(re.escape, self._chat.reserved))
        # The video, or the markers around the turn, end with a special token or with the header.
        starts = [match.end() for match in re.finditer(special, text[:stop])]
        for header in self._user_headers(special):
            if (at := text.rfind(header, 0, stop)) >= 0:
                starts.append(at + len(header))
        turn = text[max(starts, default=0) : stop]
        if not turn.strip():
            raise UnsafeRewriteError(f"no question follows its video. {_CURE}")
        return stop - len(turn.lstrip()), stop - (len(turn) - len(turn.rstrip()))

    def _turn_end(self, text: str) -> tuple[int, int, bool]:
        """The span of the template's ending of the last user turn, and whether thinking is off."""
        messages = self._chat.messages(Prompt(_QUESTION), with_video=True)
        for at_once in (True, False):
            ending = self._chat.render(messages, at_once).partition(_QUESTION)[2]
            if not ending.strip():
                raise UnsafeRewriteError(f"the chat template marks no end of a turn. {_CURE}")
            if (at := text.rfind(ending.rstrip())) >= 0:
                return at, at + len(ending), at_once
        raise UnsafeRewriteError(f"it does not end as the chat template does. {_CURE}")

    def _user_headers(self, special: str) -> list[str]:
        """What the template writes before a later question, with and without the reply's end."""
        history = (("user", "?"), ("assistant", _REPLY))
        messages = self._chat.messages(Prompt(_QUESTION, history=history), with_video=True)
        between = self._chat.render(messages).partition(_REPLY)[2].partition(_QUESTION)[0]
        markers = list(re.finditer(special, between))
        return [between, *(between[marker.start() :] for marker in markers[-1:])]

    def _without_video(self, question: str) -> Tokens:
        if self.messages is None:
            raise UnsafeRewriteError(f"a video's timestamps are text in it. {_CURE}")
        place, _ = _last_text(self.messages)
        messages = []
        for turn, message in enumerate(self.messages):
            parts = _parts(message)
            if turn == place[0]:
                parts[place[1]] = {"type": "text", "text": self._chat.escaped(question)}
            if any(part["type"] not in ("text", "video") for part in parts):
                raise UnsafeRewriteError("it has an image beside the video. Leave that out.")
            kept = [part for part in parts if part["type"] == "text"]
            messages += [{**message, "content": kept}] if kept else []
        # What the user wrote after the template's ending is the start of the reply.
        tail = self._decode(self.original.vision_span(self.family)[1], self.original.ids.shape[1])
        _, end, at_once = self._turn_end(tail)
        text = self._chat.render(messages[: place[0] + 1], at_once) + tail[end:]
        return Tokens.of(self.family, self._chat.process(text))

    def _decode(self, start: int, end: int) -> str:
        ids = self.original.ids[0, start:end].tolist()
        anchor = self._anchor(start)
        text = self._text([*anchor, *ids])[len(self._text(anchor)) :]
        if self._encode(text, start) != ids:
            raise UnsafeRewriteError(
                "its text does not encode back to the same tokens. Tokenise it in one piece."
            )
        return text

    def _encode(self, text: str, start: int) -> list[int]:
        anchor = self._anchor(start)
        return self._chat.encode(self._text(anchor) + text)[len(anchor) :]

    def _anchor(self, start: int) -> list[int]:
        """The token before a run. Without it, some tokenizers would add a leading space."""
        return self.original.ids[0, max(start - 1, 0) : start].tolist()

    def _text(self, ids: list[int]) -> str:
        return self.family.processor.tokenizer.decode(ids, clean_up_tokenization_spaces=False)


def _parts(message: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _last_text(messages: Messages) -> tuple[tuple[int, int], str]:
    """The turn and the part that hold the user's last text, and that text."""
    texts = [
        ((turn, number), part["text"])
        for turn, message in enumerate(messages)
        for number, part in enumerate(_parts(message))
        if message.get("role") == "user" and part.get("type") == "text" and part["text"].strip()
    ]
    if not texts:
        raise UnsafeRewriteError("messages= holds no text of the user's.")
    return texts[-1]


def _by_row(name: str, value: Any, rows: int, item: type) -> list[Sequence[Any]]:
    def is_row(values: Any) -> bool:
        return isinstance(values, list | tuple) and all(isinstance(each, item) for each in values)

    if value is None or is_row(value):
        return [value or ()] * rows
    if isinstance(value, list | tuple) and len(value) == rows and all(map(is_row, value)):
        return list(value)
    kind = "strings" if item is str else "message dicts"
    raise TriCDError(f"{name} must be a list of {kind}, or such a list for each of {rows} rows.")
