"""From a request's messages to the turns of text and the one video that a model is shown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from tricd_hf.serving import limits
from tricd_hf.serving.errors import ApiError
from tricd_hf.serving.schema import ChatMessage, ContentPart

_TIME = re.compile(r"\s*[<\[](\d{1,7}(?:\.\d+)?) ?(?:s|sec|seconds?)[>\]]\s*")


@dataclass(frozen=True)
class Conversation:
    """The messages of a request, taken apart.

    Args:
        turns: The `role` and the text `content` of each turn.
        media: A video's URL, or the URLs of its frames.
        times: The second of each frame, if the client wrote them before the frames.
    """

    turns: list[dict[str, str]]
    media: str | list[str] | None = None
    times: tuple[float, ...] | None = None


def read_conversation(messages: Sequence[ChatMessage], notes: list[str]) -> Conversation:
    """If the order of the parts has to change, that goes into `notes`."""
    if (length := sum(len(p.text or "") for m in messages for p in m.content)) > limits.CHARACTERS:
        message = f"The messages have {length:,} characters, over the limit of"
        raise ApiError(f"{message} {limits.CHARACTERS:,}.", code="context_length_exceeded")
    showing = [m for m in messages if any(part.text is None for part in m.content)]
    if not showing:
        return Conversation(_turns(messages))
    (shown, *others), parts = showing, showing[0].content
    videos = [part.video_url.url for part in parts if part.video_url]
    images = [part.image_url.url for part in parts if part.image_url]
    if others or shown.role != "user" or len(videos) + bool(images) > 1:
        raise ApiError(
            "A conversation may show one video: one video_url, or its frames as image_url "
            "parts, in one message of the user's.",
            param="messages",
        )
    rest, times = _without_times([part for part in parts if (part.text or "-").strip()])
    places = [place for place, part in enumerate(rest) if part.text is None]
    if between := [part.text for part in rest[places[0] : places[-1]] if part.text]:
        raise ApiError(
            f"The text {between[0]!r:.80} stands between images, which are read as one video. "
            'Only a time such as "<2.5 seconds>" may stand there. Put other text after them.',
            param="messages",
        )
    if times and (len(times) != len(images) or sorted(times) != times):
        raise ApiError("Give a time before every image or none, and in order.", param="messages")
    only_text = shown.model_copy(update={"content": rest})
    turns = _turns([only_text if each is shown else each for each in messages])
    if any(part.text for part in rest[: places[0]]):
        notes.append("The video was put before the text of its message.")
    return Conversation(turns, images or videos[0], tuple(times) or None)


def _without_times(parts: list[ContentPart]) -> tuple[list[ContentPart], list[float]]:
    rest, times = [], []
    for part, following in zip(parts, [*parts[1:], None], strict=True):
        if following and following.image_url and (time := _TIME.fullmatch(part.text or "")):
            times.append(float(time[1]))
        else:
            rest.append(part)
    return rest, times


def _turns(messages: Sequence[ChatMessage]) -> list[dict[str, str]]:
    """Many chat templates take one system turn at most, so the leading ones become one."""
    turns = [
        (
            each.role.replace("developer", "system"),
            "\n".join(p.text for p in each.content if p.text),
        )
        for each in messages
    ]
    if system := [text for _, text in takewhile(lambda turn: turn[0] == "system", turns)]:
        turns[: len(system)] = [("system", "\n\n".join(system))]
    return [{"role": role, "content": text} for role, text in turns]
