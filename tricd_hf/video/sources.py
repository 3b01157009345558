"""What the reader needs of a place where frames are stored, and two simple such places."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image, ImageOps

from tricd_hf.errors import TriCDError, import_extra
from tricd_hf.video.container import VideoFile
from tricd_hf.video.timeline import Timeline

FOLDER_FPS = 3.0  # the rate of MVBench's folders; pictures carry no times of their own
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
DECORD_CODECS = ("h264", "mpeg4", "vp8", "vp9")


class Source(Protocol):
    timeline: Timeline

    def size(self) -> tuple[int, int]:
        """Width and height as displayed."""

    def pictures(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray]:
        """The frames with these ascending numbers: upright, RGB and of this size."""


class FrameFolder:
    """A folder of numbered pictures."""

    def __init__(self, path: Path) -> None:
        numbered: dict[tuple[int, ...], Path] = {}
        for file in sorted(path.iterdir()):
            if file.suffix.lower() not in PICTURE_SUFFIXES or file.name.startswith("."):
                continue
            number = tuple(map(int, re.findall(r"\d+", file.stem)))
            if not number or number in numbered:
                raise TriCDError(
                    f"{file} has no number of its own, so its place among the frames is unknown. "
                    "Name the frames 1.jpg, 2.jpg, ... and move other pictures away."
                )
            numbered[number] = file
        if not numbered:
            raise TriCDError(
                f"{path} is a folder with no frames in it. "
                "Name a video file, or a folder of numbered pictures."
            )
        self.files = [numbered[number] for number in sorted(numbered)]
        self.timeline = Timeline.steady(len(self.files), FOLDER_FPS)

    def size(self) -> tuple[int, int]:
        return self._open(0).size

    def pictures(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray]:
        return (_resized(self._open(number), size) for number in numbers)

    def _open(self, number: int) -> Image.Image:
        try:
            with Image.open(self.files[number]) as picture:
                return ImageOps.exif_transpose(picture).convert("RGB")
        except (OSError, Image.DecompressionBombError) as error:
            raise TriCDError(
                f"{self.files[number]} cannot be read as a picture ({error}). Replace it."
            ) from error


class DecordFile(VideoFile):
    """A file that decord decodes. Times and checks still come from its packets."""

    def pictures(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray]:
        decord = import_extra("decord", "decord")
        if self.codec not in DECORD_CODECS:
            raise self._refusal(f"has a codec ({self.codec})")
        if self._orientation.mirrored:
            raise self._refusal("has a mirror tag")
        try:
            reader = decord.VideoReader(str(self.path.resolve()))
            if len(reader) != len(self.timeline.times) or not self.packets.shown.all():
                raise self._refusal("has hidden frames")
            for number in numbers:
                yield _resized(Image.fromarray(reader[number].asnumpy()), size)
        except (decord.DECORDError, RuntimeError) as error:
            raise self._refusal("is stored in a form") from error

    def _refusal(self, cause: str) -> TriCDError:
        return TriCDError(
            f'{self.path} {cause} that decord does not read correctly. Use backend="pyav".'
        )


def _resized(picture: Image.Image, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(picture.resize(size, Image.Resampling.BICUBIC))
