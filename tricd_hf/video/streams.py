"""Opening a container with PyAV, and finding the stream that a player shows."""

import errno
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from packaging.version import Version

from tricd_hf.errors import TriCDError
from tricd_hf.video.interruption import frame_pixel_limit, interruptibly

# Encoders shift sound and picture against each other by a few frames. That is no late picture.
LEAST_DELAY = 0.2
# FFmpeg's own decoders for these codecs leave out the alpha channel.
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# PyAV 18 fails on a title that is not UTF-8 unless told otherwise. 19 has no such argument.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "ignore"} if Version(av.__version__).major < 19 else {}
)
# Some options are not for every demuxer, and PyAV 19 warns of that for every video.
warnings.filterwarnings(
    "ignore", "The demuxer did not use.*(pattern_type|max_pixels)", module=__name__
)


class _Memory(BytesIO):
    def seek(self, offset: int, whence: int = 0, /) -> int:
        """FFmpeg tries places before the start, and expects a negative result, not an exception."""
        return -1 if whence == 0 and offset < 0 else super().seek(offset, whence)


@contextmanager
def open_container(file: Path | bytes, name: str) -> Iterator[InputContainer]:
    """Open a file. FFmpeg's errors within the block become errors that call it `name`."""
    # A playlist can pose as a video. On disk it may open other files, but no network address.
    # In memory it may open nothing, since no protocol is called "none".
    on_disk = isinstance(file, Path)
    source = str(file.resolve()) if isinstance(file, Path) else _Memory(file)
    # Without a pattern type, FFmpeg takes the "%d" in a picture's name for a frame number.
    options = {"protocol_whitelist": "file" if on_disk else "none", "pattern_type": "none"}
    try:
        with av.open(
            source, "r", options=_decoder_options(), container_options=options, **_ANY_METADATA
        ) as container:
            yield container
    except av.FFmpegError as error:
        # Damage can also show as EPERM, which is a decoder's -1, or as a huge allocation.
        if on_disk and error.errno in (errno.EACCES, errno.ENOMEM):
            raise
        # A decoder that meets the pixel limit gives no error of its own.
        if (limit := frame_pixel_limit.get()) and error.errno in (errno.EINVAL, errno.ERANGE):
            raise TriCDError(
                f"{name} has frames of over {limit:,} pixels, or is damaged. Send a smaller copy."
            ) from error
        raise damaged(name, error.strerror) from error


def damaged(name: str, cause: str | None) -> TriCDError:
    return TriCDError(
        f"{name} is cut off, damaged or not a video ({cause}). "
        "Check that it plays, and copy or download it again."
    )


def shown_stream(file: Path | bytes, name: str) -> tuple[int, bool]:
    """The index of the stream that a player shows, and whether it is the first video stream.

    It is the first that moves, preferring one marked as default. Cover art does not count.
    """
    with open_container(file, name) as container:
        if all(each.codec_context is None for each in container.streams):
            raise damaged(name, "no stream can be read")
        found = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
        if not found or container.format.name == "tty":  # FFmpeg would draw a text file
            raise TriCDError(f"{name} has no picture (no video stream). Name a video file.")
        packets: Counter[int] = Counter()
        for packet in interruptibly(container.demux(found) if len(found) > 1 else ()):
            packets[packet.stream_index] += bool(packet.size)
            if all(packets[stream.index] > 1 for stream in found):
                break

        def rank(stream: av.VideoStream) -> tuple[int, bool, bool]:
            is_default = bool(stream.disposition & Disposition.default)
            return min(packets[stream.index], 2), stream.codec_context is not None, is_default

        index = max(found, key=rank).index
        return index, index == found[0].index


def decoder_of(stream: av.VideoStream, thread_type: str = "AUTO") -> av.VideoCodecContext:
    decoder = stream.codec_context
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.codec.canonical_name in ALPHA_DECODERS:
        with_alpha = av.CodecContext.create(ALPHA_DECODERS[decoder.codec.canonical_name], "r")
        assert isinstance(with_alpha, av.VideoCodecContext)
        with_alpha.colorspace, with_alpha.color_range = decoder.colorspace, decoder.color_range
        decoder = with_alpha
    decoder.options, decoder.thread_type = _decoder_options(), thread_type
    return decoder


def _decoder_options() -> dict[str, str]:
    """FFmpeg compares each frame's header with the limit, also if the size changes midway."""
    return {"max_pixels": str(limit)} if (limit := frame_pixel_limit.get()) else {}


def picture_delay(container: InputContainer, first_frame_at: float) -> float:
    """For how many seconds the sound plays before the first frame is shown."""
    starts = [
        max(0.0, float(stream.start_time * stream.time_base))
        for stream in container.streams.audio
        if stream.start_time is not None and stream.time_base
    ]
    delay = first_frame_at - min(starts, default=first_frame_at)
    return delay if delay >= LEAST_DELAY else 0.0
