import statistics

import cv2
import numpy as np
import pytest

from tricd_hf.video.reading import read_video
from tricd_hf.video.saliency_maps import band_pass, motion_saliency


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def sliding_patch(offsets):
    """A textured patch near the top right of a wide grey frame."""
    frames = np.full((len(offsets), 224, 448, 3), 128, np.uint8)
    for frame, offset in zip(frames, offsets, strict=True):
        frame[20:84, 320 + offset : 384 + offset] = noise(8, 8, 3).repeat(8, 0).repeat(8, 1)
    return frames


def test_band_pass_is_algorithm_2():
    speeds = np.random.default_rng(0).gamma(2, size=(9, 4, 5))
    expected = np.zeros_like(speeds)
    for (index, y, x), speed in np.ndenumerate(speeds):
        window = [speeds[other, y, x] for other in range(9) if abs(other - index) <= 2]
        mu, sigma = statistics.mean(window), statistics.pstdev(window)
        expected[index, y, x] = max(speed - (mu + 0.1 * sigma), 0) * (speed <= mu + 0.9 * sigma)
    assert 0 < np.count_nonzero(expected) < expected.size
    np.testing.assert_allclose(band_pass(speeds), expected)


@pytest.mark.parametrize(
    ("speeds", "middle"),
    [
        ([3, 3, 3, 3, 3], 0),  # a drift
        ([0, 0, 5, 0, 0], 0),  # a jolt
        ([0, 5, 5, 5, 0], 5 - (3 + 0.1 * 6**0.5)),
        ([0, 0, 5, 0], 5),  # too short to filter
    ],
)
def test_what_the_band_keeps(speeds, middle):
    assert band_pass(np.reshape(speeds, (-1, 1, 1)).astype(float))[2] == pytest.approx(middle)


def test_the_map_marks_what_moves_and_when():
    maps = motion_saliency(sliding_patch([0, 4, 4, 8]))
    assert (maps.shape, maps.dtype) == ((4, 112, 224), np.float32)
    assert maps.max((1, 2)).tolist() == [1, 1, 0, 1]
    np.testing.assert_array_equal(maps[0], maps[1])
    assert maps[3, 10:42, 164:196].mean() > 0.5
    assert maps[3, :, :130].max() < 0.01
    assert maps[3, 70:].max() < 0.01


def test_a_long_video_is_filtered():
    jolt = motion_saliency(sliding_patch([0, 0, 0, 0, 4, 4, 4, 4]))
    lasting = motion_saliency(sliding_patch([0, 0, 0, 4, 8, 12, 12, 12]))
    assert not jolt.any()
    assert lasting[4, 10:42, 164:196].mean() > 0.3


@pytest.mark.parametrize("shape", [(1, 48, 64), (2, 48, 64), (8, 48, 64), (3, 1, 1), (2, 2, 900)])
def test_still_and_black_videos_give_zeros(shape):
    still = np.broadcast_to(noise(*shape[1:], 3), (*shape, 3))
    for frames in (still, np.zeros_like(still)):
        maps = motion_saliency(frames)
        assert len(maps) == shape[0]
        assert not maps.any()


def test_coding_noise_is_not_magnified():
    frames = np.stack([cv2.resize(noise(12, 12, 3) // 2, (224, 224))] * 2)
    frames[1, 100:120, 100:120] += noise(20, 20, 3) % 2
    assert not motion_saliency(frames).any()


def test_real_pictures_that_stand_still_give_zeros(shared):
    for path in sorted((shared / "real-clips").rglob("*.mp4"))[:12]:
        assert not motion_saliency(read_video(path, 1).frames.repeat(2, 0)).any(), path
