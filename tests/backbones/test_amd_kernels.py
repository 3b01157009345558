import pytest
import torch

from tests.decoding.rig import Rig, as_video
from tricd_hf.backbones import amd_kernels


@pytest.mark.parametrize(("outputs", "blocked"), [(48, True), (50, False)])
@pytest.mark.parametrize("bias", [False, True])
def test_the_blocked_product_is_the_plain_one(outputs, blocked, bias, monkeypatch):
    layer, values, calls = torch.nn.Linear(20, outputs, bias), torch.randn(3, 2, 20), []
    product = amd_kernels._blocked
    monkeypatch.setattr(amd_kernels, "_blocked", lambda *call: calls.append(1) or product(*call))
    with amd_kernels.BlockedLinear():
        result = layer(values)
    assert bool(calls) == blocked
    torch.testing.assert_close(result, layer(values))


@pytest.mark.parametrize("name", ["smolvlm", "qwen3_vl", "molmo2"])
def test_attention_by_head_gives_the_logits_of_torchs_own(name, monkeypatch):
    monkeypatch.setattr(amd_kernels, "FEWEST_SCORES", 1)
    rig, results = Rig.new(name), []
    prompts = (rig.prompt(1, "Who?"), rig.prompt(2, "Which way does the texture drift?"))
    for attention in ("sdpa", amd_kernels.BY_HEAD):
        rig.model.set_attn_implementation(attention)
        wrapped, video = rig.wrapped(method="auto"), as_video(prompts[0].frames)
        rotated = wrapped.ask(video, "Who?", options=["a man", "a dog", "a cat"]).mixed
        padded = rig.run("plain", rig.inputs(*prompts), max_new_tokens=2).scores
        results.append(torch.cat([torch.tensor(rotated), padded.flatten()]))
    assert not torch.equal(*results)
    torch.testing.assert_close(*results, atol=1e-4, rtol=0)
