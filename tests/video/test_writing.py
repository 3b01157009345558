import av
import numpy as np
import pytest

from tests.video.clips import numbered, numbers_in
from tricd_hf.video.reading import read_video
from tricd_hf.video.writing import write_video


def test_frames_and_times_come_back(tmp_path):
    write_video(tmp_path / "new" / "a.mp4", map(numbered, range(10)), fps=2.5)
    video = read_video(tmp_path / "new" / "a.mp4", 100)
    assert numbers_in(video.frames) == list(range(10))
    assert (video.fps, video.duration) == (2.5, 4)


def test_odd_sides_and_colors_in_the_form_that_browsers_play(tmp_path):
    path = tmp_path / "a.mp4"
    write_video(path, np.full((1, 33, 51, 3), (30, 200, 90), np.uint8), fps=1)
    frames = read_video(path).frames
    assert frames.shape == (1, 34, 52, 3)
    assert np.abs(frames - np.array([30, 200, 90])).max() <= 4
    with av.open(path) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_a_failure_leaves_the_old_file(tmp_path):
    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(ValueError, match="uint8"):
        write_video(tmp_path / "a.mp4", [numbered(0), numbered(1) / 255], fps=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
