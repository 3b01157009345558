"""From a request's messages to the turns of text and the one video that a model is shown."""

import re
from collections.abc import Sequence
from itertools import pairwise

from tricd_hf.serving import limits
from tricd_hf.serving.errors import ApiError
from tricd_hf.serving.schema import ChatMessage

_TIME = re.compile(r"\s*[<\[](\d{1,7}(?:\.\d+)?) ?(?:s|sec|seconds?)[>\]]\s*")


def take_video(
    messages: Sequence[ChatMessage], notes: list[str]
) -> tuple[str | list[str], tuple[float, ...]]:
    """Take the video out of `messages`. If that changes their order, it goes into `notes`.

    Returns:
        Its URL, or those of any frames; and their seconds, if the client wrote them before each.
    """
    if (length := sum(len(p.text or "") for m in messages for p in m.content)) > limits.CHARACTERS:
        message = f"The messages have {length:,} characters, over the limit of"
        raise ApiError(f"{message} {limits.CHARACTERS:,}.", code="context_length_exceeded")
    showing = [m for m in messages if any(part.text is None for part in m.content)]
    if not showing:
        return [], ()
    (shown, *others), parts = showing, showing[0].content
    videos = [part.video_url.url for part in parts if part.video_url]
    images = [part.image_url.url for part in parts if part.image_url]
    if others or shown.role != "user" or len(videos) + bool(images) > 1:
        raise ApiError(
            "A conversation may show one video: one video_url, or its frames as image_url "
            "parts, in one message of the user's.",
            param="messages",
        )
    parts = [part for part in parts if (part.text or "-").strip()]
    seconds = {
        place: float(time[1])
        for place, (part, following) in enumerate(pairwise(parts))
        if following.image_url and (time := _TIME.fullmatch(part.text or ""))
    }
    rest = [part for place, part in enumerate(parts) if place not in seconds]
    places = [place for place, part in enumerate(rest) if part.text is None]
    if between := [part.text for part in rest[places[0] : places[-1]] if part.text]:
        raise ApiError(
            f"The text {between[0]!r:.80} stands between images, which are read as one video. "
            'Only a time such as "<2.5 seconds>" may stand there. Put other text after them.',
            param="messages",
        )
    if (times := [*seconds.values()]) and (len(times) != len(images) or sorted(times) != times):
        raise ApiError("Give a time before every image or none, and in order.", param="messages")
    shown.content = rest
    if any(part.text for part in rest[: places[0]]):
        notes.append("The video was put before the text of its message.")
    return images or videos[0], tuple(times)


def turns_of(messages: Sequence[ChatMessage]) -> list[dict[str, str]]:
    """Many chat templates take one system turn at most, so the leading ones become one."""
    turns: list[dict[str, str]] = []
    for message in messages:
        role = message.role.replace("developer", "system")
        text = "\n".join(part.text for part in message.content if part.text)
        if len(turns) == 1 and turns[0]["role"] == role == "system":
            text = f"{turns.pop()['content']}\n\n{text}"
        turns.append({"role": role, "content": text})
    return turns
