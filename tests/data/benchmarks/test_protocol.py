import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tricd_hf.data.benchmarks.protocol import (
    MAX_PIXELS,
    MIN_PIXELS,
    frame_count,
    frame_size,
    prompt,
)
from tricd_hf.data.question import Question


@pytest.mark.parametrize(
    ("seconds", "available", "cap", "expected"),
    [
        (5, 150, 32, 16),
        (12.7, 381, 32, 24),
        (60, 1800, 32, 32),
        (3600, 108_000, 64, 64),
        (60, 1800, 16, 16),
        (60, 1800, 8, 8),
        (3, 9, 32, 8),
        (0.04, 1, 32, 1),
    ],
)
def test_frame_count(seconds, available, cap, expected):
    assert frame_count(seconds, available, cap) == expected


@pytest.mark.parametrize("size", [(1080, 1920), (480, 640), (360, 480), (224, 298), (64, 48)])
def test_frame_size_is_that_of_qwen(size):
    from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

    assert frame_size(*size) == smart_resize(*size, 28, MIN_PIXELS, MAX_PIXELS)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.integers(1, 4000), st.integers(1, 4000), st.sampled_from([784, MIN_PIXELS, MAX_PIXELS]))
def test_frame_size_never_passes_the_limit(height, width, limit):
    rows, columns = frame_size(height, width, limit)
    assert 0 < rows * columns <= limit
    assert rows % 28 == columns % 28 == 0


@pytest.mark.parametrize(
    ("answer", "options", "lines", "form"),
    [
        ("B", ("{up}", "down"), ["A. {up}", "B. down"], "letter"),
        ("no", (), ["A. yes", "B. no"], "letter"),
        ("2.5", (), [], "number"),
        ("red", (), [], "words"),
    ],
)
def test_prompt(answer, options, lines, form):
    question = Question("1", "Which {form}?", answer, options=options)
    *shown, instruction = prompt(question).splitlines()
    assert shown == ["Which {form}?", *lines]
    assert instruction.index("<locate>") < instruction.index(form) < instruction.index("<answer>")
