"""What the wrapper keeps of a video never outlives the weights that it came from."""

from contextlib import contextmanager

import peft
import pytest
import torch

from tests.decoding.rig import Rig, as_video, counting, tower_of
from tricd_hf import TriCD


@contextmanager
def loaded_anew(model):
    model.load_state_dict({name: 1.1 * each for name, each in model.state_dict().items()})
    yield


@contextmanager
def stepped(model):
    weights = [each for each in model.parameters() if each.requires_grad]
    for weight in weights:
        weight.grad = torch.ones_like(weight)
    torch.optim.AdamW(weights, lr=0.05, fused=True).step()
    yield


@contextmanager
def edited_through_data(model):
    next(tower_of(model.get_base_model()).parameters()).data.mul_(2)
    yield


CHANGES = {
    "disable_adapter": lambda model: model.disable_adapter(),
    "load_state_dict": loaded_anew,
    "training step": stepped,
    ".data": edited_through_data,
    "autocast": lambda model: torch.autocast("cpu"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_answer_is_that_of_the_present_weights(change):
    rig = Rig.new("smolvlm")
    config = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    model, video = peft.get_peft_model(rig.model, config), as_video(rig.prompt().frames)

    def ask(wrapped):
        return wrapped.ask(video, "Which?", options=["this", "that"]).logits

    wrapped = TriCD(model, rig.processor, "blank", plausibility=0)
    before = ask(wrapped)
    with counting(tower_of(rig.model)) as encodings:
        assert ask(wrapped) == before and not encodings
    with CHANGES[change](model):
        after = ask(wrapped)
        wrapped.forget()
        assert after == ask(wrapped) != before
