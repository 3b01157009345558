"""Frames through Pillow: a list of images, a folder of them, or an animated WebP."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BytesIO
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.files import content_digest, digest, json_digest, user_path
from tricd_hf.video.download import is_url
from tricd_hf.video.folders import USUAL_SUFFIXES, frames_in, whole_numbers
from tricd_hf.video.interruption import frame_pixel_limit, interruptibly
from tricd_hf.video.reader import FrameReader, Timeline

ImageSource: TypeAlias = str | PathLike[str] | bytes | Image.Image | np.ndarray
_Stored: TypeAlias = Path | bytes | Image.Image | np.ndarray

IMAGES_FPS = 3.0  # the rate of MVBench's folders; pictures carry no times of their own
UNSTATED_SECONDS = 0.1  # Browsers show a frame without a duration for this long.
PILLOW_ERRORS = (
    OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError
)  # fmt: skip
# Bytes may come from anyone, and Pillow hands some other formats (EPS) to an outside program.
FORMATS_OF_BYTES = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")


class ImageList(FrameReader):
    """Images in the order given. All take the size of the first.

    Args:
        images: Paths, bytes, PIL images or arrays.
        name: What messages call them.
        times: The second of each image, ascending. Without them, three images make a second.
    """

    def __init__(
        self, images: Sequence[ImageSource], name: str, times: Sequence[float] | None = None
    ) -> None:
        self.name, self.delay = name, times[0] if times else 0.0
        self.images = [_checked(image, place) for place, image in enumerate(images, start=1)]
        if not self.images:
            raise TriCDError(f"{name} is empty. Give at least one frame.")
        self.timeline = Timeline.steady(len(self.images), IMAGES_FPS)
        if times:
            gap = (times[-1] - times[0]) / max(1, len(times) - 1) or 1 / IMAGES_FPS
            self.timeline = Timeline(np.subtract(times, times[0]), times[-1] - times[0] + gap)

    def digest(self) -> str:
        times = (self.delay + self.timeline.times).tolist()
        return json_digest([*map(digest_of, interruptibly(self.images)), *times])

    def size(self) -> tuple[int, int]:
        return self._shown(0).size

    def pictures(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray]:
        return (resized(self._shown(number), size) for number in interruptibly(numbers))

    def _shown(self, number: int) -> Image.Image:
        with self._open(number) as image:
            return _as_shown(image)

    @contextmanager
    def _open(self, number: int) -> Iterator[Image.Image]:
        """An image, not yet decoded. Pillow's errors within the block are given its name."""
        image = self.images[number]
        try:
            with ExitStack() as held:
                if isinstance(image, Path):
                    image = held.enter_context(Image.open(image))
                elif isinstance(image, bytes):
                    image = Image.open(BytesIO(image), formats=FORMATS_OF_BYTES)
                elif isinstance(image, np.ndarray):
                    image = Image.fromarray(image)
                # A small file can hold a huge picture. Pillow knows its size before it decodes it.
                if (limit := frame_pixel_limit.get()) and image.width * image.height > limit:
                    raise TriCDError(
                        f"A picture of {image.width}x{image.height} is over the limit of {limit:,} "
                        "pixels. Send a smaller copy."
                    )
                yield image
        except TriCDError:
            raise
        except PILLOW_ERRORS as error:
            why = "its format is unknown" if "cannot identify" in str(error) else error
            raise TriCDError(
                f"{self._name_of(number)} cannot be read as a picture ({why}). "
                "It may be cut off or damaged. Replace it."
            ) from error

    def _name_of(self, number: int) -> str:
        image = self.images[number]
        return str(image) if isinstance(image, Path) else f"Image {number + 1}"


class FrameFolder(ImageList):
    """A folder of numbered pictures."""

    def __init__(self, folder: Path) -> None:
        self.files = frames_in(folder)
        super().__init__(self.files, str(folder))

    def corrections(self) -> list[str]:
        found = set()
        for number in range(len(self.files)):
            with self._open(number) as image:
                if _is_16_bit(image):
                    found.add("16-bit")
                elif image.has_transparency_data and shows_background(image.convert("RGBA")):
                    found.add("transparency")
        usual = [file for file in self.files if file.suffix.lower() in USUAL_SUFFIXES]
        same_frames = self.files == sorted(usual, key=whole_numbers)
        return sorted(found) + ([] if same_frames else ["folder-order"])


class AnimatedWebP(ImageList):
    """One image that holds all the frames. FFmpeg reads only still WebP."""

    def __init__(self, file: Path | bytes, name: str) -> None:
        super().__init__([file], name)
        lasts = [frame.info["duration"] / 1000 or UNSTATED_SECONDS for frame in self._frames()]
        self.timeline = Timeline.measured(np.cumsum([0, *lasts[:-1]]), lasts[-1], 1 / lasts[-1])

    def pictures(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray]:
        wanted, frames = set(numbers), enumerate(islice(self._frames(), numbers[-1] + 1))
        return (resized(_as_shown(frame), size) for number, frame in frames if number in wanted)

    def corrections(self) -> list[str]:
        return ["animated-webp"]

    def _name_of(self, number: int) -> str:
        return self.name

    def _frames(self) -> Iterator[Image.Image]:
        with self._open(0) as image:
            for frame in interruptibly(ImageSequence.Iterator(image)):
                frame.load()  # This draws it over the one before, and finds its duration.
                yield frame


def digest_of(item: _Stored) -> str:
    """A digest of all of a file, on disk or in memory, or of a picture."""
    if isinstance(item, Path):
        return content_digest(item)
    if isinstance(item, bytes):
        return digest(item, 64)
    pixels = np.asarray(_as_shown(item) if isinstance(item, Image.Image) else item)
    return f"{pixels.shape} {digest_of(pixels.tobytes())}"


def resized(picture: Image.Image, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(picture.resize(size, Image.Resampling.BICUBIC))


def on_white(image: Image.Image) -> Image.Image:
    """An RGBA image as RGB. White is what FFmpeg puts behind a GIF."""
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def shows_background(image: Image.Image) -> bool:
    """Whether `on_white` gives anything else than dropping the alpha channel does."""
    return on_white(image).tobytes() != image.convert("RGB").tobytes()


def _as_shown(image: Image.Image) -> Image.Image:
    """Upright, 8-bit RGB and on white."""
    upright = ImageOps.exif_transpose(image)
    if _is_16_bit(image):  # `convert` alone would clip every level above 255.
        return upright.convert("I").point(lambda level: level / 256).convert("RGB")
    if image.mode in ("I", "F"):
        raise ValueError("its 32-bit levels have no known range")
    if image.has_transparency_data:
        return on_white(upright.convert("RGBA"))
    return upright.convert("RGB")


def _is_16_bit(image: Image.Image) -> bool:
    return image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")


def _checked(image: object, place: int) -> _Stored:
    """Refuse a wrong item at once, even if its frame would not be taken."""
    if isinstance(image, str) and is_url(image):
        raise TriCDError(f"Image {place} is a URL. In a list, give its bytes or a local path.")
    if isinstance(image, str | PathLike):
        if not (path := user_path(image)).is_file():
            raise MissingFileError(f"The image {path} does not exist. Give the path of a file.")
        return path
    if isinstance(image, np.ndarray):
        channels_last = image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))
        if image.dtype != np.uint8 or not channels_last or not image.size:
            raise TriCDError(
                "An image as an array must be uint8 [H, W, 3], RGB from 0 to 255, "
                f"not {image.dtype} {list(image.shape)}."
            )
        return image[..., 0] if image.shape[2:] == (1,) else image
    if isinstance(image, Image.Image) and 0 in image.size:
        raise TriCDError(f"Image {place} has no pixels.")
    if isinstance(image, bytes | Image.Image):
        return image
    raise TriCDError(
        f"Item {place} of the list is of type {type(image).__name__}, not an image. "
        "Give paths, bytes, PIL images or arrays."
    )
