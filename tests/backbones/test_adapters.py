import peft
import pytest
import torch
from safetensors.torch import load_file, save_file

from tests import hub_server
from tests.decoding.rig import rig_of
from tests.tiny_models import save_tiny_model
from tricd_hf import TriCDError
from tricd_hf.backbones.loading import load_model, read_config
from tricd_hf.hub import model_revision

hub = hub_server.hub
CPU = {"device": "cpu", "dtype": "float32"}


@pytest.fixture
def adapted(tmp_path):
    """PEFT's own model, whose adapter is saved in `lora` and whose base is in `base`."""
    model, _ = load_model(str(save_tiny_model("qwen2_vl", tmp_path / "base")), **CPU)
    torch.manual_seed(0)
    config = peft.LoraConfig(target_modules=["q_proj", "v_proj", "qkv"], init_lora_weights=False)
    adapted = peft.get_peft_model(model, config).eval()
    adapted.save_pretrained(tmp_path / "lora")
    return adapted


@pytest.mark.parametrize("place", ["folder", "hub"])
@torch.no_grad()
def test_an_adapter_is_loaded_on_its_base(adapted, tmp_path, hub, place):
    name = str(tmp_path / "lora")
    if place == "hub":
        name = "owner/lora"
        hub.add(name, {file.name: file.read_bytes() for file in tmp_path.glob("lora/adapter*")})
    model, _ = load_model(name, **CPU)
    rig = rig_of("qwen2_vl")
    inputs = rig.inputs(rig.prompt())
    logits = model(**inputs).logits
    torch.testing.assert_close(logits, adapted(**inputs).logits)
    with adapted.disable_adapter():
        assert not torch.allclose(logits, adapted(**inputs).logits, atol=1e-3)
    assert (model.name_or_path, read_config(name)["model_type"]) == (name, "qwen2_vl")
    before = model_revision(name)
    (tmp_path / "base" / "chat_template.jinja").write_text("Another template.")
    assert model_revision(name) != before


def test_an_adapter_keeps_the_processor_that_it_was_saved_with(adapted, tmp_path):
    _, processor = load_model(str(tmp_path / "base"))
    processor.chat_template += "Tuned."
    processor.save_pretrained(tmp_path / "lora")
    assert load_model(str(tmp_path / "lora"))[1].chat_template.endswith("Tuned.")


@pytest.mark.parametrize("fault", ["absent", "surplus", "misshapen", "pickled"])
def test_an_adapter_is_loaded_whole_or_not_at_all(adapted, tmp_path, fault):
    file = tmp_path / "lora" / "adapter_model.safetensors"
    weights = {name: values.clone() for name, values in load_file(file).items()}
    name = max(weights)
    if fault == "absent":
        del weights[name]
    elif fault != "pickled":
        weights[name if fault == "misshapen" else name.replace("qkv", "other")] = torch.ones(1)
    save_file(weights, file)
    if fault == "pickled":
        file.rename(file.with_suffix(".bin"))
    told = "adapter_model.safetensors" if fault == "pickled" else "1 weights of the adapter"
    with pytest.raises(TriCDError, match=told):
        load_model(str(tmp_path / "lora"))
