import subprocess
import sys
import wave
from fractions import Fraction
from operator import methodcaller

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.video.clips import COUNT, FPS, H264, encode, numbered, numbers_in, remux
from tricd_hf.errors import TriCDError
from tricd_hf.video.reader import Timeline
from tricd_hf.video.reading import VideoPart, decoding_revision, read_video, video_length
from tricd_hf.video.sources import open_video

EIGHT = [0, 7, 13, 20, 27, 34, 40, 47]
UNEVEN_MS = [20 * n for n in range(24)] + [480 + 200 * n for n in range(24)]
FORMATS = {
    "h264.mp4": {},
    "视频 é:%d.mov": {},
    "open-gop.mp4": {"options": H264 | {"x264-params": "open-gop=1"}},
    "refresh.mp4": {"options": {"x264-params": "intra-refresh=1:keyint=12"}},
    "ten-bit.mp4": {"pix_fmt": "yuv420p10le"},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "hevc.mp4": {"codec": "libx265", "options": {"x265-params": "keyint=12:log-level=none"}},
    "av1.mp4": {"codec": "libsvtav1", "options": {"g": "12", "preset": "12"}},
    "h264.mkv": {},
    "live.mkv": {"muxer": {"live": "1"}},
    "vp8.webm": {"codec": "libvpx", "options": {"g": "12"}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "12"}},
    "h264.avi": {},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "mjpeg.avi": {"codec": "mjpeg", "options": {}, "pix_fmt": "yuvj420p"},
    "h264.ts": {},
    "h264.flv": {},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "bare.h264": {},
}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("clips") / "clip.mp4", muxer={"movflags": "faststart"})


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("clips") / "uneven.mp4", times=UNEVEN_MS)


def test_metadata_that_is_not_utf_8(tmp_path):
    path = encode(tmp_path / "clip.mkv")
    damaged = path.read_bytes().replace(b"Lavf", b"L\xe9\xfff")
    assert damaged != path.read_bytes()
    path.write_bytes(damaged)
    assert numbers_in(read_video(path).frames) == EIGHT


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name, tmp_path):
    path = encode(tmp_path / name, **FORMATS[name])
    video = read_video(path)
    assert video.frames.dtype == np.uint8
    assert video.frames.shape == (8, 96, 128, 3)
    assert numbers_in(video.frames) == EIGHT
    assert video.timestamps == pytest.approx([number / FPS for number in EIGHT], abs=1e-3)
    assert np.abs(video.frames[:, 20, 20] - np.array([255, 0, 0])).max() < 12
    assert video_length(path) == (pytest.approx(2), COUNT)
    assert decoding_revision(path) is None
    assert numbers_in(read_video(path, 100).frames) == list(range(COUNT))
    for number in range(9, 26):  # each alone, around two key frames
        alone = read_video(path, 1, start=number / FPS, end=(number + 0.5) / FPS)
        assert numbers_in(alone.frames) == [number]


def test_reference_formats(shared):
    broken = {"audio_only.mp4": "no picture", "trunc_faststart.mp4": "cut off"}
    broken["trunc_nomoov.mp4"] = "cut off"
    special = {"editlist.mp4": [6, 20, 33, 47], "one.mp4": [0], "vfr.mp4": [0, 30, 39, 47]}
    paths = list((shared / "video-formats").iterdir())
    assert len(paths) == 17
    for path in paths:
        if path.name in broken:
            with pytest.raises(TriCDError, match=f"{path.name}.*{broken[path.name]}"):
                read_video(path)
            continue
        frames = read_video(path, 4).frames
        assert frames.shape[1:3] == ((128, 96) if path.name == "rot90.mp4" else (96, 128))
        assert numbers_in(frames) == special.get(path.name, [0, 16, 31, 47]), path
        assert path.name == "gray.mp4" or (frames[:, 9, 9, 0] - frames[:, 9, 9, 1] > 200).all()


def test_gif(tmp_path):
    first, *rest = (Image.fromarray(numbered(number)) for number in range(COUNT))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=40)
    video = read_video(tmp_path / "a.gif")
    assert numbers_in(video.frames) == EIGHT
    assert video.timestamps == pytest.approx([0.04 * number for number in EIGHT])


def test_an_edit_list_hides_frames(clip, tmp_path):
    path = remux(clip, tmp_path / "edited.mp4", frames_early=6)
    video = read_video(path, 2)
    assert numbers_in(video.frames) == [6, 47]
    assert video.timestamps == pytest.approx([0, 41 / FPS])
    assert video_length(path) == (1.75, 42)


def test_a_recording_that_starts_between_key_frames(tmp_path):
    path = remux(encode(tmp_path / "whole.ts"), tmp_path / "late.ts", drop=3)
    assert numbers_in(read_video(path, 100).frames) == list(range(12, COUNT))


def test_a_packet_that_is_no_frame(tmp_path):
    """VP8 stores hidden reference frames as packets: a bit in the first byte says so."""
    source = encode(tmp_path / "source.webm", **FORMATS["vp8.webm"])
    with av.open(source) as original, av.open(tmp_path / "hidden.webm", "w") as container:
        stream = container.add_stream_from_template(original.streams.video[0])
        for number, packet in enumerate(list(original.demux())[:COUNT]):
            if number == 5:
                packet.update(bytes([bytes(packet)[0] & ~0x10]) + bytes(packet)[1:])
            packet.stream = stream
            container.mux(packet)
    video = read_video(tmp_path / "hidden.webm", 100)
    shown = [number for number in range(COUNT) if number != 5]
    assert numbers_in(video.frames) == shown
    assert video.timestamps == pytest.approx([number / FPS for number in shown], abs=1e-3)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotation_and_mirror_tags(turns, mirrored, tmp_path):
    def tag(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    frame = read_video(encode(tmp_path / "a.mp4", prepare=tag), 2).frames[-1]
    expected = np.rot90(numbered(47), turns)[:, :: -1 if mirrored else 1]
    assert np.abs(frame - expected.astype(int)).mean() < 4


@pytest.mark.parametrize(("degrees", "shape"), [(0, (96, 256)), (90, (256, 96))])
def test_wide_pixels_are_stretched(degrees, shape, tmp_path):
    def tag(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(degrees)

    frames = read_video(encode(tmp_path / "a.mp4", prepare=tag)).frames
    assert frames.shape[1:3] == shape
    assert numbers_in(np.rot90(frames, -degrees // 90, axes=(1, 2))) == EIGHT


@pytest.mark.parametrize(
    ("arguments", "numbers"),
    [
        ({"num_frames": 1}, [24]),
        ({"num_frames": 2}, [0, 47]),
        ({"fps": 2}, [0, 16, 31, 47]),
        ({"fps": 0.01}, [24]),
        ({"fps": 1e9}, list(range(48))),
        ({"num_frames": 3, "start": 0.5, "end": 1.5}, [12, 24, 36]),
        ({"fps": 3, "start": 0.5, "end": 1.5}, [12, 24, 36]),
        ({"num_frames": 2, "start": 1, "end": 99}, [24, 47]),
        ({"start": 0.51, "end": 0.52}, [12]),
        ({"start": 1.99}, [47]),
        ({"start": 0, "end": 0}, [0]),
        ({"start": 1, "end": 1, "fps": 2}, [24]),
        ({"start": 1.04, "end": 1.04}, [24]),
        ({"start": 2, "end": 2}, [47]),
        ({"sampling": "middle", "num_frames": 1}, [24]),
        ({"sampling": "middle", "num_frames": 2}, [12, 36]),
        ({"sampling": "middle", "fps": 2}, [6, 18, 30, 42]),
        ({"sampling": "middle", "num_frames": 2, "start": 1, "end": 1.5}, [27, 33]),
        ({"sampling": "middle", "num_frames": 99}, list(range(48))),
    ],
)
def test_which_frames(clip, arguments, numbers):
    video = read_video(clip, **arguments)
    assert numbers_in(video.frames) == numbers
    assert video.timestamps == pytest.approx([number / FPS for number in numbers])


def test_a_variable_rate_is_sampled_in_time(uneven):
    video = read_video(uneven, 6)
    assert numbers_in(video.frames) == [0, 27, 32, 37, 42, 47]
    assert video.timestamps == pytest.approx([0, 1.08, 2.08, 3.08, 4.08, 5.08])
    instant = read_video(uneven, start=1.27, end=1.27)
    assert numbers_in(instant.frames) == [27]
    assert instant.metadata.timestamps == pytest.approx([1.08])
    # The middles of its halves lie at about 1.3 and 3.9 seconds.
    assert read_video(uneven, 2, sampling="middle").timestamps == pytest.approx(
        [1.28, 3.8], abs=0.13
    )


def test_the_count_is_checked_before_the_frames_are_decoded(clip, monkeypatch):
    def refuse(count, size):
        raise TriCDError(f"{count} are too many")

    monkeypatch.delattr(type(open_video(clip)), "pictures")
    with pytest.raises(TriCDError, match="48 are too many"):
        read_video(clip, fps=1000, check_count=refuse)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.floats(0.01, 50), min_size=1, max_size=40), st.integers(2, 50))
def test_frames_are_never_repeated_and_both_ends_are_taken(gaps, count):
    reader = open_video(np.zeros((len(gaps), 1, 1, 3), np.uint8))
    reader.timeline = Timeline(np.cumsum(gaps) - gaps[0], sum(gaps))
    part = VideoPart(reader, None, None)
    numbers = part.even(count, "ends")
    assert numbers == sorted(set(numbers))
    assert (len(numbers), numbers[0], numbers[-1]) == (min(count, len(gaps)), 0, len(gaps) - 1)
    middles = part.even(count, "middle")
    assert middles == sorted(set(middles) & set(range(len(gaps))))
    assert len(middles) == len(numbers)


def test_metadata_at_a_constant_rate(clip):
    metadata = read_video(clip).metadata
    assert (metadata.fps, metadata.total_num_frames, metadata.duration) == (FPS, COUNT, 2)
    assert (metadata.width, metadata.height) == (128, 96)
    assert metadata.frames_indices == EIGHT
    assert read_video(clip, 5, start=1).metadata.sampled_fps == pytest.approx(5)


def test_true_times_survive_a_processor(uneven):
    from transformers import Qwen3VLProcessor, Qwen3VLVideoProcessor

    video = read_video(uneven, 3)
    times = [UNEVEN_MS[number] / 1000 for number in numbers_in(video.frames)]
    (metadata,) = Qwen3VLVideoProcessor()(
        [video.frames], video_metadata=[video.metadata], do_sample_frames=False,
        return_metadata=True,
    )["video_metadata"]  # fmt: skip
    assert metadata.timestamps == pytest.approx(times)
    assert metadata.sampled_fps == pytest.approx(3 / video.duration)
    # Qwen3-VL reads the indices instead, and pads the list in place.
    pairs = Qwen3VLProcessor._calculate_timestamps(None, metadata.frames_indices, metadata.fps)
    assert pairs == pytest.approx([(times[0] + times[1]) / 2, times[2]])
    assert video.metadata.timestamps == pytest.approx(times)


@pytest.mark.parametrize(
    ("max_pixels", "shape"), [(10**6, (96, 128)), (3072, (48, 64)), (3000, (47, 63)), (1, (1, 1))]
)
def test_max_pixels(clip, max_pixels, shape):
    frames = read_video(clip, max_pixels=max_pixels).frames
    assert frames.shape[1:3] == shape
    assert max_pixels == 1 or numbers_in(frames) == EIGHT


def test_too_many_pixels_are_refused(clip, monkeypatch):
    monkeypatch.setattr("tricd_hf.video.reading.MAX_TOTAL_PIXELS", 8 * 128 * 96)
    assert len(read_video(clip, 8).frames) == 8
    with pytest.raises(TriCDError, match=r"9 frames of 128x96.*max_pixels"):
        read_video(clip, 9)


def test_a_folder_of_frames(tmp_path):
    for number in range(13):
        Image.fromarray(numbered(number)).save(tmp_path / f"frame_{number}.JPG")
    (tmp_path / "._frame_1.JPG").write_bytes(b"macOS leaves these")
    (tmp_path / "notes.txt").touch()
    video = read_video(tmp_path, 4, start=1, max_pixels=3072)
    assert numbers_in(video.frames) == [3, 6, 9, 12]
    assert video.frames.shape == (4, 48, 64, 3)
    assert video.timestamps == pytest.approx([1, 2, 3, 4])
    assert video_length(tmp_path) == (pytest.approx(13 / 3), 13)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no frames"),
        (["cover.png"], "no number"),
        (["1.png", "01.jpg"], "no number of its own"),
        (["1.png"], "1.png cannot be read"),
    ],
)
def test_bad_folders(names, message, tmp_path):
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(TriCDError, match=message):
        read_video(tmp_path)


@pytest.mark.parametrize("read", [read_video, video_length])
def test_bad_files(read, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "page.mp4").write_text("<html>Not found</html>")
    (tmp_path / "notes.txt").write_text("FFmpeg can draw text as a video.\n" * 100)
    with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    causes = {"empty.mp4": "empty", "page.mp4": "not a video", "gone.mp4": "does not exist"}
    for name, cause in (causes | {"notes.txt": "no picture", "sound.wav": "no picture"}).items():
        with pytest.raises(TriCDError, match=f"{name}.*{cause}"):
            read(tmp_path / name)


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "vp9.webm", "mjpeg.avi", "h264.flv"])
def test_cut_off_files(name, tmp_path):
    path = encode(tmp_path / name, **FORMATS[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(TriCDError, match=f"{name} is cut off"):
        read_video(path)


def test_an_mp4_cut_anywhere_is_refused(clip, tmp_path):
    whole = clip.read_bytes()
    for size in range(len(whole) - 1, 0, -23):
        (tmp_path / "cut.mp4").write_bytes(whole[:size])
        with pytest.raises(TriCDError, match="cut off"):
            read_video(tmp_path / "cut.mp4")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_frames": 0}, "num_frames"),
        ({"num_frames": 2.5}, "num_frames"),
        ({"num_frames": 4, "fps": 1}, "not both"),
        ({"fps": float("nan")}, "fps"),
        ({"start": -1}, "start"),
        ({"start": 2}, "lasts 2.00 s"),
        ({"start": 1, "end": 0.9}, "end"),
        ({"end": 0}, "end"),
        ({"start": 2.1, "end": 2.1}, "lasts 2.00 s"),
        ({"sampling": "random"}, "ends, middle"),
        ({"max_pixels": 0}, "max_pixels"),
        ({"backend": "opencv"}, "pyav, decord"),
    ],
)
def test_bad_arguments(clip, arguments, message):
    with pytest.raises(TriCDError, match=message):
        read_video(clip, **arguments)


def test_decord_agrees_or_refuses(clip, uneven, tmp_path):
    pytest.importorskip("decord")
    turned = [
        encode(tmp_path / f"{degrees}.mp4", prepare=methodcaller("set_display_rotation", degrees))
        for degrees in (90, 180, 270)
    ]
    mirrored = encode(tmp_path / "m.mp4", prepare=lambda s: s.set_display_rotation(0, hflip=True))
    for path in (clip, uneven, *turned):
        ours, theirs = read_video(path), read_video(path, backend="decord")
        assert theirs.timestamps == ours.timestamps
        assert np.abs(theirs.frames - ours.frames.astype(int)).mean((1, 2, 3)).max() < 2
    edited = remux(clip, tmp_path / "edited.mp4", frames_early=6)
    for path in (edited, mirrored, encode(tmp_path / "hevc.mp4", **FORMATS["hevc.mp4"])):
        with pytest.raises(TriCDError, match='backend="pyav"'):
            read_video(path, backend="decord")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_thirty_minutes_take_little_more_memory_than_ten_seconds_and_no_torch(clip, tmp_path):
    paths = [remux(clip, tmp_path / f"{repeats}.mp4", repeats=repeats) for repeats in (5, 900)]
    script = (
        "import re, sys; from tricd_hf.video.reading import read_video\n"
        "for path in sys.argv[1:]:\n"
        "    seconds = read_video(path).duration\n"
        "    print(seconds, re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *paths])
    short, short_kb, long, long_kb = map(float, output.split())
    assert (short, long) == (10, 1800)
    assert long_kb - short_kb < 20_000  # its decoded frames would take 1,600,000
