import io
import itertools

import pytest
from PIL import Image

from tests.video.clips import COUNT, HEIGHT, WIDTH, encode, numbered
from tricd_hf.errors import TriCDError
from tricd_hf.video.interruption import interruptible
from tricd_hf.video.reading import read_video


def pictures(kind, count):
    first, *rest = (Image.fromarray(numbered(number)) for number in range(count))
    first.save(file := io.BytesIO(), kind, save_all=bool(rest), append_images=rest)
    return file.getvalue()


SOURCES = {
    "mp4": lambda folder: encode(folder / "clip.mp4").read_bytes(),
    "avi": lambda folder: encode(folder / "clip.avi").read_bytes(),
    "webp": lambda folder: pictures("WEBP", COUNT),
    "gif": lambda folder: pictures("GIF", COUNT),
    "list": lambda folder: [pictures("PNG", 1)] * COUNT,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_reading_stops_when_the_check_raises_also_while_it_decodes(kind, tmp_path):
    source, decoding, calls = SOURCES[kind](tmp_path), [], itertools.count(1)

    def check():
        if decoding and next(calls) == COUNT // 2:
            raise TriCDError("Enough.")

    with pytest.raises(TriCDError, match=r"^Enough"), interruptible(check):
        read_video(source, COUNT, check_count=lambda *size: decoding.append(size))
    assert len(read_video(source, COUNT).frames) == COUNT and next(calls) == COUNT // 2 + 1


@pytest.mark.parametrize("kind", [*SOURCES, "png"])
def test_the_stored_size_counts_however_small_the_frames_are_asked_for(kind, tmp_path):
    source = pictures("PNG", 1) if kind == "png" else SOURCES[kind](tmp_path)
    with interruptible(lambda: None, 2 * WIDTH * HEIGHT):
        assert read_video(source, 1, max_pixels=12).frames.shape == (1, 3, 4, 3)
    with pytest.raises(TriCDError, match="10,000 pixels"), interruptible(lambda: None, 10_000):
        read_video(source, 1, max_pixels=12)
