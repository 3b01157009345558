import subprocess
import sys

import pytest
import torch
from PIL import Image

from tests.question_sets import write_noise
from tests.tiny_models import save_tiny_siglip
from tricd_hf import TriCD, TriCDPolicy
from tricd_hf.driver import local_model as local
from tricd_hf.policy.config import PolicyConfig


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_noise(tmp_path_factory.mktemp("ask") / "clip.mp4", 0)


def test_both_answers_are_the_wrapper_s(tricd, tiny, clip):
    flags = (
        "--tool",
        "blur",
        "--alpha-negative",
        9,
        "--beta",
        0.25,
        "--max-new-tokens",
        6,
        "--method",
        "tricd",
    )
    result = tricd("ask", clip, "What is it?", *tiny.flags, *flags, "--json").json
    settings = {"tools": ["blur"], "alpha_negative": 9, "beta": 0.25, "saliency_model": tiny.dino}
    for key, options in (("answer", settings), ("plain_answer", {"method": "plain"})):
        wrapped = TriCD.from_pretrained(tiny.model, dtype="float32", **options)
        assert result[key] == wrapped.ask(clip, "What is it?", max_new_tokens=6).text
    assert result["answer"] != result["plain_answer"]
    assert (result["tools"], result["beta"]) == (["blur"], 0.25)


def test_options_show_probabilities_and_stay_text(tricd, tiny, clip, tmp_path):
    command = (
        "ask",
        clip,
        "Which?",
        "--option",
        "[bold]a[/bold]",
        "--option",
        "<video>",
        "--method",
        "tricd",
        *tiny.flags,
    )
    result = tricd(*command, "--json", "--picture", tmp_path / "seen.png", "--frames", 3).json
    assert sum(result["probabilities"].values()) == pytest.approx(1)
    assert result["answer"] == max("AB", key=result["probabilities"].get)
    assert Image.open(tmp_path / "seen.png").size == (3 * 228 + 4, 4 * (149 + 22) + 4)
    assert "A. [bold]a[/bold]" in tricd(*command).out


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (("--tool", "smudge"), "smudge"),
        (("--beta", 1.5), "beta"),
        (("--method", "magic"), "magic"),
        (("--option", "only"), "2 to 26"),
        (("--option", "a", "--option", " "), "option is empty"),
        (("--option", "a", "--option", "caf\udce9"), "UTF-8"),
        (("--fps", "inf"), "--fps"),
        (("--frames", 2, "--fps", 1), "not both"),
        (("--policy", "./nowhere"), "nowhere"),
        (("--plugin", "nowhere.py"), "nowhere.py"),
        (("--device", "abacus"), "abacus"),
        (("--picture", "out.txt"), "out.txt"),
    ],
)
def test_mistakes_are_found_before_the_model_loads(tricd, tiny, clip, monkeypatch, flags, named):
    monkeypatch.setattr(local, "load_model", lambda *a, **k: pytest.fail("the model was loaded"))
    outcome = tricd("ask", clip, "What?", *tiny.flags, *flags)
    assert outcome.code == 1
    assert named in outcome.err
    assert len(outcome.err.splitlines()) <= 2


def test_a_missing_video_is_found_without_torch(tmp_path):
    script = (
        "import atexit, sys; from tricd_hf.cli.app import main\n"
        "atexit.register(lambda: print('torch' in sys.modules)); main()"
    )
    command = [sys.executable, "-c", script, "ask", tmp_path / "gone.mp4", "What?"]
    outcome = subprocess.run(command, capture_output=True, text=True)
    assert (outcome.returncode, outcome.stdout) == (1, "False\n")
    assert "gone.mp4" in outcome.stderr


def test_the_demo_draws_asks_and_overwrites_nothing(tricd, tiny, tmp_path):
    command = ("demo", "--out", tmp_path, "--max-new-tokens", 2, "--frames", 2, *tiny.flags)
    command += ("--search-model", save_tiny_siglip(tmp_path / "siglip"))
    assert "smudge" in tricd(*command, "--tool", "smudge").err
    result = tricd(*command, "--json").json
    assert result["answer"] in "AB"
    assert "green" in [claim["text"] for claim in result["check"]["claims"]]
    assert (result["premise"]["rule"], result["when"]["rule"]) == ("premise", "when")
    assert Image.open(result["picture"]).format == "PNG"
    assert "already exists" in tricd(*command).err


def test_a_policy_for_another_model_is_refused_before_loading(
    tricd, tiny, clip, tmp_path, monkeypatch
):
    base = {"base_model": "owner/wide", "model_type": "smolvlm", "hidden_size": 4096}
    TriCDPolicy(PolicyConfig(objective="fixed", tools=(), **base)).save_pretrained(tmp_path)
    monkeypatch.setattr(local, "load_model", lambda *a, **k: pytest.fail("the model was loaded"))
    assert "is for owner/wide" in tricd("ask", clip, "?", *tiny.flags, "--policy", tmp_path).err


def test_beta_is_shown_only_where_it_counts(tricd, tiny, clip):
    methods = ("--method", "tricd", "--method", "dino-heal", "--max-new-tokens", 1)
    shown = tricd("ask", clip, "?", *tiny.flags, *methods).out
    assert ["beta", "-", "0.50", "-"] in [line.split() for line in shown.splitlines()]
    assert not {"beta", "tools"} & set(
        tricd("ask", clip, "?", *tiny.flags, *methods[-2:]).out.split()
    )


def test_a_lack_of_memory_has_no_traceback(tricd, tiny, clip, monkeypatch):
    monkeypatch.setattr(local, "write_locally", lambda *a, **k: torch.empty(2**50))
    outcome = tricd("ask", clip, "?", *tiny.flags)
    assert (outcome.code, "Out of memory. Use fewer frames" in outcome.err) == (1, True)


@pytest.mark.parametrize("options", [(), ("a", "b")])
def test_an_overflow_is_no_answer(tiny, clip, options):
    wrapped = TriCD.from_pretrained(tiny.model, saliency_model=tiny.dino, device_map="balanced")
    wrapped.model.lm_head.weight.data[5] = float("nan")
    with pytest.raises(ValueError, match="overflowed"):
        wrapped.ask(clip, "What?", options=options, max_new_tokens=2)
