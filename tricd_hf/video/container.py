"""Video files through PyAV: list the packets, then decode only those that the frames need.

Seeking lands in the wrong place in many containers. So it seeks only in those that have an index,
and checks by the packets' times where it has landed.
"""

import errno
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from PIL import Image

from tricd_hf.errors import TriCDError, import_extra
from tricd_hf.video import rendering, streams
from tricd_hf.video.images import digest_of, on_white, resized, shows_background
from tricd_hf.video.interruption import interruptibly
from tricd_hf.video.reader import FrameReader, Timeline

NO_TIME = np.iinfo(np.int64).min
FFMPEG_DEFAULT_FPS = 25
# A header may overstate the length by this many seconds before the file counts as cut off.
LENGTH_SLACK = 0.5
INDEXED_FORMATS = ("mov", "matroska")
SEEK_PACKETS = 100  # A shorter stretch is read past.
JPEG_FORMATS = ("jpeg_pipe", "mjpeg", "image2")
DECORD_CODECS = ("h264", "mpeg4", "vp8", "vp9")
# A phone appends a gain map, a depth map or a clip to a JPEG. FFmpeg takes them for more frames.
_PHOTO_WITH_EXTRAS = re.compile(rb"(?s)\xff\xe2..MPF\0|MotionPhoto|MicroVideo")


class FrameNotFoundError(TriCDError):
    """A packet that promised a frame gave none."""

    def __init__(self, file: "VideoFile") -> None:
        super().__init__(f"{file.name} changed while it was read. Try again.")
        self.file = file


class VideoFile(FrameReader):
    """An encoded video or picture, on disk or in memory. Messages call it `name`."""

    def __init__(self, file: Path | bytes, name: str) -> None:
        self.file, self.name = file, name
        self._index, self._is_first_stream = streams.shown_stream(file, name)
        with self._open() as (container, stream):
            self._codec = stream.codec_context.codec.canonical_name
            self._format = container.format.name.split(",")[0]
            self._tick = float(stream.time_base or 0)
            shown = self._list_packets(container, stream)
            self._pixel_shape = float(stream.sample_aspect_ratio or 1)
            self._fps = float(stream.guessed_rate or stream.average_rate or FFMPEG_DEFAULT_FPS)
            # AVI stores no display times, so those of reordered frames are FFmpeg's guesses.
            guessed = self._format == "avi" and stream.codec_context.has_b_frames
            if not len(shown):
                raise TriCDError(f"{name} has no frames. Export or download it again.")
            self._positions = shown[np.argsort(self._pts[shown])]  # frame number -> packet
            pts = self._pts[self._positions]
            self.delay = streams.picture_delay(container, int(pts[0]) * self._tick)
        self._hides_packets = len(shown) < len(self._pts)
        self._in_sequence = guessed or not _ascending(pts)
        self.timeline = self._timeline(pts)
        self.key_frames = np.flatnonzero(self._is_key[self._positions])

    def digest(self) -> str:
        return digest_of(self.file)

    def size(self) -> tuple[int, int]:
        return self._orientation.displayed_size

    def pictures(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray]:
        size, reformatter = self._orientation.turned(size), VideoReformatter()
        try:
            for frame in self._frames(numbers):
                picture = rendering.converted(self._opaque(frame), size, "rgb24", reformatter)
                yield self._orientation.upright(picture)
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
            raise TriCDError(
                f"{self.name} stores its colours in a form that FFmpeg does not convert to RGB, "
                "such as YCgCo or ICtCp. Export it again with BT.709 colours."
            ) from error

    def corrections(self) -> list[str]:
        frame = self._first_frame
        applies = {
            "stream": not self._is_first_stream,
            "late-picture": self.delay > 0,
            "percent-in-name": self._format == "image2" and bool(re.search(r"%\d*d", self.name)),
            "photo": self._format in JPEG_FORMATS and self._hides_packets,
            "hdr": rendering.is_hdr(frame),
            "bt709": rendering.is_untagged_hd(frame),
            "transparency": self._has_alpha(frame)
            and any(self._opaque(each) is not each for each in self._all_frames()),
        }
        return [name for name in applies if applies[name]]

    def recount(self) -> None:
        """Take the frames from the decoder, for a file in which not every packet is a frame."""
        pts = np.fromiter(map(_time_of, self._all_frames()), np.int64)
        self._in_sequence, self.key_frames = True, np.empty(0, int)
        self.timeline = self._timeline(pts)

    def _timeline(self, pts: np.ndarray) -> Timeline:
        if not _ascending(pts):
            return Timeline.steady(len(pts), self._fps)
        return Timeline.measured((pts - pts[0]) * self._tick, self._last_frame_lasts, self._fps)

    @cached_property
    def _first_frame(self) -> av.VideoFrame:
        for frame in self._all_frames(thread_type="SLICE"):  # Frame threads would decode several.
            return frame
        raise streams.damaged(self.name, "no frame can be decoded")

    @cached_property
    def _orientation(self) -> rendering.Orientation:
        return rendering.Orientation(self._first_frame, self._pixel_shape)

    def _has_alpha(self, frame: av.VideoFrame) -> bool:
        layout = frame.format
        has_alpha = layout.has_palette or any(each.is_alpha for each in layout.components)
        return has_alpha and self._codec != "gif"  # FFmpeg puts a GIF on white.

    def _opaque(self, frame: av.VideoFrame) -> av.VideoFrame:
        """The frame on white, or the frame itself where that makes no difference."""
        if not self._has_alpha(frame):
            return frame
        image = _rgba(frame, VideoReformatter())
        if not shows_background(image) or (not image.getbbox() and self._alpha_is_padding):
            return frame
        return av.VideoFrame.from_ndarray(np.asarray(on_white(image)), "rgb24")

    @cached_property
    def _alpha_is_padding(self) -> bool:
        """Screen recorders fill a pixel's fourth byte with zeros, and mean nothing by it."""
        reformatter = VideoReformatter()
        return not any(_rgba(frame, reformatter).getbbox() for frame in self._all_frames())

    def _all_frames(self, thread_type: str = "AUTO") -> Iterator[av.VideoFrame]:
        with self._open() as (container, stream):
            decoder = streams.decoder_of(stream, thread_type)
            for packet in interruptibly(container.demux(stream)):
                yield from decoder.decode(packet)

    def _frames(self, numbers: Sequence[int]) -> Iterator[av.VideoFrame]:
        """Each is known by its time or, where the times cannot be trusted, by counting."""
        decoded: Iterator[tuple[int | None, av.VideoFrame]]
        if self._in_sequence:
            wanted, decoded = numbers, enumerate(self._all_frames())
        else:
            positions = self._positions[list(numbers)]
            wanted = self._pts[positions].tolist()
            decoded = ((frame.pts, frame) for frame in self._decode_up_to(positions))
        for key in wanted:
            if (frame := next((frame for found, frame in decoded if found == key), None)) is None:
                raise FrameNotFoundError(self)
            yield frame

    def _decode_up_to(self, positions: np.ndarray) -> Iterator[av.VideoFrame]:
        """Decode each of these packets, starting from the key frame that is shown before it."""
        pts, keys = self._pts, np.flatnonzero(self._is_key)
        needed = np.zeros(len(pts) + 1, bool)
        for position in positions:
            earlier = keys[(keys <= position) & (pts[keys] <= pts[position])]
            needed[earlier.max(initial=0) : position + 1] = True
        wanted = set(positions.tolist())
        with self._open() as (container, stream):
            decoder = streams.decoder_of(stream)
            for position, packet in self._packets_at(np.flatnonzero(needed), container, stream):
                if self._codec == "h264":  # in HEVC, a "non-reference" frame may still be needed
                    decoder.skip_frame = "DEFAULT" if position in wanted else "NONREF"
                yield from decoder.decode(packet)
                if not needed[position + 1]:
                    yield from decoder.decode(None)
                    decoder.flush_buffers()

    def _packets_at(
        self, positions: np.ndarray, container: InputContainer, stream: av.VideoStream
    ) -> Iterator[tuple[int, av.Packet]]:
        """The packets at these ascending positions. One that follows a gap is a key frame."""

        def demux() -> Iterator[av.Packet]:
            return (packet for packet in interruptibly(container.demux(stream)) if packet.size)

        stored, upcoming, pts = demux(), 0, self._pts
        can_seek = self._format in INDEXED_FORMATS and not self._hides_packets
        for position in positions.tolist():
            if can_seek and position - upcoming > SEEK_PACKETS:
                # Demuxers can be a few packets off, so aim early, and read on to the right time.
                with suppress(av.FFmpegError):
                    container.seek(int(pts[position - SEEK_PACKETS // 4]), stream=stream)
                stored = demux()
                packet = next((each for each in stored if each.pts == pts[position]), None)
            else:
                packet = next(islice(stored, position - upcoming, None), None)
            if packet is None:
                return
            yield position, packet
            upcoming = position + 1

    def _list_packets(self, container: InputContainer, stream: av.VideoStream) -> np.ndarray:
        """Note the stream's packets in their stored order. Returns the places of those shown."""
        pts, key, hidden = array("q"), bytearray(), bytearray()
        last: dict[int, av.Packet] = {}  # of each stream
        is_photo = False
        for packet in interruptibly(container.demux()):
            if not packet.size:
                continue
            last[packet.stream_index] = packet
            if packet.stream_index == stream.index:
                pts.append(_time_of(packet))
                key.append(packet.is_keyframe)
                hidden.append(packet.is_discard or is_photo)
                if len(pts) == 1 and self._format in JPEG_FORMATS:
                    is_photo = bool(_PHOTO_WITH_EXTRAS.search(bytes(packet)))
        if stream.index not in last or _is_cut_off(container, stream, len(pts), last):
            raise TriCDError(
                f"{self.name} is cut off: it ends before its last frame. Copy or download it again."
            )
        self._pts, self._is_key = np.frombuffer(pts, np.int64), np.frombuffer(key, bool)
        self._last_frame_lasts = (last[stream.index].duration or 0) * self._tick
        # A recording can start between key frames. What precedes the first cannot be decoded.
        shown = ~np.frombuffer(hidden, bool) & (self._pts >= self._pts[self._is_key.argmax()])
        return np.flatnonzero(shown | (NO_TIME in self._pts))

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        with streams.open_container(self.file, self.name) as container:
            stream = next(each for each in container.streams.video if each.index == self._index)
            if stream.codec_context is None:
                raise streams.damaged(self.name, "unknown codec")
            yield container, stream


class DecordFile(VideoFile):
    """A file that decord, the optional backend, decodes. Times and checks come from its packets."""

    backend = "decord"

    def pictures(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray]:
        decord = import_extra("decord", "decord")
        refusal = TriCDError(
            f"decord does not read {self.name} correctly. It takes local files in H.264, MPEG-4, "
            'VP8 or VP9, without a mirror tag or hidden frames. Use backend="pyav".'
        )
        is_plain = self._codec in DECORD_CODECS and not self._orientation.is_mirrored
        # With a video in memory, decord cannot be kept from opening other files.
        if not (is_plain and isinstance(self.file, Path)):
            raise refusal
        if self.corrections():  # decord makes none of them
            yield from super().pictures(numbers, size)
            return
        try:
            reader = decord.VideoReader(str(self.file.resolve()))
            if len(reader) != len(self.timeline.times) or self._hides_packets:
                raise refusal
            for number in numbers:
                yield resized(Image.fromarray(reader[number].asnumpy()), size)
        except (decord.DECORDError, RuntimeError) as error:
            raise refusal from error


def _rgba(frame: av.VideoFrame, reformatter: VideoReformatter) -> Image.Image:
    size = frame.width, frame.height
    return Image.fromarray(rendering.converted(frame, size, "rgba", reformatter))


def _time_of(item: av.Packet | av.VideoFrame) -> int:
    return NO_TIME if item.pts is None else item.pts


def _ascending(pts: np.ndarray) -> bool:
    return bool(pts[0] != NO_TIME and (pts[1:] > pts[:-1]).all())


def _is_cut_off(
    container: InputContainer, stream: av.VideoStream, count: int, last: dict[int, av.Packet]
) -> bool:
    """Whether the packets fall short of what the file's header promises."""
    if last[stream.index].is_corrupt:
        return True
    ends = [
        float(((packet.pts or packet.dts or 0) + (packet.duration or 0)) * packet.time_base)
        for packet in last.values()
    ]
    match container.format.name.split(",")[0]:
        case "mov":
            return count < len(stream.index_entries)
        case "avi":
            return max(ends) < stream.frames * (stream.time_base or 0) - LENGTH_SLACK
        case "matroska" | "flv":
            return max(ends) < (container.duration or 0) / av.time_base - LENGTH_SLACK
    return False
