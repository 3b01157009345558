"""What users made with release 0.1.0 gives what it gave. If a test fails, mend the code.

The files beside this one were written by that release, with the model and program here.
"""

import json
import runpy
import shutil
from pathlib import Path
from unittest import mock

import pytest

from tests.question_sets import rows_of
from tricd_hf import TriCDPolicy, register_family
from tricd_hf.backbones import registry
from tricd_hf.backbones.loading import load_model
from tricd_hf.driver import local_model as local
from tricd_hf.methods.registry import METHODS
from tricd_hf.video.tools import TOOLS

RUN_METHODS = ["plain", "tricd", "blind", "vcd", "dino-heal", "louder", "blank"]
FLAGS = ["--model", "model", "--saliency-model", "dino", "--dtype", "float32", "--frames", 2]
FLAGS += ["--plugin", "program.py"]
EVAL = ["eval", "validation.jsonl", "--policy", "policy", *FLAGS]
EVAL += [part for method in RUN_METHODS for part in ("--method", method)]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent, tmp_path / "released"))
    registry.family_class("smolvlm")
    with mock.patch.dict(METHODS), mock.patch.dict(TOOLS), mock.patch.dict(registry._families):
        yield


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr(local, "load_model", lambda *a, **k: pytest.fail("the model was loaded"))


def assert_holds(found, expected):
    """`found` may have gained keys, and its numbers may differ by rounding."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list) and expected and isinstance(expected[0], float):
        assert found == pytest.approx(expected, abs=1e-4)
    else:
        assert found == expected


def test_a_program_that_subclasses_everything_gives_the_same_scores():
    program = runpy.run_path("program.py")
    register_family(program["Frames"])
    scores = program["scores"](*load_model("model", dtype="float32"), "0.mp4", "dino")
    assert_holds(scores, json.loads(Path("scores.json").read_text()))


def test_the_run_resumes_without_the_model(tricd, no_model):
    before = {name: rows_of(Path(f"run/{name}.jsonl")) for name in RUN_METHODS}
    assert list(tricd(*EVAL, "--out", "run", "--json").json) == RUN_METHODS
    assert {name: rows_of(Path(f"run/{name}.jsonl")) for name in RUN_METHODS} == before


def test_a_new_run_with_the_policy_gives_the_same_rows(tricd):
    assert tricd(*EVAL, "--out", "again").code == 0
    for name in RUN_METHODS:
        assert_holds(*(rows_of(Path(f"{folder}/{name}.jsonl")) for folder in ("again", "run")))


def test_the_store_trains_the_same_policy_without_the_model(tricd, no_model):
    files = ("train.jsonl", "--validation", "validation.jsonl", "--store", "store")
    options = ("--tools", "reverse,dim", "--epochs", 2, "--batch-size", 4)
    assert tricd("train", *files, "--out", "again", *options, *FLAGS).code == 0
    new, old = (TriCDPolicy.from_pretrained(name).config.training for name in ("again", "policy"))
    assert new["history"] == [pytest.approx(epoch, abs=1e-4) for epoch in old["history"]]
