from types import SimpleNamespace

import pytest

from tricd_hf.bench.cases import CASES
from tricd_hf.bench.meter import Measurement
from tricd_hf.bench.run import _result

PLAIN_SECONDS = {"vision": 6.0, "language": 3.0, "rest": 1.0}


@pytest.mark.parametrize(
    ("case", "pairs_frames", "seconds"),
    [
        ("auto", False, 10),
        ("reverse", False, 6 + 9 + 1),
        ("reverse", True, 12 + 9 + 1),
        ("reverse-pairs", True, 6 + 9 + 1),
        ("auto-side", False, 12 + 2 * 2.7 + 5 * 0.3 + 1),
        ("auto-count", False, 6 + 2.7 + 5 * 0.3 + 1),
    ],
)
def test_a_floor_is_the_time_of_the_passes_alone(case, pairs_frames, seconds):
    measured = [Measurement(10, parts=PLAIN_SECONDS)]
    result = _result(CASES[case], measured, measured, SimpleNamespace(shape=(0.1, pairs_frames)))
    assert result["floor"] == pytest.approx(seconds / 10)
