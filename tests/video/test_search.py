import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

from tests.tiny_models import save_tiny_dino, save_tiny_siglip, tiny_model
from tests.video.clips import H264, encode, numbers_in
from tests.video.colours import COLOURS, use_colour_encoder, write_events
from tricd_hf.errors import TriCDError
from tricd_hf.video import index
from tricd_hf.video.encoder import load_encoder
from tricd_hf.video.reading import read_video
from tricd_hf.video.search import FrameSearch, SearchLimits
from tricd_hf.video.sources import open_video

EVENTS = {"red": (51, 56), "green": (200, 206), "blue": (270, 275)}


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return write_events(tmp_path_factory.mktemp("search") / "film.mp4", 300, **EVENTS)


@pytest.fixture(autouse=True)
def stored(monkeypatch, tmp_path):
    """The folder of indexes. Each test starts without any."""
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path / "assets")
    index._recent.clear()
    return tmp_path / "assets" / "tricd_hf" / "search"


@pytest.fixture
def encoder(monkeypatch):
    return use_colour_encoder(monkeypatch)


def moment(search, query, count):
    _, (second,) = search.find([query], count)
    return second


def colours_in(video):
    pixels = video.frames[:, 0, 0].astype(int)
    return [name for pixel in pixels for name, rgb in COLOURS.items() if abs(pixel - rgb).max() < 9]


@pytest.mark.parametrize("count", [3, 4, 8])
def test_every_query_gets_a_frame_at_its_true_time(film, encoder, count):
    assert not colours_in(read_video(film, count))
    video, moments = FrameSearch(film).find(["blue", "red", "green"], count)
    times = video.timestamps
    assert colours_in(video) == ["red", "green", "blue"]  # and no duplicate of any
    assert len(times) == count and list(times) == sorted(set(times))
    for name, time in zip(["blue", "red", "green"], moments, strict=True):
        assert EVENTS[name][0] <= time < EVENTS[name][1] and time in times
    for frame, time in zip(video.frames, times, strict=True):
        assert (frame == read_video(film, 1, start=time, end=time).frames[0]).all()


def test_even_frames_still_show_the_whole_video(film, encoder):
    video, _ = FrameSearch(film).find(["red"], 8)
    assert np.diff([0, *video.timestamps, 300]).max() <= 75


@pytest.mark.parametrize("start,end", [(100, 250), (203, 203), (199.9, 200.1), (202.1, 202.2)])
def test_a_part_is_searched_alone(film, encoder, start, end):
    search = FrameSearch(film, start, end)
    video, moments = search.find(["green", "red"], 4, max_pixels=384)
    assert search.seconds == pytest.approx(end - start) and 200 <= moments[0] < 206
    assert all(start - 0.5 < time <= end for time in video.timestamps)
    assert video.frames.shape[1:3] == (16, 24)


def test_an_hour_takes_under_three_times_the_frames_of_six_minutes(tmp_path, encoder):
    counts = []
    for seconds in (360, 3600):
        path = write_events(tmp_path / f"{seconds}.mp4", seconds, fps=0.5, red=(300, 330))
        assert 300 <= moment(FrameSearch(path), "red", 8) < 330
        counts.append(encoder.frames - sum(counts))
    assert counts[0] <= 100 and counts[1] <= 3 * counts[0]


def test_the_index_is_kept_by_content_and_does_not_change_a_result(film, encoder, tmp_path):
    limits = SearchLimits(disk_bytes=0)
    alone, moments = FrameSearch(film, limits=limits).find(["green"], 8)
    assert not (tmp_path / "assets").exists()
    index._recent.clear()
    FrameSearch(film, 150, 260).find(["green"], 8)  # This leaves frames of a finer grid.
    FrameSearch(film).find(["red"], 8)
    index._recent.clear()
    encoder.frames = 0
    later, again = FrameSearch(shutil.copy(film, tmp_path / "copy.mp4")).find(["green"], 8)
    assert encoder.frames <= 6
    assert (again, later.timestamps) == (moments, alone.timestamps)
    write_events(tmp_path / "copy.mp4", 300, green=(20, 26))
    assert 20 <= moment(FrameSearch(tmp_path / "copy.mp4"), "green", 8) < 26


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data[:-1] + b"\x01",
        lambda data: data.replace(b'"format_version":"1"', b'"format_version":"2"'),
    ],
)
def test_a_damaged_index_is_computed_again(film, encoder, stored, damage):
    best, first = moment(FrameSearch(film), "red", 4), encoder.frames
    (file,) = stored.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    index._recent.clear()
    assert moment(FrameSearch(film), "red", 4) == best and encoder.frames == 2 * first


def test_the_folder_is_bounded_and_need_not_be_writable(film, encoder, stored, tmp_path):
    (tmp_path / "assets").write_text("A file is in the way.")
    assert moment(FrameSearch(film), "red", 4)
    (tmp_path / "assets").unlink()
    for encoder.identity in "abc":
        FrameSearch(film, limits=SearchLimits(disk_bytes=3000)).find(["red"], 4)
    sizes = [file.stat().st_size for file in stored.iterdir()]
    assert len(sizes) == 2 and sum(sizes) <= 3000


def test_every_kind_of_source_is_searched_and_read_once(film, encoder):
    file = io.BytesIO(film.read_bytes())
    search = FrameSearch(file)
    file.close()
    assert len(read_video(search.reader, 4).frames) == 4
    assert 51 <= moment(search, "red", 4) < 56
    for order, second in ((["red", "blue"], 0), (["blue", "red"], 1)):
        images = [Image.new("RGB", (8, 8), name) for name in order for _ in range(3)]
        for frames in (images, np.stack(images)):
            assert int(moment(FrameSearch(frames), "red", 8)) == second


def test_refusals_come_before_the_work(film, encoder):
    def too_many(count, size):
        raise TriCDError(f"{count} frames of {size}")

    with pytest.raises(TriCDError, match=r"300 s are over the limit of 60 s.*--start"):
        FrameSearch(film, limits=SearchLimits(seconds=60)).find(["red"], 4)
    with pytest.raises(TriCDError, match="limit of 1 for one search"):
        FrameSearch(film, limits=SearchLimits(queries=1)).find(["red", "blue"], 4)
    with pytest.raises(TriCDError, match=r"4 frames of \(32, 48\)"):
        FrameSearch(film).find(["red"], 4, check_count=too_many)
    assert encoder.frames == 0


def test_the_length_needs_no_torch(film):
    program = (
        "import sys; from tricd_hf.video.search import FrameSearch;"
        "search = FrameSearch(sys.argv[1]);"
        "assert search.seconds == 300 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, film], check=True)


@pytest.mark.parametrize(
    ("suffix", "codec", "options", "muxer"),
    [
        ("mp4", "libx264", H264, None),
        ("mp4", "libx264", H264, {"movflags": "frag_keyframe+empty_moov"}),
        ("mp4", "libx264", H264 | {"x264-params": "open-gop=1"}, None),
        ("mov", "libx264", {"g": "1"}, None),
        ("mkv", "libx264", H264, None),
        ("webm", "libvpx", {"g": "12", "threads": "1"}, {"live": "1"}),  # It has no index.
        ("ts", "libx264", H264, None),
    ],
)
def test_seeking_gives_the_right_frames(tmp_path, suffix, codec, options, muxer):
    times = range(0, 256 * 40, 40)
    path = encode(tmp_path / f"clip.{suffix}", codec, options, times=times, muxer=muxer)
    for source in (path, path.read_bytes()):
        reader = open_video(source)
        for numbers in ([0, 127, 255], [131, 254], [143], [240]):
            assert numbers_in(np.stack(list(reader.pictures(numbers, (128, 96))))) == numbers


def test_the_encoder_agrees_with_transformers(film, tmp_path):
    folder = save_tiny_siglip(tmp_path / "siglip")
    video, _ = FrameSearch(film, model=folder, device="cpu").find(["A Red wall", "x" * 999], 4)
    encoder, frames = load_encoder(folder, "cpu"), video.frames
    inputs = hf.AutoProcessor.from_pretrained(folder)(
        text=["a red wall"], images=list(frames), padding="max_length", max_length=64
    ).convert_to_tensors("pt")
    with torch.no_grad():
        expected = hf.AutoModel.from_pretrained(folder)(inputs.input_ids, inputs.pixel_values)
    np.testing.assert_allclose(encoder.embed_text("A Red wall"), expected.text_embeds[0], atol=0.03)
    for frame, vector in zip(frames, expected.image_embeds, strict=True):
        np.testing.assert_allclose(encoder.embed_frame(frame), vector, atol=0.03)
    assert load_encoder(folder, "cpu") is encoder


def test_an_encoder_that_cannot_be_had_names_the_cure(film, tmp_path):
    for folder, cause in ((tmp_path / "none", "no folder"), (save_tiny_dino(tmp_path), "SigLIP")):
        with pytest.raises(TriCDError, match=f'{cause}.*--search-model.*sampling="ends"'):
            FrameSearch(film, model=folder).find(["red"], 4)


def test_the_true_times_reach_the_prompt(film, encoder):
    video, _ = FrameSearch(film).find(["red", "green"], 2)

    def prompt(family):
        processor = tiny_model(family)[1]
        text = processor.apply_chat_template([{"role": "user", "content": [{"type": "video"}]}])
        inputs = processor(
            text=text,
            videos=[[video.frames]],
            video_metadata=[video.metadata],
            do_sample_frames=False,
        )
        return processor.decode(inputs["input_ids"][0])

    text = prompt("smolvlm")
    assert all(f"Frame from {int(t // 60):02}:{int(t % 60):02}" in text for t in video.timestamps)
    # Qwen merges two frames into one step, and names the time between them.
    assert f"<{np.mean(video.timestamps):.1f} seconds>" in prompt("qwen3_vl")
