import json
import logging

import peft
import pytest
import torch
from huggingface_hub import ModelCard

from tests import hub_server
from tests.tiny_models import WIDTH, tiny_model
from tricd_hf import TriCDError, TriCDPolicy
from tricd_hf.backbones.loading import load_model
from tricd_hf.hub import model_revision
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver, PromptStates
from tricd_hf.policy.config import PAPER_SIZES, PolicyConfig
from tricd_hf.policy.storage import SHIPPED

hub = hub_server.hub
TOOLS = ({"name": "reverse"}, {"name": "blur", "kernel": 31}, {"name": "noise", "sigma": 5.0})


def new_policy(objective="reinforce", **fields):
    torch.manual_seed(0)
    described = {"base_model": "owner/base", "model_type": "smolvlm", "hidden_size": WIDTH}
    return TriCDPolicy(PolicyConfig(objective=objective, tools=TOOLS, **described | fields))


@pytest.fixture
def saved(tmp_path):
    new_policy().save_pretrained(tmp_path)
    return tmp_path


@pytest.mark.parametrize("objective", ["reinforce", "expected", "fixed"])
def test_a_saved_policy_chooses_alike(tmp_path, objective):
    policy = new_policy(objective)
    policy.save_pretrained(tmp_path)
    hidden, state = torch.randn(9, WIDTH), torch.get_rng_state()
    loaded = TriCDPolicy.from_pretrained(tmp_path)
    assert torch.equal(state, torch.get_rng_state())
    assert loaded.choose(hidden) == policy.choose(hidden)
    assert loaded.tools[1].kernel == 31
    assert {p.name for p in tmp_path.iterdir()} == {"config.json", "model.safetensors", "README.md"}


def test_a_caller_s_autocast_does_not_reach_the_policy():
    policy, hidden, dtypes = new_policy(), torch.randn(9, WIDTH), []
    policy.register_forward_hook(lambda module, inputs, logits: dtypes.append(logits[1].dtype))
    with torch.autocast("cpu", torch.bfloat16):
        policy.choose(hidden)
    assert dtypes == [torch.float32]


@pytest.mark.parametrize(
    ("probabilities", "tools"),
    [([0.39, 0.25, 0.36], ["reverse", "noise"]), ([0.2, 0.1, 0.7], ["noise"])],
)
def test_tools_are_taken_up_to_the_threshold(probabilities, tools):
    choice = new_policy().decide(torch.tensor(probabilities).log(), torch.zeros(1))
    names = [tool.name for tool in choice["tools"]]
    assert names == tools
    assert choice["beta"] == 0.5


def test_padding_changes_nothing():
    policy, hidden = new_policy("expected").eval(), torch.randn(2, 9, WIDTH)
    padded = policy(hidden, torch.arange(9) < torch.tensor([[4], [9]]))
    alone = policy(hidden[:1, :4], torch.ones(1, 4, dtype=torch.bool))
    for both, one in zip(padded, alone, strict=True):
        torch.testing.assert_close(both[:1], one)


def test_the_default_size_for_the_default_model_is_under_a_megabyte(tmp_path):
    new_policy("expected", hidden_size=960).save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors").stat().st_size < 800_000
    with torch.device("meta"):
        assert len(new_policy(sizes=PAPER_SIZES).controller.routing) == 2


def test_saving_overwrites_only_when_asked(saved):
    with pytest.raises(TriCDError, match="already exists"):
        new_policy("fixed").save_pretrained(saved)
    new_policy("fixed").save_pretrained(saved, overwrite=True)
    assert TriCDPolicy.from_pretrained(saved).config.objective == "fixed"


@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_a_cut_off_or_absent_file_is_named(saved, file):
    (saved / file).write_bytes((saved / file).read_bytes()[:-40])
    with pytest.raises(TriCDError, match=f"{file} is (cut off|damaged)"):
        TriCDPolicy.from_pretrained(saved)
    (saved / file).unlink()
    with pytest.raises(TriCDError, match=f"has no {file}"):
        TriCDPolicy.from_pretrained(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"format_version": None}, "another kind of file"),
        ({"hidden_size": 64}, "does not fit"),
        ({"objective": "fixed"}, "does not fit"),
        ({"surprise": 1}, "surprise"),
        ({"tools": [{"name": "smudge"}]}, "Unknown tool"),
    ],
)
def test_loading_is_strict(saved, change, message):
    config = saved / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(TriCDError, match=message):
        TriCDPolicy.from_pretrained(saved)


@pytest.mark.parametrize("name", ["polcy", "./polcy", "runs/polcy", "a/b/c"])
def test_a_mistyped_path_never_goes_to_the_hub(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    monkeypatch.setattr("tricd_hf.policy.storage.snapshot_download", None)
    with pytest.raises(FileNotFoundError, match="no policy at"):
        TriCDPolicy.from_pretrained(name)


def test_another_architecture_is_refused_and_another_checkpoint_warned_of(caplog):
    model, _ = tiny_model("smolvlm")
    with pytest.raises(TriCDError, match="qwen3_vl"):
        new_policy(model_type="qwen3_vl").check_model(model)
    with caplog.at_level(logging.WARNING):
        model.name_or_path = "owner/base"
        new_policy(training={}).check_model(model)
        assert not caplog.text
        new_policy().check_model(model)
        assert "untrained" in caplog.text
        model.name_or_path = "owner/fine-tuned"
        new_policy(training={}).check_model(model)
        assert "not for owner/fine-tuned" in caplog.text


def test_the_round_trip_through_the_hub(hub):
    hub.log_in()
    policy = new_policy("expected")
    policy.push_to_hub("owner/policy")
    assert TriCDPolicy.from_pretrained("owner/policy").fingerprint() == policy.fingerprint()
    assert ModelCard.load("owner/policy").data.base_model == "owner/base"
    policy.push_to_hub("owner/open", private=False)
    with pytest.raises(TriCDError, match="exists and is public"):
        policy.push_to_hub("owner/open")
    with pytest.raises(TriCDError, match="neither a folder here nor a repository"):
        TriCDPolicy.from_pretrained("owner/other")


def test_whoever_can_read_the_config_can_read_the_weights(saved):
    assert (saved / "model.safetensors").stat().st_mode == (saved / "config.json").stat().st_mode


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, ([], 0, 0)),
        ({"tools": ["blur"]}, (["blur"], 0.4, 0)),
        ({"alpha_negative": 3}, (["reverse"], 3, 0)),
        ({"alpha_positive": 0.5}, ([], 0, 0.5)),
        ({"beta": 1}, ([], 0, 0.8)),
    ],
)
def test_an_argument_brings_back_a_branch_that_the_policy_leaves_out(arguments, expected):
    policy = new_policy("expected", grid={"betas": ()}, settings={"alpha_positive": 0})
    torch.nn.init.constant_(policy.controller.head[-1].bias, -100)
    resolver = MethodResolver.create("tricd", policy, **arguments)
    plan = resolver.plan(
        Prompt("?"), PromptStates(torch.arange(9), 4, (torch.randn(9, WIDTH),))
    ).method
    tools = [tool.name for tool in plan.tools] if plan.alpha_negative else []
    assert (tools, plan.alpha_negative, plan.alpha_positive) == expected
    assert (resolver.saliency_model is not None) == bool(plan.alpha_positive)


def test_beta_is_rounded_as_in_training():
    assert new_policy().decide(torch.zeros(3), torch.ones(1))["beta"] == 0.73


def test_an_adapter_and_other_frames_are_warned_of_once(caplog):
    model, _ = tiny_model("smolvlm")
    model.name_or_path = "owner/base"
    adapted = peft.get_peft_model(model, peft.LoraConfig(target_modules=["q_proj"]))
    policy = new_policy(training={"frames": 2})
    caplog.clear()  # On some CPUs, bitsandbytes warns as peft imports it.
    with caplog.at_level(logging.WARNING):
        for count in (2, 8, 4):
            policy.check_model(adapted.get_base_model())
            policy.check_settings(frames=count)
    assert [record.getMessage() for record in caplog.records] == [
        "This policy was trained for owner/base, not for owner/base with an adapter. "
        "Check its gain with `tricd eval`.",
        "This policy was trained with --frames 2, and may do worse without.",
    ]


@pytest.mark.parametrize("on_hub", [False, True])
def test_only_another_adapter_than_that_of_training_is_warned_of(tiny, tmp_path, caplog, on_hub):
    base, _ = load_model(str(tiny.model))
    peft.get_peft_model(base, peft.LoraConfig(target_modules=["q_proj"])).save_pretrained(tmp_path)
    model, _ = load_model(name := str(tmp_path))
    own, other = {"base_model": name, "base_revision": model_revision(name)}, "files-0+files-0"
    if on_hub:
        model.name_or_path, own = "me/lora", {"base_model": "me/lora", "base_revision": "a+b"}
    caplog.clear()
    with caplog.at_level(logging.WARNING):
        new_policy(training={}, **own).check_model(model)
        assert not caplog.text
        new_policy(training={}, base_model="me/other", base_revision=other).check_model(model)
    assert "trained for me/other" in caplog.text


def test_the_shipped_policy_of_format_1_opens_unchanged(tmp_path, monkeypatch):
    """Run folders hold the fingerprint, so a new config field must not change it."""
    monkeypatch.chdir(tmp_path)
    fingerprint, logits = (
        "2d391ca37b178ace",
        [0.0, -0.309, -0.32, -0.346, -0.396, -0.339, -0.389, -0.426, -0.526],
    )
    policy = TriCDPolicy.from_pretrained("smolvlm2-500m")
    hidden = policy.hidden_mean + policy.hidden_scale * torch.arange(5 * 960.0).sin().view(1, 5, -1)
    negative, _ = policy(hidden, torch.ones(1, 5, dtype=torch.bool))
    assert negative[0].tolist() == pytest.approx(logits, abs=2e-3)
    assert policy.fingerprint() == fingerprint
    assert sum(file.stat().st_size for file in (SHIPPED / "smolvlm2-500m").iterdir()) < 1_000_000
    assert MethodResolver.create("tricd", "auto").policy is None


def test_the_shipped_card_says_what_its_config_does_and_claims_no_lead_over_controls(tmp_path):
    TriCDPolicy.from_pretrained(SHIPPED / "smolvlm2-500m").save_pretrained(tmp_path)
    written, shipped = (
        (folder / "README.md").read_text(encoding="utf-8").partition("## What was measured")[2]
        for folder in (tmp_path, SHIPPED / "smolvlm2-500m")
    )
    assert shipped.startswith(written)
    assert "is not shown to beat the controls" in written
