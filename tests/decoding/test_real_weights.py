"""The same oracle on SmolVLM2-256M and the default DINO. Vision is slow, hence 2 frames."""

from copy import copy

import pytest
import torch

from tests.decoding import oracle
from tests.decoding.rig import Rig, as_video, tower_of
from tricd_hf.backbones.loading import load_model

pytestmark = pytest.mark.real_weights


@pytest.fixture(scope="module")
def rig():
    name = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    model, processor = load_model(name, device="cpu", dtype="float32")
    # It would resize by way of 2048 pixels, and the oracle's frames would not be the model's.
    processor.video_processor.size = {"longest_edge": 512}
    remember_encodings(tower_of(model))
    return Rig("smolvlm", model, processor, (512, 512), dino=None)


def remember_encodings(tower):
    """Very same pixels are encoded once. Any other pixels, or another order, go through anew."""
    forward, known = tower.forward, {}

    def remembering(pixel_values, **options):
        key = pixel_values.numpy().tobytes()
        if key not in known:
            known[key] = forward(pixel_values=pixel_values, **options)
        return copy(known[key])

    tower.forward = remembering


def distance(scores, expected):
    """The largest difference that remains after the best constant for each step."""
    low, high = (scores.double() - expected.double()).aminmax(dim=-1)
    return float((high - low).max() / 2)


def test_both_routes_give_the_formula(rig):
    prompt = rig.prompt(question="Describe the video.", count=2)
    inputs = rig.inputs(prompt)
    first, second = (rig.run(route, inputs, do_sample=False) for route in ("processor", "wrapper"))
    assert first.tokens.shape == (1, 8)
    assert torch.equal(first.tokens, second.tokens)
    expected = oracle.contrast(rig, prompt, first.tokens[0])
    assert distance(first.scores[0], expected) < 1e-4
    assert distance(second.scores[0], expected) < 1e-4
    assert distance(oracle.logits(rig, inputs, first.tokens[0]), expected) > 0.01


def test_a_choice_with_a_spatial_tool_is_the_formula_at_the_labels(rig):
    prompt = rig.prompt(
        question="Which is it?\nA. red\nB. blue\nReply with the letter only.", count=2
    )
    wrapped = rig.wrapped(tools=["mirror_vertical"], alpha_positive=0, alpha_negative=1)
    answer = wrapped.ask(as_video(prompt.frames), "Which is it?", options=["red", "blue"])
    q = oracle.contrast(rig, prompt, torch.tensor([0]), (0, 1), edit=lambda f: f[:, ::-1])[0]
    labels = rig.processor.tokenizer.encode(" A B", add_special_tokens=False)
    assert [*answer.probabilities.values()] == pytest.approx(
        q[labels].softmax(0).tolist(), abs=1e-4
    )
