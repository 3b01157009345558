"""Each method against its definition, and who decides a setting."""

import logging
from dataclasses import dataclass, replace
from unittest import mock

import cv2
import numpy as np
import pytest
import torch
import transformers as hf

from tests.decoding import oracle
from tests.decoding.rig import (
    Prompt,
    Rig,
    as_video,
    assert_same_result,
    assert_same_scores,
    both_routes,
    counting,
    every_family,
    rig_of,
)
from tests.tiny_models import TOWER
from tricd_hf import (
    Blur,
    Method,
    Tool,
    TriCDError,
    TriCDPolicy,
    View,
    register_method,
)
from tricd_hf.backbones.registry import family_of
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.decoding.answering import choose
from tricd_hf.methods import encoded
from tricd_hf.methods.paper import PAPER_METHODS
from tricd_hf.methods.prompt import Prompt as Asked
from tricd_hf.methods.registry import METHODS
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.methods.views import Original, Weighted
from tricd_hf.policy.config import PolicyConfig, PolicySettings
from tricd_hf.video import tools
from tricd_hf.video.saliency_maps import spatial_saliency

DEFINITIONS = {
    "tricd": {},
    "tricd-no-negative": {"alphas": (0.8, 0)},
    "tricd-no-positive": {"alphas": (0, 0.4)},
    "tricd-no-spatial": {"beta": 0},
    "tricd-no-motion": {"beta": 1},
    "tcd": {"alphas": (0, 0.5), "edit": lambda frames: frames[[0, 0, 0, 0, 4, 4, 4, 4]]},
}
PROJECTORS = {
    "smolvlm": "connector",
    "video_llama_3": "projector",
    "llava_next_video": "vision_resampler",
}
TESTED_APART = {"plain", "blind", "tricd-random", "tricd-uniform", "vcd", "motioncd", "dino-heal"}


@pytest.fixture
def rig():
    return rig_of("smolvlm")


def test_no_method_goes_untested():
    assert {*DEFINITIONS, *TESTED_APART} == {method.name for method in PAPER_METHODS}


@pytest.mark.parametrize("method", DEFINITIONS)
def test_a_method_is_its_definition(rig, method):
    prompt = rig.prompt(count=8)
    result = rig.run("processor", rig.inputs(prompt), {"method": method}, max_new_tokens=3)
    oracle.check(rig, prompt, result, **DEFINITIONS[method])


@pytest.mark.parametrize(
    ("weighting", "definition"),
    [("linear", lambda s: s), ("sigmoid", lambda s: 1 / (1 + (-s).exp()))],
)
def test_the_other_weightings(weighting, definition):
    rig = rig_of("qwen3_vl")
    prompt = rig.prompt()
    result = rig.run("processor", rig.inputs(prompt), {"weighting": weighting, "beta": 0.3})
    oracle.check(rig, prompt, result, weighting=definition, beta=0.3)


def test_dinov3_as_the_saliency_model(rig):
    torch.manual_seed(0)
    config = hf.DINOv3ViTConfig(**TOWER, patch_size=8, num_register_tokens=4)
    rig = replace(rig, dino=hf.AutoModel.from_config(config).eval())
    prompt = rig.prompt()
    oracle.check(rig, prompt, rig.run("processor", rig.inputs(prompt), {"beta": 1}), beta=1)


def test_uniform_weights_have_saliency_s_mean(rig):
    prompt = rig.prompt()
    result = rig.run(
        "wrapper", rig.inputs(prompt), {"method": "tricd-uniform", "weighting": "linear"}
    )
    oracle.check(rig, prompt, result, weighting=lambda s: torch.full_like(s, s.mean()))


def test_plain(rig):
    inputs = rig.inputs(rig.prompt())
    assert_same_result(rig.run("wrapper", inputs, {"method": "plain"}), rig.run("plain", inputs))


@every_family
def test_blind_is_the_question_without_the_video(name):
    rig = rig_of(name)
    backend = LocalBackend.of_video(family_of(rig.model, rig.processor), None)
    (answer,) = choose(
        backend, [(Asked("Is it?", ("A", "B")), MethodResolver.create("blind", None))]
    )
    asked = Prompt(None, "Is it?", for_label=True)
    logits = oracle.logits(rig, rig.inputs(asked), torch.tensor([0]))[0]
    expected = logits[rig.processor.tokenizer.encode("AB")].tolist()
    assert answer.logits["original"] == pytest.approx(expected, abs=1e-4)


@both_routes
def test_motioncd(rig, route):
    prompt = rig.prompt()
    result = rig.run(route, rig.inputs(prompt), {"method": "motioncd"})
    original = oracle.logits(rig, rig.inputs(prompt), result.tokens[0])
    q = 11 * original - 10 * oracle.negative(rig, prompt, result.tokens[0])
    assert_same_scores(result.scores[0], oracle.cut_off(q, original, 0.1), 2e-4)


def test_vcd_adds_noise_to_the_normalised_pixels(rig):
    inputs = rig.inputs(rig.prompt())
    result = rig.run("processor", inputs, {"method": "vcd"})
    noise = tools.DiffusionNoise().rng(2025).standard_normal((4, 32, 32, 3), dtype=np.float32)
    noisy = 0.863 * inputs["pixel_values"] + 0.505 * torch.tensor(noise).permute(0, 3, 1, 2)
    assert noisy.abs().max() > 1  # not clipped
    original = oracle.logits(rig, inputs, result.tokens[0])
    q = 2 * original - oracle.logits(rig, {**inputs, "pixel_values": noisy}, result.tokens[0])
    assert_same_scores(result.scores[0], oracle.cut_off(q, original, 0.1))


def test_random_tools_depend_on_the_prompt_and_the_seed_alone(rig):
    prompts = [rig.prompt(question=f"Question {number}?", count=2) for number in range(8)]

    def run(batch, **settings):
        settings |= {"method": "tricd-random", "alpha_positive": 0}
        return rig.run("wrapper", rig.inputs(*batch), settings, max_new_tokens=1)

    drawn = run(prompts)
    names = [trace.tools[0] for trace in drawn.trace]
    assert len(set(names)) > 2 and set(names) <= set(tools.PAPER_TOOLS)
    assert [trace.tools[0] for trace in run(prompts, seed=1).trace] != names
    assert_same_scores(drawn.scores[3], run(prompts[3:4], tools=[names[3]]).scores[0])
    assert run([prompts[3], replace(prompts[0], question="A longer question than that?")]).trace[
        0
    ].tools == [names[3]]


def healed_logits(rig, prompt, tokens, module, saliency):
    def heal(module, arguments):
        patches, *rest = arguments
        return 0.3 * (patches - patches.mean()) / patches.std() + 0.7 * saliency.sigmoid(), *rest

    with rig.model.model.get_submodule(module).register_forward_pre_hook(heal):
        return oracle.logits(rig, rig.inputs(prompt), tokens)


@every_family
def test_dino_heal_edits_what_goes_into_the_projector(name, monkeypatch):
    monkeypatch.setattr(
        encoded, "spatial_saliency", lambda f, *_: np.full((len(f), 3, 3), 0.7, "f")
    )
    usual = "visual.merger" if name.startswith(("qwen", "glm")) else "multi_modal_projector"
    module = PROJECTORS.get(name, usual)
    rig = rig_of(name)
    prompt = rig.prompt()
    result = rig.run("processor", rig.inputs(prompt), {"method": "dino-heal"}, max_new_tokens=3)
    expected = healed_logits(rig, prompt, result.tokens[0], module, torch.tensor(0.7))
    assert_same_scores(result.scores[0], expected)


def test_dino_heal_takes_each_patch_s_own_saliency(rig):
    prompt = rig.prompt()
    result = rig.run("wrapper", rig.inputs(prompt), {"method": "dino-heal"})
    by_patch = torch.tensor(spatial_saliency(prompt.frames, rig.dino)).kron(torch.ones(1, 2, 2))
    expected = healed_logits(rig, prompt, result.tokens[0], "connector", by_patch.view(4, -1, 1))
    assert_same_scores(result.scores[0], expected)


def test_a_tool_s_settings_reach_the_frames(rig):
    prompt = rig.prompt()
    result = rig.run(
        "processor", rig.inputs(prompt), {"tools": [Blur(kernel=31)], "alpha_positive": 0}
    )
    oracle.check(
        rig,
        prompt,
        result,
        alphas=(0, 0.4),
        edit=lambda frames: np.stack([cv2.GaussianBlur(frame, (31, 31), 0) for frame in frames]),
    )


def test_the_seed_fixes_random_tools_and_spares_the_caller_s_generators(rig):
    inputs, settings = rig.inputs(rig.prompt()), {"tools": ["noise", "shuffle"]}
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    first = rig.run("processor", inputs, settings, max_new_tokens=1)
    assert torch.equal(before[0], torch.get_rng_state())
    assert (before[1] == np.random.get_state()[1]).all()
    assert torch.equal(
        first.scores, rig.run("processor", inputs, settings, max_new_tokens=1).scores
    )
    other = rig.run("processor", inputs, settings | {"seed": 1}, max_new_tokens=1)
    assert not torch.allclose(first.scores, other.scores, atol=1e-3)


def policy_for(rig, objective, names=tools.PAPER_TOOLS, **fields):
    torch.manual_seed(0)
    config = PolicyConfig(
        base_model="",
        model_type=rig.name,
        hidden_size=32,
        objective=objective,
        training={},
        tools=[{"name": name} for name in names],
        **fields,
    )
    return TriCDPolicy(config)


@both_routes
@pytest.mark.parametrize("context", ["prompt", "question"])
@pytest.mark.parametrize("name", ["smolvlm", "qwen3_vl"])
def test_each_sample_follows_the_policy_s_choice_for_it(name, route, context):
    rig = rig_of(name)
    policy = policy_for(rig, "reinforce", context=context)
    policy.gate.mlp[-1].weight.data *= 20  # so that the betas still differ once rounded
    prompts = [rig.prompt(1, "Who?"), rig.prompt(2, "Which way does the texture drift?")]
    options = {"max_new_tokens": 2, "num_beams": 2}
    result = rig.run(route, rig.inputs(*prompts), {"policy": policy}, **options)
    for row, (prompt, trace) in enumerate(zip(prompts, result.trace, strict=True)):
        with torch.no_grad():
            hidden = rig.model.model(**rig.inputs(prompt)).last_hidden_state[0]
        choice = policy.choose(hidden, int(oracle.video_places(rig, prompt)[-1]) + 1)
        assert trace.tools == [tool.name for tool in choice["tools"]]
        assert trace.beta == pytest.approx(choice["beta"], abs=1e-6)
        by_hand = rig.run(route, rig.inputs(prompt), choice, **options)
        assert_same_scores(result.scores[2 * row], by_hand.scores[0])
        answer = rig.wrapped(policy=policy).ask(
            as_video(prompt.frames), prompt.question, max_new_tokens=1
        )
        assert answer.beta == pytest.approx(choice["beta"], abs=1e-6)
    assert abs(result.trace[0].beta - result.trace[1].beta) > 1e-4


@both_routes
def test_an_argument_wins_over_the_policy_and_the_policy_over_the_method(rig, route, tmp_path):
    settings = PolicySettings(alpha_negative=3, beta=0.9)
    policy_for(rig, "fixed", ["mirror_vertical"], settings=settings).save_pretrained(tmp_path / "p")
    prompt = rig.prompt()

    def run(**arguments):
        arguments["policy"] = tmp_path / "p"
        return rig.run(route, rig.inputs(prompt), arguments, max_new_tokens=2)

    flipped = {"edit": lambda frames: frames[:, ::-1]}
    oracle.check(rig, prompt, run(), alphas=(0.8, 3), beta=0.9, **flipped)
    oracle.check(rig, prompt, run(tools=["reverse"], beta=0), alphas=(0.8, 3), beta=0)
    oracle.check(rig, prompt, run(tools=[]), alphas=(0.8, 0), beta=0.9)
    oracle.check(rig, prompt, run(method="tricd-no-motion"), alphas=(0.8, 3), beta=1, **flipped)


def test_a_policy_for_another_architecture_is_refused(rig):
    with pytest.raises(TriCDError, match="This policy is for"):
        rig.wrapped(policy=policy_for(rig_of("qwen3_vl"), "reinforce"))


def test_a_note_says_once_that_the_tools_were_not_chosen_for_the_model(caplog):
    rig = Rig.new("smolvlm")
    rig.model.name_or_path = "someone/never-seen"
    with caplog.at_level(logging.WARNING, "tricd_hf"):
        rig.wrapped(tools=["reverse"])
        assert not caplog.records
        rig.wrapped(policy="auto")
        rig.wrapped(policy="auto")
    assert len(caplog.records) == 1 and "someone/never-seen" in caplog.text


@pytest.mark.parametrize("name", ["vcd", "../mine"])
def test_a_method_s_name_must_be_new_and_fit_for_a_file(name):
    with pytest.raises(TriCDError, match="name"):
        register_method(Method(name))


def test_a_user_s_own_kind_of_branch(rig):
    @dataclass(frozen=True)
    class Doubled(View):
        def features(self, video):
            return 2 * video.features

    class Louder(Method):
        def positive_view(self):
            return Doubled()

    prompt = rig.prompt()
    with counting(rig.dino.embeddings) as saliency:
        result = rig.run("wrapper", rig.inputs(prompt), {"method": Louder("louder")})
    assert not saliency
    oracle.check(rig, prompt, result, weighting=lambda s: torch.full_like(s, 2))


def test_a_tool_that_changes_the_frames_shape_is_refused(rig):
    class Crop(Tool):
        name = "crop"

        def __call__(self, frames, rng):
            return frames[:, 1:]

    with pytest.raises(TriCDError, match="'crop' turned"):
        rig.run("processor", rig.inputs(rig.prompt()), {"tools": [Crop()]})


def test_reverse_pairs_keeps_each_pair_in_order():
    rig = rig_of("qwen3_vl")
    prompt = rig.prompt(count=6)
    result = rig.run("processor", rig.inputs(prompt), {"tools": ["reverse_pairs"]})
    oracle.check(rig, prompt, result, edit=lambda frames: frames[[4, 5, 2, 3, 0, 1]])


def test_a_user_s_method_wins_over_a_newer_one_of_ours(caplog):
    mine = Method("auto")
    with mock.patch.dict(METHODS):
        for _ in range(2):
            assert register_method(mine) is METHODS["auto"]
    assert caplog.text.count("replaces the built-in") == 1


def test_an_argument_wins_over_a_pin_and_a_pin_over_a_flag():
    given = {"alpha_negative": 3.0}
    assert MethodResolver.create("vcd", None, **given).method.alpha_negative == 3
    assert MethodResolver.create("vcd", None, flags=given).method.alpha_negative == 1
    assert MethodResolver.create("tricd", None, flags=given).method.alpha_negative == 3


def test_dino_is_fetched_only_for_a_view_that_uses_it():
    class Faint(Method):
        def positive_view(self):
            return Original()

    class AgainstSaliency(Method):
        def negative_view(self):
            return Weighted(1, "linear", "my/dino")

    assert MethodResolver(Faint("faint")).saliency_model is None
    assert MethodResolver(AgainstSaliency("a", alpha_positive=0)).saliency_model == "my/dino"
