"""What cannot be decoded exactly is refused by name."""

import numpy as np
import pytest
import torch
import transformers as hf

from tests.decoding.rig import Prompt, as_video, both_routes, every_family, rig_of, unlike_families
from tests.tiny_models import tiny_model
from tricd_hf import Method, TriCD, TriCDError, TriCDProcessor


@pytest.fixture
def rig():
    return rig_of("qwen3_vl")


@pytest.fixture
def inputs(rig):
    return rig.inputs(rig.prompt())


@both_routes
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tools": ["rotate"]}, "Unknown tool 'rotate'.*reverse"),
        ({"tools": [{"name": "blur", "size": 3}]}, "blur.*size"),
        ({"beta": 1.5}, "beta must be .* between 0 and 1, not 1.5"),
        ({"beta": float("nan")}, "beta must be"),
        ({"alpha_negative": -1}, "alpha_negative must be"),
        ({"alpha_positive": "0.8"}, "alpha_positive must be"),
        ({"plausibility": 2}, "plausibility must be"),
        ({"weighting": "cubic"}, "Unknown weighting 'cubic'"),
        ({"seed": -1}, "seed must be"),
        ({"method": "magic"}, "Unknown method 'magic'.*vcd"),
        ({"method": "blind"}, "leave it out of the prompt"),
        ({"saliency_model": torch.nn.Linear(1, 1)}, "cannot be the saliency model"),
    ],
)
def test_bad_settings(rig, inputs, route, settings, message):
    with pytest.raises(TriCDError, match=message):
        rig.run(route, inputs, settings)


def test_settings_are_checked_before_the_model_loads():
    with pytest.raises(TriCDError, match="beta"):
        TriCD.from_pretrained("./no/such/model", beta=7)


@unlike_families
@both_routes
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt_lookup_num_tokens": 3}, "assisted"),
        ({"guidance_scale": 2.0}, "guidance_scale"),
        ({"prefill_chunk_size": 16}, "chunked prefill"),
        ({"cache_implementation": "static"}, "static"),
    ],
)
def test_ways_of_generating(name, route, options, message):
    rig = rig_of(name)
    with pytest.raises(TriCDError, match=message):
        rig.run(route, rig.inputs(rig.prompt()), **options)


@both_routes
def test_an_assistant_model(rig, inputs, route):
    with pytest.raises(TriCDError, match="assistant_model"):
        rig.run(route, inputs, assistant_model=tiny_model(rig.name)[0])


@unlike_families
@both_routes
def test_a_filled_cache(name, route):
    rig = rig_of(name)
    inputs, cache = rig.inputs(rig.prompt()), hf.DynamicCache(config=rig.model.config)
    with torch.no_grad():
        rig.model(input_ids=inputs["input_ids"][:, :3], cache=cache, use_cache=True)
    with pytest.raises(TriCDError, match="filled cache"):
        rig.run(route, inputs, cache=cache)


@both_routes
def test_an_empty_cache_is_fine_and_a_static_one_is_not(rig, inputs, route):
    result = rig.run(route, inputs, cache=hf.DynamicCache(config=rig.model.config))
    assert torch.equal(result.tokens, rig.run(route, inputs).tokens)
    with pytest.raises(TriCDError, match="static"):
        rig.run(route, inputs, cache=hf.StaticCache(rig.model.config, max_cache_len=200))


@both_routes
def test_inputs_embeds(rig, inputs, route):
    embeddings = rig.model.get_input_embeddings()(inputs["input_ids"])
    with pytest.raises(TriCDError, match="inputs_embeds"):
        rig.run(route, inputs, inputs_embeds=embeddings)


@every_family
def test_inputs_without_a_video(name):
    rig = rig_of(name)
    for prompt in (Prompt(None), Prompt(None, image=rig.prompt().frames[0])):
        for route in ("processor", "wrapper"):
            with pytest.raises(TriCDError, match="holds no video"):
                rig.run(route, rig.inputs(prompt))


@every_family
def test_two_videos_in_one_sample(name):
    rig = rig_of(name)
    frames = rig.prompt().frames
    messages = [{"role": "user", "content": [{"type": "video"}] * 2}]
    with pytest.raises(ValueError, match="At most one video" if name == "molmo2" else "two videos"):
        inputs = rig.processor(
            text=[rig.processor.apply_chat_template(messages)],
            videos=[frames, frames],
            video_metadata=[as_video(frames).metadata for _ in range(2)],
            do_sample_frames=False,
            return_tensors="pt",
        )
        rig.tricd(inputs)


@every_family
def test_generate_given_other_inputs(name):
    rig = rig_of(name)
    prompt = rig.prompt(still_corner=False)
    backwards = Prompt(prompt.frames[::-1].copy())
    with rig.tricd(rig.inputs(prompt)) as tricd:
        for other, what in ((backwards, "video"), (Prompt(prompt.frames, "What moved?"), "prompt")):
            with pytest.raises(TriCDError, match=f"the {what} differs"):
                rig.run("plain", rig.inputs(other), logits_processor=tricd)


def test_generate_given_another_mask(rig):
    inputs = rig.inputs(rig.prompt(1, "Short?"), rig.prompt(2, "A longer question?"))
    unmasked = torch.ones_like(inputs["attention_mask"])
    with pytest.raises(TriCDError, match="the attention_mask"):
        rig.run("processor", inputs, attention_mask=unmasked)


def test_generate_on_another_model(rig, inputs):
    with (
        rig.tricd(inputs) as tricd,
        pytest.raises(TriCDError, match="the model that TriCD was given"),
    ):
        rig_of("qwen3_vl_moe").run("plain", inputs, logits_processor=tricd)


def test_tricd_twice_in_one_call(rig, inputs):
    with (
        rig.tricd(inputs) as tricd,
        pytest.raises(TriCDError, match="the model that TriCD was given"),
    ):
        rig.run("wrapper", inputs, logits_processor=tricd)


def test_a_closed_processor(rig, inputs):
    tricd = rig.tricd(inputs)
    tricd.close()
    with pytest.raises(TriCDError, match="closed"):
        rig.run("plain", inputs, logits_processor=tricd)


def test_malformed_inputs(rig):
    inputs = rig.inputs(rig.prompt(1, "Short?"), rig.prompt(2, "A longer question?"))
    cases = {
        "return_dict=True": inputs["input_ids"],
        "return_tensors": {**inputs, "input_ids": inputs["input_ids"].tolist()},
        "padded on the right": {**inputs, "attention_mask": inputs["attention_mask"].flip(1)},
        "no attention_mask": {**inputs, "attention_mask": None},
        "without its pixels": {
            **rig.inputs(rig.prompt(1)), "input_ids": inputs["input_ids"],
            "attention_mask": inputs["attention_mask"],
        },
        "Pass all that the processor returned": {
            key: value for key, value in inputs.items() if key != "video_grid_thw"
        },
    }  # fmt: skip
    for message, malformed in cases.items():
        with pytest.raises(TriCDError, match=message):
            rig.tricd(malformed)


def test_the_wrong_kind_of_model_or_processor(rig, inputs):
    with pytest.raises(TriCDError, match="AutoModelForImageTextToText"):
        TriCDProcessor(rig.model.model, rig.processor, inputs)
    with pytest.raises(TriCDError, match="AutoProcessor"):
        TriCDProcessor(rig.model, rig.processor.tokenizer, inputs)


def test_the_wrapper_refuses_what_it_cannot_return_or_does_not_know(rig, inputs):
    with pytest.raises(TriCDError, match="Use TriCDProcessor"):
        rig.run("wrapper", inputs, output_hidden_states=True)
    with pytest.raises(ValueError, match="max_new_tokenz"):
        rig.run("wrapper", inputs, max_new_tokenz=3)


def test_ask_names_a_bad_file_or_question(rig, tmp_path):
    with pytest.raises(TriCDError, match=r"missing\.mp4 does not exist"):
        rig.wrapped().ask(tmp_path / "missing.mp4", "What?")
    with pytest.raises(TypeError, match="takes num_frames"):
        rig.wrapped().ask("clip.mp4", "What?", options=["this", "that"], frames=4)
    with pytest.raises(TriCDError, match="question is empty"):
        rig.wrapped().ask(as_video(np.zeros((2, 64, 64, 3), np.uint8)), " ")
    with pytest.raises(TriCDError, match="message"):
        rig.wrapped().ask({"role": "user", "content": "What?"}, "What?")


def test_a_wrapper_is_not_wrapped_again_and_takes_inputs_unpacked(rig, inputs):
    wrapped = rig.wrapped()
    with pytest.raises(TriCDError, match="contrasts already"):
        TriCDProcessor(wrapped, rig.processor, inputs)
    with pytest.raises(TriCDError, match=r"generate\(\*\*inputs\)"):
        wrapped.generate(inputs)


@pytest.mark.parametrize(
    "options",
    [
        {"num_frames": 2},
        {"num_return_sequences": 2, "do_sample": True},
        {"return_dict_in_generate": True},
    ],
)
def test_ask_drops_no_argument_silently(rig, options):
    with pytest.raises(TriCDError, match=next(iter(options))):
        rig.wrapped().ask(as_video(rig.prompt().frames), "?", **options)


def test_a_misspelt_pin_is_refused():
    assert Method("mine", pinned="tools").pinned == ("tools",)
    with pytest.raises(TriCDError, match="Cannot pin 'alpha'"):
        Method("mine", pinned=("alpha",))
