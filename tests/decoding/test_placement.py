"""Dtypes, devices, adapters and quantised weights."""

from dataclasses import replace
from unittest import mock

import peft
import pytest
import torch
import transformers as hf

from tests.decoding import oracle
from tests.decoding.rig import (
    Rig,
    as_video,
    assert_same_result,
    both_routes,
    every_family,
    rig_of,
    unlike_families,
)
from tests.tiny_models import save_tiny_dino, save_tiny_model
from tricd_hf import TriCD, TriCDError
from tricd_hf.backbones.loading import load_model
from tricd_hf.evaluation.processes import Processes
from tricd_hf.video import saliency_maps

STRONG = {"tools": ["mirror_horizontal"], "alpha_negative": 3}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def loaded(name, folder, **options):
    model, processor = load_model(str(save_tiny_model(name, folder / "model")), **options)
    return replace(rig_of(name), model=model, processor=processor)


def assert_close_to_float32(rig, route, share, **inputs_to):
    """The scores are nearer to the float32 formula than `share` of what the contrast changes."""
    exact = rig_of(rig.name)
    prompt = exact.prompt()
    result = rig.run(route, exact.inputs(prompt).to(**inputs_to), STRONG, max_new_tokens=4)
    tokens = result.tokens[0]
    q = oracle.contrast(exact, prompt, tokens, (0.8, 3), edit=lambda frames: frames[:, :, ::-1])
    plain = oracle.logits(exact, exact.inputs(prompt), tokens)
    assert result.scores.dtype == torch.float32
    assert (result.scores[0] - q).std(-1).mean() < share * (plain - q).std(-1).mean()


@every_family
def test_bfloat16(name):
    rig = Rig.new(name)
    rig.model.to(torch.bfloat16)
    assert_close_to_float32(rig, "processor", 0.5, dtype=torch.bfloat16)


@unlike_families
@both_routes
def test_float16_with_float32_pixels(name, route):
    rig = Rig.new(name)
    rig.model.half()
    assert_close_to_float32(rig, route, 0.1, dtype=torch.float32)


@pytest.mark.parametrize("name", ["smolvlm", "qwen3_vl"])
@both_routes
def test_autocast_leaves_the_saliency_as_it_is(name, route):
    rig = rig_of(name)
    prompt = rig.prompt()
    with torch.autocast("cpu", torch.bfloat16):
        result = rig.run(route, rig.inputs(prompt), max_new_tokens=2)
        for method in ("vcd", "dino-heal"):
            assert rig.run(route, rig.inputs(prompt), {"method": method}).scores.amax().isfinite()
    torch.testing.assert_close(result.trace[0].weights, oracle.weights(rig, prompt))


@pytest.mark.parametrize("name", ["smolvlm", "qwen3_vl"])
@pytest.mark.parametrize("device_map", ["auto", "disk", "partly"])
def test_device_maps_and_offloading(name, device_map, tmp_path):
    exact = rig_of(name)
    if device_map != "auto":
        parts = [f"model.{part}" for part, _ in exact.model.model.named_children()]
        rest = "disk" if device_map == "disk" else "cpu"
        device_map = dict.fromkeys([*parts, "lm_head"], rest) | {parts[0]: "disk"}
    rig = loaded(name, tmp_path, dtype="float32", device_map=device_map, offload_folder=tmp_path)
    prompt = rig.prompt()
    inputs = rig.inputs(prompt).to(rig.model.device if device_map == "auto" else "cpu")
    for route in ("processor", "wrapper"):
        expected = exact.run(route, exact.inputs(prompt), STRONG, max_new_tokens=3)
        assert_same_result(rig.run(route, inputs, STRONG, max_new_tokens=3), expected)
    asked = [
        each.wrapped(method="dino-heal").ask(as_video(prompt.frames), "?", options=["a", "b"])
        for each in (rig, exact)
    ]
    assert asked[0].probabilities == pytest.approx(asked[1].probabilities, abs=1e-4)


@pytest.mark.parametrize("name", ["smolvlm", "qwen3_vl"])
def test_a_lora_adapter_acts_in_every_branch(name):
    rig = Rig.new(name)
    torch.manual_seed(0)
    config = peft.LoraConfig(
        r=2, target_modules=["q_proj", "v_proj"], init_lora_weights=False, task_type="CAUSAL_LM"
    )
    adapted = replace(rig, model=peft.get_peft_model(rig.model, config).eval())
    prompt = rig.prompt()
    results = [adapted.run(route, rig.inputs(prompt)) for route in ("processor", "wrapper")]
    assert not torch.allclose(
        results[0].scores, rig_of(name).run("wrapper", rig.inputs(prompt)).scores, atol=0.1
    )
    merged = replace(rig, model=adapted.model.merge_and_unload())
    for result in results:
        oracle.check(merged, prompt, result)


def test_prompt_learning_is_refused():
    rig = Rig.new("smolvlm")
    config = peft.PromptTuningConfig(
        num_virtual_tokens=2,
        task_type="CAUSAL_LM",
        token_dim=32,
        num_layers=3,
        num_attention_heads=2,
    )
    with pytest.raises(TriCDError, match="Prompt-learning"):
        replace(rig, model=peft.get_peft_model(rig.model, config)).wrapped()


@pytest.mark.parametrize("name", ["smolvlm", "qwen3_vl"])
def test_a_model_quantised_to_four_bits(name, tmp_path, monkeypatch):
    bitsandbytes = pytest.importorskip("bitsandbytes")
    # Its AVX-512 kernel needs wider layers than a tiny model has.
    monkeypatch.setattr(bitsandbytes.nn.modules, "has_avx512bf16", lambda: False, raising=False)
    quantisation = hf.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    rig = loaded(name, tmp_path, device="cpu", dtype="float32", quantization_config=quantisation)
    assert any(isinstance(part, bitsandbytes.nn.Linear4bit) for part in rig.model.modules())
    prompt = rig.prompt()
    for route in ("processor", "wrapper"):
        result = rig.run(route, rig.inputs(prompt), STRONG, max_new_tokens=4)
        oracle.check(rig, prompt, result, alphas=(0.8, 3), edit=lambda f: f[:, :, ::-1])


@needs_cuda
@every_family
@both_routes
@pytest.mark.parametrize(
    ("dtype", "share"), [("float32", 0.05), ("float16", 0.2), ("bfloat16", 0.6)]
)
def test_cuda(name, route, dtype, share):
    rig = Rig.new(name)
    rig.model.to("cuda", getattr(torch, dtype))
    assert_close_to_float32(rig, route, share, device="cuda")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@unlike_families
def test_questions_that_share_a_prefix_on_a_device(name, device):
    exact, rig = rig_of(name), Rig.new(name)
    rig.model.to(device)
    video = as_video(rig.prompt().frames)
    questions = ["Is the dog to the left of the man?", "Where is the dog?", "Is it red?"]
    options = [[], ["left", "right"], ["yes", "no", "partly"]]
    asked = {"max_new_tokens": 1}
    together = rig.wrapped(method="auto").ask(video, questions, options=options, **asked)
    assert together[0].rule == "crossed"
    for answer, question, own in zip(together, questions, options, strict=True):
        alone = exact.wrapped(method="auto").ask(video, question, options=own, **asked)
        assert answer.probabilities == pytest.approx(alone.probabilities, abs=0.02)
        assert answer.margins == pytest.approx(alone.margins, abs=0.05)


def test_dino_is_loaded_once_under_a_device_map(tmp_path):
    model, dino = save_tiny_model("smolvlm", tmp_path / "model"), save_tiny_dino(tmp_path / "dino")
    with mock.patch.object(saliency_maps, "load_whole", wraps=saliency_maps.load_whole) as load:
        wrapped = TriCD.from_pretrained(model, device_map="auto", saliency_model=str(dino))
        wrapped.ask(rig_of("smolvlm").prompt().frames, "?", options=["a", "b"])
        # The meta device stands in for the GPU, which is not known until the model has loaded.
        assert saliency_maps.saliency_model(str(dino), "meta").device.type == "meta"
    assert load.call_count == 1


@pytest.mark.parametrize(("asked", "given"), [(None, "cuda:1"), ("cuda", "cuda:1"), ("cpu", "cpu")])
def test_each_process_makes_its_own_gpu_the_current_one(monkeypatch, asked, given):
    for name, value in {"WORLD_SIZE": "8", "RANK": "5", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    with mock.patch.object(torch.cuda, "set_device") as set_device:
        assert Processes().device(asked) == given
    assert set_device.mock_calls == ([] if given == "cpu" else [mock.call(1)])


@needs_cuda
@both_routes
def test_beams_on_a_model_split_between_gpu_and_cpu(route, tmp_path):
    exact = rig_of("qwen3_vl")
    device_map = {"model.visual": 0, "model.language_model": "cpu", "lm_head": 0}
    rig = loaded("qwen3_vl", tmp_path, dtype="float32", device_map=device_map)
    inputs = exact.inputs(exact.prompt())
    expected = exact.run(route, inputs, num_beams=2, max_new_tokens=3)
    result = rig.run(route, inputs.to("cuda"), num_beams=2, max_new_tokens=3)
    assert torch.equal(result.tokens, expected.tokens)
