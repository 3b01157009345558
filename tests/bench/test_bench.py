import pytest
import torch

from tricd_hf.bench.cases import CASES
from tricd_hf.bench.meter import Measurement, measure
from tricd_hf.bench.random_weights import random_dino, random_model, shape_of
from tricd_hf.bench.run import _figures
from tricd_hf.bench.workloads import QUESTIONS


def test_every_case_with_a_model_runs(tricd, tiny):
    names = [name for name in CASES if not name.startswith("read")]
    cases = [part for name in names for part in ("--case", name)]
    result = tricd(
        "bench", *cases, *tiny.flags, "--repeats", 1, "--max-new-tokens", 3, "--json"
    ).json
    assert list(result) == names
    reverse = result["reverse"]
    assert reverse["ratio"] == pytest.approx(reverse["seconds"] / reverse["baseline"]["seconds"])
    assert sum(reverse["parts"].values()) == pytest.approx(reverse["seconds"])


def test_the_ratio_is_the_median_of_each_round_s():
    ours, baseline = (
        [Measurement(seconds) for seconds in side] for side in ([2, 9, 30], [1, 3, 20])
    )
    figures = _figures(CASES["reverse"], ours, baseline)
    assert (figures["ratio"], figures["spread"]) == (2, [1.5, 3])


def test_peak_memory_sees_what_is_freed_again():
    def work(clock):
        block = torch.ones(2**26, dtype=torch.int32)
        for _ in range(20):
            block.add_(1)

    assert measure(work, {}).peak_bytes == pytest.approx(2**28, rel=0.1)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("Qwen/Qwen3-VL-8B-Instruct", 8_767_123_696), ("qwen3-vl-2b", 2_127_532_032)],
)
def test_shapes_have_the_published_number_of_parameters(name, parameters):
    model, _ = random_model(shape_of(name), "meta", torch.bfloat16)
    assert model.num_parameters() == parameters


def test_the_random_saliency_model_has_dinov2_small_s_size():
    assert round(random_dino("meta").num_parameters() / 1e6) == 22


def test_the_random_model_tells_the_questions_words_apart():
    _, processor = random_model("qwen3-vl-2b", "meta", torch.bfloat16)
    for question in QUESTIONS:
        tokens = processor.tokenizer.tokenize(question)
        assert "".join(tokens) == "".join(question.split())
