"""A 16-bit model's label logits are not rounded to 16 bits."""

import pytest
import torch

from tests.decoding.rig import Rig, as_video, both_routes, rig_of
from tricd_hf.backends.local.precision import unrounded

SIDE = "Is the dog left of the man?"


@pytest.fixture(scope="module")
def coarse():
    """A model whose logits of yes and no are near 1,500, where bfloat16 has steps of 8."""
    rig = Rig.new("smolvlm")
    head = rig.model.get_output_embeddings()
    head.bias = torch.nn.Parameter(torch.zeros(len(head.weight)))
    head.bias.data[rig.processor.tokenizer.encode("YNynAB")] = 1500
    exact = rig.wrapped(method="auto")
    video = as_video(rig.prompt().frames)
    expected = (
        exact.ask(video, SIDE, max_new_tokens=1).margins,
        exact.ask(video, "Who?", options=["a man", "a dog"]).probabilities,
    )
    rig.model.to(torch.bfloat16)
    return rig, *expected


@both_routes
def test_margins_in_generate_are_near_those_of_float32(coarse, route):
    rig, margins, _ = coarse
    inputs = rig.inputs(rig.prompt(question=SIDE)).to(torch.bfloat16)
    result = rig.run(route, inputs, {"method": "auto"}, max_new_tokens=1)
    assert result.trace[0].margins == pytest.approx(margins, abs=0.1)
    assert min(map(abs, margins.values())) > 0.2


def test_the_probabilities_of_options_are_near_those_of_float32(coarse):
    rig, _, probabilities = coarse
    answer = rig.wrapped(method="auto").ask(
        as_video(rig.prompt().frames), "Who?", options=["a man", "a dog"]
    )
    assert answer.probabilities == pytest.approx(probabilities, abs=0.02)


def test_logits_that_the_model_scales_afterwards_are_left_alone(coarse):
    model = coarse[0].model
    head = model.get_output_embeddings()
    hidden = torch.randn(head.in_features, generator=torch.Generator().manual_seed(0)).bfloat16()
    logits = head(hidden).detach().float()
    assert not torch.equal(unrounded(model, logits, hidden), logits)
    assert torch.equal(unrounded(model, logits / 2, hidden), logits / 2)


def test_float32_logits_are_left_alone():
    logits = torch.zeros(3)
    assert unrounded(rig_of("smolvlm").model, logits, torch.ones(1)) is logits
