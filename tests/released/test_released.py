"""What users made with earlier releases gives what it gave. If a test fails, mend the code.

The files beside this one were written by those releases, with the model and program here, in a
folder that is here called /home/ann/project.
"""

import hashlib
import json
import os
import runpy
import shutil
import time
from pathlib import Path
from unittest import mock

import pytest
import torchvision
from packaging.version import Version

from tests.question_sets import rows_of, write_noise
from tricd_hf import TriCDPolicy, register_family
from tricd_hf.backbones import registry
from tricd_hf.backbones.loading import load_model
from tricd_hf.decoding.calibration import Calibration
from tricd_hf.driver import local_model as local
from tricd_hf.methods.registry import METHODS
from tricd_hf.video.tools import TOOLS

HOME = "/home/ann/project"
MODEL = ["--model", "model", "--dtype", "float32", "--frames", 2]
RUN_METHODS = ["plain", "tricd", "blind", "vcd", "dino-heal", "louder", "blank"]
FLAGS = ["--model", "model", "--saliency-model", "dino", "--dtype", "float32", "--frames", 2]
FLAGS += ["--plugin", "program.py"]
EVAL = ["eval", "validation.jsonl", "--policy", "policy", *FLAGS]
EVAL += [part for method in RUN_METHODS for part in ("--method", method)]
same_resizing = pytest.mark.skipif(
    Version(torchvision.__version__) < Version("0.27"),
    reason="the stored scores come from frames resized with Lanczos, which this torchvision lacks",
)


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


@same_resizing
def test_a_program_that_subclasses_everything_gives_the_same_scores():
    program = runpy.run_path("program.py")
    register_family(program["Frames"])
    scores = program["scores"](*load_model("model", dtype="float32"), "0.mp4", "dino")
    assert_holds(scores, json.loads(Path("scores.json").read_text()))


def test_the_run_resumes_without_the_model(tricd, no_model):
    before = {name: rows_of(Path(f"run/{name}.jsonl")) for name in RUN_METHODS}
    assert list(tricd(*EVAL, "--out", "run", "--json").json) == RUN_METHODS
    assert {name: rows_of(Path(f"run/{name}.jsonl")) for name in RUN_METHODS} == before


@same_resizing
def test_a_new_run_with_the_policy_gives_the_same_rows(tricd):
    assert tricd(*EVAL, "--out", "again").code == 0
    for name in RUN_METHODS:
        assert_holds(*(rows_of(Path(f"{folder}/{name}.jsonl")) for folder in ("again", "run")))


@pytest.mark.parametrize("store", ["store", "store-2"])
def test_the_store_trains_the_same_policy_unaided(tricd, no_model, monkeypatch, store):
    # A store knows a plugin's tool by its file, and program.py has been edited since.
    digest = lambda tool: "5e1674e9dedabc322db6" if tool.name == "dim" else None  # noqa: E731
    monkeypatch.setattr("tricd_hf.training.store._code_digest", digest)
    files = ("train.jsonl", "--validation", "validation.jsonl", "--store", store)
    options = ("--tools", "reverse,dim", "--epochs", 2, "--batch-size", 4)
    assert tricd("train", *files, "--out", "again", *options, *FLAGS).code == 0
    new, old = (TriCDPolicy.from_pretrained(name).config.training for name in ("again", "policy"))
    assert new["history"] == [pytest.approx(epoch, abs=1e-4) for epoch in old["history"]]


@pytest.fixture
def where_it_was_made():
    """Make the copy look as if the release had run in it, after the videos were put there."""

    def picture(folder, video):
        return hashlib.sha256(repr((f"{folder}/{video}", None, None)).encode()).hexdigest()[:16]

    for file in (*Path().glob("described*/*.json*"), *Path().glob("run-auto/*.json*")):
        file.write_text(file.read_text().replace(HOME, str(Path.cwd())))
    for video in ("0.mp4", "1.mp4"):
        for old in Path().glob(f"described*/previews/{picture(HOME, video)}.jpg"):
            os.utime(old.rename(old.with_stem(picture(Path.cwd(), video))), (time.time() + 60,) * 2)


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_a_run_with_auto_and_its_calibration_are_reported_without_their_paths(tricd):
    (run,) = tricd("report", "run-auto", "--calibration", "calibration.json", "--json").json["runs"]
    assert run["methods"]["auto"]["by_rule"]["crossed"]["total"] == 4
    assert (run["methods"]["auto"]["score"]["correct"], run["calibration"]["total"]) == (5, 8)
    assert not any("was made with" in note for note in run["notes"])
    page = Path("run-auto/report.html").read_text()
    assert "crossed: also asks" in page and "/home/ann" not in page


def test_a_calibration_is_saved_without_paths_and_knows_its_model(tricd):
    flags = ("--method", "auto", "--max-error", 0.95, "--out", "again.json")
    assert tricd("calibrate", "run-auto", *flags).code == 0
    old, new = Calibration.load("calibration.json"), Calibration.load("again.json")
    assert "/home/ann" not in Path("again.json").read_text()
    assert new.corrections["crossed"].scale == pytest.approx(old.corrections["crossed"].scale)
    assert new.other_settings({"model": str(Path("model").absolute())}) == []
    for calibration in (old, new):
        assert calibration.other_settings({"model": "/moved/copy", "revision": old.revision}) == []
        assert len(calibration.other_settings({"model": "/other", "revision": "files-0"})) == 2


def test_a_run_with_auto_resumes_and_notices_another_video(tricd, where_it_was_made, no_model):
    command = ("eval", "sides.jsonl", "--method", "plain", "--out", "run-auto", *MODEL, "--json")
    rows = Path("run-auto/auto.jsonl").read_bytes()
    inputs = Path("run-auto/inputs.json").read_text()
    assert tricd(*command).json["plain"]["correct"] == 5
    assert Path("run-auto/auto.jsonl").read_bytes() == rows
    write_noise(Path("1.mp4"), seed=9)
    assert "other videos than are now in" in tricd(*command).err
    Path("run-auto/inputs.json").write_text(inputs)
    assert "other videos than are now in" in tricd(*command).err


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("auto", ["eval", "sides.jsonl", "--method", "auto", "--out", "run-auto"]),
        ("checked", ["describe", "0.mp4", "--max-new-tokens", 4, "--out", "described-checked"]),
    ],
)
def test_a_changed_method_does_not_go_on(tricd, where_it_was_made, no_model, name, command):
    refused = tricd(*command, *MODEL)
    assert f"The method {name} has changed" in refused.err and "another --out" in refused.err
    assert tricd("report", command[-1]).code == 0


def test_a_description_folder_is_reported_far_from_its_videos(tricd):
    before = Path("described/descriptions.jsonl").read_bytes()
    out = tricd("report", "described").out
    assert "A [dog?] sits on a [sofa?]." in out and "2 flagged, and 1 failed" in out
    page = Path("described/report.html").read_text()
    assert page.count("data:image/jpeg") == 2 and "/home/ann" not in page
    assert Path("described/descriptions.jsonl").read_bytes() == before


def test_a_description_folder_resumes_with_its_texts_checked_again(tricd, where_it_was_made):
    old = lines_of("described/descriptions.jsonl")[:2]
    command = ("describe", "0.mp4", "1.mp4", "--method", "plain", "--out", "described", *MODEL)
    with mock.patch.object(local, "load_model", side_effect=OSError("It is interrupted.")):
        assert "It is interrupted" in tricd(*command).err
        assert "other settings" in tricd(*command, "--max-new-tokens", 9).err
    assert [row["support"] for row in lines_of("described/descriptions.jsonl")] == [None, None]
    assert tricd(*command).code == 0
    with mock.patch.object(local, "load_model", side_effect=OSError("Nothing is left to do.")):
        assert tricd(*command).code == 0
    new = lines_of("described/descriptions.jsonl")
    assert [row["video"] for row in new] == ["../0.mp4", "../1.mp4"]
    for row, was in zip(new, old, strict=True):
        today = tricd("check", Path(row["video"]).name, was["text"], *MODEL, "--json").json
        assert (row["text"], row["stopped"]) == (was["text"], was["stopped"])
        assert (row["support"], row["threshold"]) == (today["support"], today["threshold"])
        assert row["support"] != was["claims"][0]["support"]
        assert Path("described", row["preview"]).is_file()
    assert json.loads(Path("described/describe.json").read_text())["format_version"] == 2


def test_a_video_that_changed_after_its_old_description_is_described_anew(tricd, where_it_was_made):
    for picture in Path("described/previews").iterdir():
        os.utime(picture, (1, 1))
    with mock.patch.object(local, "load_model", side_effect=OSError("It goes on to the model.")):
        outcome = tricd("describe", "0.mp4", "--method", "plain", "--out", "described", *MODEL)
    assert "It goes on to the model" in outcome.err
    assert "A dog sits" in Path("described/removed.jsonl").read_text()
