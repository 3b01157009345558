import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import torch

from tests.tiny_models import tiny_model
from tests.video.colours import use_colour_encoder
from tricd_hf import TriCDError, TriCDProcessor
from tricd_hf.backbones.registry import family_of
from tricd_hf.bench import clips, meter, random_weights, run
from tricd_hf.bench.cases import CASES, QUESTIONS
from tricd_hf.bench.meter import Measurement, TokenClock, measure
from tricd_hf.bench.random_weights import random_dino, random_model, shape_of
from tricd_hf.bench.run import _result
from tricd_hf.bench.workloads import Workloads


@pytest.fixture(autouse=True)
def few_frames(monkeypatch):
    """Drawing and decoding the clips would take most of these tests' time."""
    monkeypatch.setattr(clips, "CLIP_FPS", 1)


@pytest.fixture
def workloads(tmp_path):
    return Workloads(family_of(*tiny_model("smolvlm")), None, ExitStack(), tmp_path, 2, None, 3, {})


def test_every_case_with_a_model_runs(tricd, tiny, monkeypatch):
    use_colour_encoder(monkeypatch)
    names = [name for name in CASES if not name.startswith("read")]
    cases = [part for name in names for part in ("--case", name)]
    result = tricd(
        "bench", *cases, *tiny.flags, "--repeats", 1, "--max-new-tokens", 3, "--json"
    ).json
    assert list(result) == names
    reverse = result["reverse"]
    assert reverse["ratio"] == pytest.approx(reverse["seconds"] / reverse["baseline"]["seconds"])
    assert all(reverse["parts"][part] > 0 for part in ("vision", "language", "rest"))
    token = result["token"]
    assert token["ratio"] == token[token["figure"]] / token["baseline"]["token_seconds"]
    assert (token["setup"]["max_new_tokens"], token["setup"]["dtype"]) == (3, "float32")


def test_auto_s_cases_run_the_rules_that_they_name(workloads, monkeypatch):
    rules, close = [], TriCDProcessor.close
    monkeypatch.setattr(
        TriCDProcessor, "close", lambda self: (rules.append(self.trace[0].rule), close(self))
    )
    for name in ("auto", "auto-side", "auto-order", "auto-count"):
        CASES[name].prepare(workloads)(TokenClock())
    assert rules == ["plain", "crossed", "crossed", "rivals"]
    choice, reply = (CASES[n].prepare(workloads)(None) for n in ("auto-choice", "auto-open"))
    assert (choice.rule, reply.rule, reply.new_tokens) == ("options", "premise", 8)


def test_only_a_later_question_finds_an_index(workloads, monkeypatch):
    encoder, encoded = use_colour_encoder(monkeypatch), []
    again = CASES["search-again"]
    for workload in (again, CASES["search"], again.baseline):
        work, encoder.frames = workload.prepare(workloads), 0
        assert len(work(None).times) == 8
        encoded.append(encoder.frames)
    assert encoded[0] <= 6 and 75 <= encoded[1] <= 90 and encoded[2] == 0


def test_random_weights_download_no_search_model(tricd):
    assert "give --search-model" in tricd("bench", "--random-weights", "--case", "search").err


def test_the_table_names_each_baseline_and_unit(tricd, tiny, monkeypatch):
    monkeypatch.setattr("tricd_hf.video.encoder.load_encoder", None)  # No case here searches.
    out = tricd("bench", "--case", "Token, questions-shared", *tiny.flags, "--repeats", 1).out
    for part in (" ms", "1 round", "tokens a second", "against plain decoding that shares"):
        assert part in out


def test_own_settings_are_the_only_case_and_reach_the_processor(tricd, tiny, monkeypatch):
    used, close = [], TriCDProcessor.close
    monkeypatch.setattr(
        TriCDProcessor, "close", lambda self: (used.append(self.trace[0].tools), close(self))
    )
    result = tricd("bench", "--tool", "noise", *tiny.flags, "--repeats", 1, "--json").json
    assert (list(result), used[-1]) == (["own"], ["noise"])
    assert "Unknown method" in tricd("bench", "--method", "nope", "--model", "absent").err


@pytest.mark.parametrize("fault", [KeyboardInterrupt, MemoryError])
def test_finished_rounds_are_printed_after_a_fault(tricd, tiny, monkeypatch, fault):
    left = [Measurement(seconds, parts={"rest": seconds}) for seconds in (9, 5, 3, 2)]

    def measure(work, parts):
        if not left:
            raise fault
        return left.pop()

    monkeypatch.setattr(run, "measure", measure)
    monkeypatch.setattr(Workloads, "warm_up", lambda *call: None)
    outcome = tricd("bench", "--case", "reverse,blur", *tiny.flags, "--json")
    assert outcome.code
    ratios = {name: (c["ratio"], c["repeats"]) for name, c in json.loads(outcome.out).items()}
    assert ratios == {"reverse": (1.5, 1), "blur": (2.5, 1)}


def test_a_shape_too_large_for_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(
        random_weights.psutil, "virtual_memory", lambda: SimpleNamespace(available=10**9)
    )
    with pytest.raises(TriCDError, match=r"35\.1 GB, and cpu has 1\.0 GB free"):
        random_model("qwen3-vl-8b", "cpu", torch.float32)


def test_the_ratio_is_the_median_of_each_round_s():
    ours, baseline = (
        [Measurement(seconds) for seconds in side] for side in ([2, 9, 30], [1, 3, 20])
    )
    figures = _result(CASES["check"], ours, baseline, None)
    assert (figures["ratio"], figures["spread"]) == (2, [1.5, 3])


def test_each_part_gets_the_time_of_its_own_calls(monkeypatch):
    ticks = []
    monkeypatch.setattr(meter, "now", lambda: sum(ticks))
    parts = {name: torch.nn.PReLU() for name in ("vision", "language")}
    for module in parts.values():
        module.forward = ticks.append

    def work(clock):
        parts["vision"](1)
        ticks.append(20)
        parts["language"](300)
        parts["vision"](4000)

    measured = measure(work, parts)
    assert measured.seconds == 4321
    assert measured.parts == {"vision": 4001, "language": 300, "rest": 20}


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


def test_the_reading_cases_need_no_model(tricd):
    pytest.importorskip("decord")
    result = tricd("bench", "--case", "read-360p", "--model", "absent", "--repeats", 1, "--json")
    assert result.json["read-360p"]["against"] == "decord"
