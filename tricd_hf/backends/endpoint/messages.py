"""A video's frames as parts of a chat message."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

Message = dict[str, Any]
Part = dict[str, Any]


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


def images_in(messages: Sequence[Message]) -> list[Part]:
    lists = [message["content"] for message in messages if isinstance(message["content"], list)]
    return [part for parts in lists for part in parts if "image_url" in part]


def image_size(part: Part) -> tuple[int, int]:
    data = base64.b64decode(part["image_url"]["url"].partition(",")[2])
    return Image.open(io.BytesIO(data)).size


def without_part(messages: Sequence[Message], part: Part) -> list[Message]:
    return [
        message | {"content": [other for other in message["content"] if other is not part]}
        if isinstance(message["content"], list)
        else message
        for message in messages
    ]
