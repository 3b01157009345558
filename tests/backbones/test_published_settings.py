"""What published checkpoints and unusual videos ask of each family."""

import numpy as np
import pytest
import transformers as hf

from tests.decoding.rig import Rig, as_video, every_model_type, rig_of
from tests.tiny_models import save_tiny_model, tiny_model
from tricd_hf import TriCD, TriCDError, TriCDProcessor
from tricd_hf.backbones.registry import family_of
from tricd_hf.backends.local import limits
from tricd_hf.backends.local.chat import Chat
from tricd_hf.methods.prompt import Prompt
from tricd_hf.video.images import ImageList

RED = (220, 30, 30)


def family(rig):
    return family_of(rig.model, rig.processor)


def red(count, height, width):
    return np.full((count, height, width, 3), RED, np.uint8)


def processed(rig, frames, max_pixels=None):
    """The frames that reach the model, and the number of their tokens."""
    own = family(rig)
    inputs = Chat(own, as_video(frames), max_pixels).inputs(Prompt("?"))
    (clip,) = own.clips(inputs)
    places = own.placeholders(inputs["input_ids"], own.modality)
    return own.to_frames(clip.pixels), int(places.sum())


@every_model_type
@pytest.mark.parametrize("size", [(1, 16), (3, 16), (4, 16), (3, 3), (2, 402), (900, 2)])
def test_a_thin_red_video_stays_red(name, size):
    frames, _ = processed(rig_of(name), red(3, *size))
    assert np.abs(frames.astype(int) - RED).max() <= 1


@every_model_type
@pytest.mark.parametrize("max_pixels", [None, 10_000])
@pytest.mark.parametrize("shape", [(1, 90, 70), (5, 130, 210), (12, 20, 30), (2, 2, 900)])
def test_the_tokens_are_known_before_the_frames_are(name, shape, max_pixels):
    rig = rig_of(name)
    _, tokens = processed(rig, red(*shape), max_pixels)
    fewest = family(rig).fewest_tokens(shape[0], shape[1:], max_pixels)
    if name == "video_llama_3":  # It drops tokens by their content.
        assert 0 < fewest <= tokens
    else:
        assert fewest == tokens - (name == "llava_onevision")  # less its newline


@pytest.mark.parametrize("name", ["qwen2_vl", "qwen3_vl"])
def test_a_cap_on_each_frame_s_pixels_refuses_nothing_that_fits(name):
    rig = Rig.new(name)
    rig.processor.video_processor.cap_pixels_per_frame = True
    rig.processor.video_processor.max_video_tokens = 8
    _, tokens = processed(rig, red(4, 300, 300))
    assert 0 < family(rig).fewest_tokens(4, (300, 300), None) <= tokens


@pytest.mark.parametrize(
    ("rope", "length"),
    [
        ({"rope_type": "default"}, 4096),
        ({"rope_type": "linear", "factor": 2.5}, 10_240),
        ({"rope_type": "dynamic", "factor": 2.0}, 8192),
        ({"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 1024}, 4096),
        ({"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 4096}, 16_384),
    ],
)
def test_rope_scaling_counts_in_the_length(rope, length):
    config = hf.LlamaConfig(max_position_embeddings=4096, rope_parameters=rope)
    assert limits.context_length(config) == length


def test_too_many_frames_are_refused_undecoded(monkeypatch):
    rig = rig_of("llava_next_video")  # It has 16 tokens a frame, and takes 4,096 x 2.5.
    limits.check_video(family(rig), None, 640, (8, 8))
    Chat(family(rig), as_video(red(300, 8, 8))).tokens(Prompt("?"), with_video=True)
    monkeypatch.delattr(ImageList, "pictures")
    with pytest.raises(TriCDError, match="at least 10,256 tokens, and this model takes 10,240"):
        rig.wrapped().ask(red(641, 8, 8), "?", num_frames=641)


def test_the_cost_of_large_frames_is_told_once(caplog):
    rig = Rig.new("qwen3_vl")
    rig.processor.video_processor = hf.Qwen3VLVideoProcessor(
        size={"shortest_edge": 4096, "longest_edge": 25_165_824}, cap_pixels_per_frame=False
    )
    own = family(rig)
    limits.check_video(own, None, 8, (360, 640))
    limits.check_video(own, 1080 * 1920, 8, (1080, 1920))
    assert not caplog.messages
    for _ in range(2):
        limits.check_video(own, None, 8, (1080, 1920))
    (told,) = caplog.messages
    assert "8 frames of 1920x1080 make 8,160 tokens" in told and "--max-pixels" in told


def test_internvl_s_frames_get_the_tower_s_size():
    rig = Rig("internvl", *tiny_model("internvl"), (32, 32))
    too_small = rig.inputs(rig.prompt())
    with pytest.raises(TriCDError, match=r"28 pixels a side.*size = \{'height': 32"):
        TriCDProcessor(rig.model, rig.processor, too_small, method="plain")
    fresh = TriCD(*tiny_model("internvl"), method="plain")
    assert fresh.ask(red(2, 20, 20), "?", options=["a", "b"]).text in ("A", "B")


def test_qwen3_5_stops_at_the_end_of_its_turn(tmp_path):
    model, processor = tiny_model("qwen3_5")
    end = processor.tokenizer.eos_token_id
    assert model.generation_config.eos_token_id != end
    ending = {"sequence_bias": [[[end], 100.0]], "max_new_tokens": 4}
    answer = TriCD(model, processor, method="plain").ask(red(2, 64, 64), "?", **ending)
    assert (answer.new_tokens, answer.stopped) == (1, True)

    loaded = TriCD.from_pretrained(save_tiny_model("qwen3_5", tmp_path), method="plain")
    rig = rig_of("qwen3_5")
    inputs = rig.inputs(rig.prompt())
    assert loaded.generate(**inputs, **ending)[0, inputs["input_ids"].shape[1] :].tolist() == [end]


@pytest.mark.parametrize("route", ["processor", "wrapper"])
def test_a_qwen3_5_that_the_user_loaded_stops_too(route):
    model, processor = tiny_model("qwen3_5")
    rig, end = rig_of("qwen3_5"), processor.tokenizer.eos_token_id
    inputs = rig.inputs(rig.prompt())
    options = {"sequence_bias": [[[end], 100.0]], "max_new_tokens": 3, **inputs}
    length = inputs["input_ids"].shape[1]
    assert model.generate(**options).shape[1] == length + 3
    if route == "processor":
        options["logits_processor"] = TriCDProcessor(model, processor, inputs, method="plain")
    else:
        model = TriCD(model, processor, method="plain")
    assert model.generate(**options)[0, length:].tolist() == [end]
