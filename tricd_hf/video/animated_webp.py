"""Animated WebP through Pillow, since FFmpeg reads only still WebP."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from tricd_hf.errors import TriCDError
from tricd_hf.video.images import PILLOW_ERRORS, as_shown, check_header, digest_of, resized
from tricd_hf.video.interruption import interruptibly
from tricd_hf.video.streams import damaged
from tricd_hf.video.timeline import Timeline

UNSTATED_SECONDS = 0.1  # Browsers show a frame without a duration for this long.


def is_animated_webp(head: bytes) -> bool:
    return head[:4] == b"RIFF" and head[8:16] == b"WEBPVP8X" and any(b & 2 for b in head[20:21])


class AnimatedWebP:
    delay, key_frames = 0.0, np.empty(0, int)

    def __init__(self, file: Path | bytes, name: str) -> None:
        self.file, self.name = file, name
        lasts = []
        with self._open() as image:
            for frame in interruptibly(ImageSequence.Iterator(image)):
                frame.load()  # Pillow learns a frame's duration by decoding it.
                lasts.append(frame.info["duration"] / 1000 or UNSTATED_SECONDS)
        self.timeline = Timeline.measured(np.cumsum([0, *lasts[:-1]]), lasts[-1], 1 / lasts[-1])

    def digest(self) -> str:
        return digest_of(self.file)

    def size(self) -> tuple[int, int]:
        with self._open() as image:
            return as_shown(image).size

    def pictures(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray]:
        wanted = set(numbers)
        with self._open() as image:
            for number in interruptibly(range(numbers[-1] + 1)):
                image.seek(number)
                image.load()  # Each frame is drawn over the one before.
                if number in wanted:
                    yield resized(as_shown(image), size)

    def corrections(self) -> list[str]:
        return ["animated-webp"]

    @contextmanager
    def _open(self) -> Iterator[Image.Image]:
        file = self.file if isinstance(self.file, Path) else BytesIO(self.file)
        try:
            with Image.open(file, formats=["WEBP"]) as image:
                check_header(image)
                yield image
        except TriCDError:
            raise
        except PILLOW_ERRORS as error:
            raise damaged(self.name, str(error)) from error
