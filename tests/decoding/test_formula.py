"""On every family, the processor and the wrapper compute what the definition says."""

from functools import cache

import numpy as np
import pytest
import torch

from tests.decoding import oracle
from tests.decoding.rig import (
    STEPS,
    VARIANTS,
    WHOLE_PASSES,
    Prompt,
    Rig,
    assert_same_result,
    assert_same_scores,
    both_routes,
    counting,
    every_family,
    every_model_type,
    rig_of,
    tower_of,
)
from tests.tiny_models import FAMILIES
from tricd_hf import TemporalTool, TriCDError
from tricd_hf.backends.local import cache as caches

SAME_FRAME_COUNT = ("internvl", "llava_next_video", "llava_onevision")
NO_IMAGE_BESIDE = ("smolvlm", "glm4v", "molmo2")


@every_model_type
@both_routes
def test_scores_are_the_formula_over_three_uncached_passes(name, route):
    rig = rig_of(name)
    prompt = rig.prompt()
    result = rig.run(route, rig.inputs(prompt))
    assert result.tokens.shape == (1, STEPS)
    oracle.check(rig, prompt, result)
    assert torch.equal(result.tokens, result.scores.argmax(-1))
    torch.testing.assert_close(result.trace[0].weights, oracle.weights(rig, prompt))


@every_family
@both_routes
def test_a_spatial_tool_edits_the_frames_that_the_model_sees(name, route):
    rig = rig_of(name)
    prompt = rig.prompt()
    settings = {"tools": ["mirror_horizontal", "reverse"], "alpha_positive": 0, "alpha_negative": 2}
    result = rig.run(route, rig.inputs(prompt), settings)
    oracle.check(rig, prompt, result, alphas=(0, 2), edit=lambda frames: frames[::-1, :, ::-1])


@every_family
def test_reordered_features_equal_a_new_encoding(name):
    rig = rig_of(name)
    prompt = rig.prompt()

    class SwapHalves(TemporalTool):
        name = "swap_halves"

        def order(self, count, rng):
            return np.roll(np.arange(count), count // 2)

    with counting(tower_of(rig.model)) as encodings:
        result = rig.run("processor", rig.inputs(prompt), {"tools": [SwapHalves()]})
    assert len(encodings) == 1
    oracle.check(rig, prompt, result, edit=lambda frames: frames[[2, 3, 0, 1]])


@cache
def expected_beams(name):
    rig = rig_of(name)
    return oracle.beam_search(rig, rig.prompt(still_corner=False), width=3, steps=4)


@every_family
@both_routes
def test_beam_search_equals_one_over_uncached_passes(name, route):
    if (name, route) == ("glm4v", "processor"):
        pytest.skip("transformers cannot run beams on GLM's videos")
    rig = rig_of(name)
    inputs = rig.inputs(rig.prompt(still_corner=False))
    options = {"num_beams": 3, "num_return_sequences": 3, "length_penalty": 0.0}
    result = rig.run(route, inputs, max_new_tokens=4, **options)
    totals, tokens = zip(*expected_beams(name), strict=True)
    assert result.tokens.tolist() == list(tokens)
    assert result.output.sequences_scores.tolist() == pytest.approx(totals, abs=1e-4)


@every_family
@both_routes
def test_zero_alphas_give_the_plain_scores_and_no_extra_pass(name, route):
    rig = rig_of(name)
    inputs = rig.inputs(rig.prompt())
    with counting(rig.model) as passes, counting(tower_of(rig.model)) as encodings:
        result = rig.run(route, inputs, {"alpha_positive": 0, "alpha_negative": 0})
    assert [rows for rows, _ in passes] == [1] * STEPS
    assert len(encodings) == 1
    plain = rig.run("plain", inputs)
    assert torch.equal(result.tokens, plain.tokens)
    assert torch.equal(result.scores, plain.scores)
    assert result.trace[0].weights is None
    assert result.trace[0].changed_steps == result.trace[0].tools == []


def mixed_batch(rig, **options):
    count = 4 if rig.name in SAME_FRAME_COUNT else 6
    return [
        rig.prompt(1, "Who?", **options),
        Prompt(None, "Is this a question without any video?"),
        rig.prompt(2, "Which way does the texture drift?", count, **options),
    ]


@every_model_type
@both_routes
def test_a_padded_batch_equals_its_samples_one_by_one(name, route):
    rig = rig_of(name)
    prompts = mixed_batch(rig)
    inputs = rig.inputs(*prompts)
    assert not inputs["attention_mask"].all()
    result = rig.run(route, inputs)
    for row, prompt in enumerate(prompts):
        oracle.check(rig, prompt, result, row)
    assert [trace.tools for trace in result.trace] == [["reverse"], [], ["reverse"]]


@pytest.mark.parametrize("name", SAME_FRAME_COUNT)
def test_some_processors_cannot_batch_videos_of_different_lengths(name):
    rig = rig_of(name)
    with pytest.raises((ValueError, RuntimeError)):
        rig.inputs(rig.prompt(count=2), rig.prompt(count=4))


@every_family
def test_beams_in_a_batch_stay_with_their_sample(name):
    rig = rig_of(name)
    prompts = mixed_batch(rig, still_corner=False)
    settings, options = {"tools": ["shuffle", "noise"]}, {"num_beams": 2, "max_new_tokens": 5}
    alone = [
        rig.run(
            "plain" if prompt.frames is None else "wrapper", rig.inputs(prompt), settings, **options
        )
        for prompt in prompts
    ]
    for route in ["wrapper"] if name == "glm4v" else ["wrapper", "processor"]:
        result = rig.run(route, rig.inputs(*prompts), settings, **options)
        assert torch.equal(result.tokens, torch.cat([one.tokens for one in alone]))
        totals = torch.cat([one.output.sequences_scores for one in alone])
        torch.testing.assert_close(result.output.sequences_scores, totals, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["video_llama_3", "glm4v"])
def test_the_wrapper_runs_beams_where_transformers_cannot(name):
    rig = rig_of(name)
    prompt = rig.prompt()
    inputs = rig.inputs(prompt)
    with pytest.raises(ValueError, match="non-empty list"):
        rig.run("plain", inputs, num_beams=2)
    result = rig.run("wrapper", inputs, num_beams=2, max_new_tokens=3)
    assert result.tokens[0].tolist() == oracle.beam_search(rig, prompt, 2, 3)[0][1]


@every_family
def test_one_video_leaves_nothing_behind_for_the_next(name):
    used = Rig.new(name)
    first, second = used.inputs(used.prompt(1, count=6)), used.inputs(used.prompt(2, "And now?"))
    for route, inputs in (
        ("processor", first),
        ("processor", second),
        ("wrapper", first),
        ("plain", second),
    ):
        result = used.run(route, inputs, max_new_tokens=3)
        fresh = Rig.new(name).run(route, inputs, max_new_tokens=3)
        assert torch.equal(result.scores, fresh.scores)


@every_family
@both_routes
@pytest.mark.parametrize("shared", [False, True])
def test_branches_wait_for_a_choice_and_then_catch_up(name, route, shared, monkeypatch):
    monkeypatch.setattr(caches, "_pays", lambda *sizes: shared)
    rig = rig_of(name)
    prompt = rig.prompt()
    inputs = rig.inputs(prompt)
    allowed = [[5], [9], range(256), [7], [8], [3], range(256), [4]]

    def allow(row, ids):
        return list(allowed[len(ids) - inputs["input_ids"].shape[1]])

    with counting(rig.model) as passes:
        result = rig.run(route, inputs, {"plausibility": 1e-3}, prefix_allowed_tokens_fn=allow)
    assert [rows for rows, _ in passes[:4]] == [1, 1, 1, 2]  # their prompts run at the third step
    length = inputs["input_ids"].shape[1]
    if shared and name not in WHOLE_PASSES:
        length -= int(oracle.video_places(rig, prompt)[0])
    late = [(2, 2), *[(2 if route == "processor" else 3, 1)] * 5]  # then they keep pace
    assert [shape for shape in passes if shape[0] > 1] == [(2, length), *late]
    tokens = result.tokens[0]
    q, original = oracle.contrast(rig, prompt, tokens), oracle.logits(rig, inputs, tokens)
    expected = oracle.cut_off(q[[2, 6], :256], original[[2, 6], :256], 1e-3)
    assert_same_scores(result.scores[0, [2, 6], :256], expected)


@pytest.mark.parametrize("name", sorted({*FAMILIES} - {*NO_IMAGE_BESIDE, *VARIANTS}))
@both_routes
def test_an_image_beside_the_video_passes_through_unchanged(name, route):
    rig = rig_of(name)
    prompt = rig.prompt(image=np.tile(rig.prompt(9).frames[0], (1, 2, 1)))
    result = rig.run(route, rig.inputs(prompt), {"tools": ["mirror_vertical"]})
    oracle.check(rig, prompt, result, edit=lambda frames: frames[:, ::-1])


@pytest.mark.parametrize("name", NO_IMAGE_BESIDE)
def test_an_image_that_transformers_cannot_take_beside_a_video_is_refused(name):
    rig = rig_of(name)
    inputs = rig.inputs(rig.prompt(image=rig.prompt(9).frames[0]))
    with pytest.raises(ValueError, match="do not match"):
        rig.run("plain", inputs)
    with pytest.raises(TriCDError, match="image"):
        rig.tricd(inputs)


@every_family
def test_inputs_from_the_chat_template(name):
    rig = rig_of(name)
    prompt = rig.prompt(later_turns=[("assistant", "A texture."), ("user", "Which way?")])
    inputs = rig.templated(prompt)
    result = rig.run("processor", inputs)
    oracle.check(rig, prompt, result)
    assert_same_result(rig.run("wrapper", inputs), result)
