import json
import re
import runpy
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import GenerationMixin

from tests import hub_server
from tests.decoding import oracle
from tests.decoding.rig import as_video, code_in, every_model_type, rig_of
from tests.tiny_models import FAMILIES, save_tiny_dino, save_tiny_model, tiny_model
from tricd_hf import TriCD, TriCDError, register_family
from tricd_hf.backbones import compatibility, registry
from tricd_hf.backbones.loading import choose_device, choose_dtype, load_model
from tricd_hf.video import saliency_maps

hub = hub_server.hub


def test_every_supported_type_has_a_tiny_model():
    assert set(registry._families) == set(FAMILIES)


@every_model_type
def test_a_saved_model_answers_as_the_one_in_memory(name, tmp_path):
    rig = rig_of(name)
    loaded = TriCD.from_pretrained(
        save_tiny_model(name, tmp_path), device="cpu", dtype="float32", saliency_model=rig.dino
    )
    video = as_video(rig.prompt().frames)
    first, second = (each.ask(video, "?", options=["x", "y"]) for each in (loaded, rig.wrapped()))
    assert first.probabilities == pytest.approx(second.probabilities, abs=1e-4)


def test_the_saliency_model_loads_once_a_process(tmp_path):
    rig, folder = rig_of("smolvlm"), str(save_tiny_dino(tmp_path))
    before = saliency_maps._load.cache_info().misses
    for route in ("processor", "wrapper"):
        rig.run(route, rig.inputs(rig.prompt()), {"saliency_model": folder}, max_new_tokens=1)
    assert saliency_maps._load.cache_info().misses == before + 1


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {"model_type": "llama"},
            "'llama' are not supported. Supported: glm46v.*qwen3_vl.*register_family",
        ),
        ({"model_type": "videollama3_qwen2"}, "videollama3_qwen2.*Convert its weights"),
        ({"model_type": "internvl_chat"}, "internvl_chat.*-hf"),
        ({}, "Is it a model"),
    ],
)
def test_an_unsupported_checkpoint_is_refused_from_its_config_alone(tmp_path, config, message):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(TriCDError, match=message):
        load_model(str(tmp_path))


def test_a_missing_folder_and_cut_off_weights(tmp_path):
    with pytest.raises(TriCDError, match="There is no folder"):
        load_model(str(tmp_path / "absent"))
    weights = save_tiny_model("smolvlm", tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(TriCDError, match=f"Cannot load {tmp_path}"):
        load_model(str(tmp_path))


def test_a_gated_model_a_misspelt_one_and_no_network(hub, monkeypatch):
    hub.add("owner/gated", {"config.json": '{"model_type": "smolvlm"}'}, gated=True)
    with pytest.raises(TriCDError, match=r"owner/gated is gated.*hf auth login"):
        load_model("owner/gated")
    with pytest.raises(TriCDError, match="owner/absent is neither a folder here nor a repository"):
        load_model("owner/absent")
    hub.stop()
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # the client waits and tries again
    with pytest.raises(TriCDError, match=r"owner/other is not in the cache.*network"):
        load_model("owner/other")


def test_an_old_transformers_is_refused(monkeypatch):
    rig = rig_of("smolvlm")
    monkeypatch.setattr(compatibility.transformers, "__version__", "5.3.0")
    setup = (Path(__file__).parents[2] / "setup.cfg").read_text()
    bound = re.search(r"transformers>=([\d.]+)", setup)[1]
    with pytest.raises(TriCDError, match=f"{bound} or later, and this is 5.3.0"):
        rig.wrapped()


@pytest.mark.parametrize("name", compatibility.PRIVATE_METHODS)
@pytest.mark.parametrize("changed", [None, lambda self, other: None])
def test_a_transformers_with_other_private_methods_is_refused(monkeypatch, name, changed):
    rig = rig_of("smolvlm")
    monkeypatch.setattr(GenerationMixin, name, changed)
    with pytest.raises(TriCDError, match=f"changed or removed {name}.*pip install"):
        rig.wrapped()


@pytest.mark.parametrize(
    ("capabilities", "dtype"),
    [
        ({"avx2": True}, torch.float32),
        ({"avx512_bf16": True}, torch.bfloat16),
        ({"amx_bf16": True}, torch.bfloat16),
    ],
)
def test_the_default_dtype_suits_the_processor(monkeypatch, capabilities, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert choose_dtype(None, "cpu") == dtype
    assert choose_dtype("float16", "cpu") == torch.float16


def test_an_unknown_dtype_or_device():
    with pytest.raises(TriCDError, match="Unknown dtype 'fp16'"):
        choose_dtype("fp16", "cpu")
    with pytest.raises(TriCDError, match="Unknown device 'gpu'"):
        choose_device("gpu")
    with pytest.raises(TriCDError, match="no device cuda:99"):
        choose_device("cuda:99")


def test_the_family_in_the_docs_replaces_the_built_in_one(monkeypatch):
    rig = rig_of("llava_next_video")
    monkeypatch.setitem(registry._families, rig.name, registry.family_class(rig.name))
    names = {"__name__": "plugin"}
    exec(code_in("extending.md", "register_family"), names)
    assert registry.family_class(rig.name) is names["MyFamily"]
    prompt = rig.prompt()
    oracle.check(rig, prompt, rig.run("processor", rig.inputs(prompt)))
    with pytest.raises(TriCDError, match="names no projector"):
        rig.run("processor", rig.inputs(prompt), {"method": "dino-heal"})
    with pytest.raises(TriCDError, match="subclass of Family"):
        register_family(object)


def test_the_example_converts_videollama3_s_original_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, _ = tiny_model("video_llama_3")
    save_tiny_model("video_llama_3", "lkhl/VideoLLaMA3-7B-Image-HF")
    renames = {
        "language_model.": "",
        "vision_model": "vision_encoder",
        ".projector": ".mm_projector",
    }
    weights = {name: 2 * values for name, values in model.state_dict().items()}
    pattern = "|".join(map(re.escape, renames))
    original = Path("DAMO-NLP-SG/VideoLLaMA3-7B")
    original.mkdir(parents=True)
    (original / "config.json").write_text('{"model_type": "videollama3_qwen2"}')
    renamed = {re.sub(pattern, lambda m: renames[m[0]], name): v for name, v in weights.items()}
    save_file(renamed, original / "model.safetensors")
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "convert_videollama3.py"))
    converted, _ = load_model("VideoLLaMA3-7B-native", device="cpu", dtype="float32")
    torch.testing.assert_close(converted.state_dict(), weights)


@pytest.mark.parametrize("fault", ["absent", "misshapen"])
@pytest.mark.parametrize("kind", ["model", "saliency model"])
def test_no_weight_is_ever_left_random(tmp_path, kind, fault):
    folder = save_tiny_model("smolvlm", tmp_path) if kind == "model" else save_tiny_dino(tmp_path)
    weights = load_file(folder / "model.safetensors")
    name = max(name for name in weights if "norm" in name)
    weights = {other: values.clone() for other, values in weights.items() if other != name}
    if fault == "misshapen":
        weights[name] = torch.ones(1)
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(TriCDError, match="lacks 1 of the weights"):
        (load_model if kind == "model" else saliency_maps.saliency_model)(str(folder))


def test_a_file_or_half_a_folder_is_no_model(tmp_path):
    with pytest.raises(TriCDError, match="whole checkpoint"):
        saliency_maps.saliency_model(str(tmp_path))
    save_tiny_model("smolvlm", tmp_path)
    with pytest.raises(TriCDError, match=r"is a file\. Give the folder"):
        load_model(str(tmp_path / "model.safetensors"))
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(TriCDError, match=r"tokenizer.*whole checkpoint"):
        load_model(str(tmp_path))


def test_the_older_name_of_dtype_counts(tiny):
    assert load_model(str(tiny.model), torch_dtype=torch.float16)[0].dtype == torch.float16


def test_the_wrapper_checks_its_settings_before_the_long_load(tmp_path):
    with pytest.raises(TriCDError, match="a control"):
        TriCD.from_pretrained(tmp_path / "model", method="blind")
    with pytest.raises(TriCDError, match=r"no folder .*dino"):
        TriCD.from_pretrained(tmp_path / "model", saliency_model=tmp_path / "dino")
