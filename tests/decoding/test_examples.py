"""The example scripts and the code of docs/extending.md, on a tiny model."""

import runpy
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest

from tests.decoding import oracle
from tests.decoding.rig import code_in, rig_of
from tests.tiny_models import save_tiny_dino, save_tiny_model
from tricd_hf.data.probes import demo_clip
from tricd_hf.methods.registry import METHODS
from tricd_hf.video import saliency_maps
from tricd_hf.video.tools import TOOLS

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def own_registries():
    with mock.patch.dict(METHODS), mock.patch.dict(TOOLS):
        yield


@pytest.fixture
def clip_and_model(tmp_path, monkeypatch):
    monkeypatch.setattr(saliency_maps, "DEFAULT_SALIENCY_MODEL", save_tiny_dino(tmp_path / "dino"))
    demo_clip(tmp_path / "clip.mp4")
    return str(tmp_path / "clip.mp4"), str(save_tiny_model("qwen3_vl", tmp_path / "model"))


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("generate_with_processor", "Tools: reverse."),
        ("ask_with_wrapper", "% filmed with a camera"),
        ("custom_method", "against-dark: "),
    ],
)
def test_an_example_runs(script, printed, clip_and_model, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, *clip_and_model])
    runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")
    assert printed in capsys.readouterr().out


def test_the_custom_method_is_a_plugin_too(tricd, clip_and_model):
    clip, model = clip_and_model
    plugin = ("--plugin", EXAMPLES / "custom_method.py", "--method", "against-dark")
    outcome = tricd(
        "ask", clip, "What?", "--model", model, "--max-new-tokens", 2, *plugin, "--json"
    )
    assert outcome.json["tools"] == ["darken"]


def test_the_docs_tools_and_methods():
    rig = rig_of("smolvlm")
    prompt = rig.prompt()
    for part in ("class Invert", "strong-mirror"):
        exec(code_in("extending.md", part), {"__name__": __name__})

    def run(**settings):
        return rig.run("processor", rig.inputs(prompt), settings, max_new_tokens=2)

    result = run(tools=["invert", "first_frame"])
    oracle.check(rig, prompt, result, edit=lambda frames: 255 - frames[[0] * 4])
    result = run(method="strong-mirror")
    oracle.check(rig, prompt, result, alphas=(0, 3), edit=lambda frames: frames[:, :, ::-1])
    result = run(method="against-zeros")
    blank = oracle.positive(rig, prompt, result.tokens[0], 0)
    original = oracle.logits(rig, rig.inputs(prompt), result.tokens[0])
    oracle.assert_same_scores(result.scores[0], 2 * original - blank)


def test_the_docs_method_with_another_question():
    rig = rig_of("smolvlm")
    exec(code_in("extending.md", "class Exchanged"), {"__name__": __name__})
    prompt = rig.prompt(question="Is the dog chasing the cat?")
    result = rig.run("processor", rig.inputs(prompt), {"method": "exchanged"}, max_new_tokens=2)
    original, exchanged = (
        oracle.logits(rig, rig.inputs(each), result.tokens[0])
        for each in (prompt, replace(prompt, question="Is the cat chasing the dog?"))
    )
    oracle.assert_same_scores(result.scores[0], 2 * original - exchanged)
