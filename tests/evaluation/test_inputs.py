"""What a run shows the model, and what happens when that changes before the run is repeated."""

import hashlib
import json
import shutil
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from tests.question_sets import rows_of, write_noise, write_set
from tests.tiny_models import save_tiny_model
from tricd_hf.driver import local_model as local
from tricd_hf.driver.footage import Footage
from tricd_hf.driver.settings import Settings
from tricd_hf.evaluation import inputs
from tricd_hf.methods.registry import METHODS
from tricd_hf.video.sources import open_video
from tricd_hf.video.tools import TOOLS

PLUGIN = """
from tricd_hf import Method, Tool, register_method, register_tool

@register_tool
class Mine(Tool):
    name = "mine"

    def __call__(self, frames, rng):
        return frames // 8

register_method(Method("mine", alpha_positive=0, alpha_negative=1, tools=["mine"]))
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    with mock.patch.dict(METHODS), mock.patch.dict(TOOLS):
        yield


@pytest.fixture
def here(tmp_path):
    write_set(tmp_path / "here", videos=2, each=1)
    (tmp_path / "here" / "mine.py").write_text(PLUGIN)
    return tmp_path / "here"


@pytest.fixture
def run(tricd, tiny):
    def run(*flags, method="plain", out="run"):
        named = ("--method", method, "--frames", 2, *tiny.flags)
        return tricd("eval", "questions.jsonl", "--out", out, "--json", *named, *flags)

    return run


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    return save_tiny_model("qwen2_5_vl", tmp_path_factory.mktemp("qwen"))


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *a, **k: pytest.fail(f"{name} was called"))


def ask_about(folder, *rows):
    whole = [{"question": "Is it red?", "answer": "yes", "video": "0.mp4"} | row for row in rows]
    (folder / "questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in whole))


def test_an_edited_plugin_is_refused_for_its_own_methods(run, here, monkeypatch):
    plugin = ("--plugin", "mine.py")
    assert run(*plugin, "--method", "plain", method="mine").code == 0
    forbid(monkeypatch, local, "load_model")
    (here / "mine.py").write_text(PLUGIN.replace("frames // 8", "255 - frames"))
    refused = run(*plugin, method="mine")
    assert (refused.code, "other code than is now in mine.py" in refused.err) == (1, True)
    assert run(*plugin).code == run().code == 0
    (here / "mine.py").write_text(PLUGIN, newline="\r\n")
    assert run(*plugin, method="mine").code == 0


@pytest.mark.parametrize("change", ["content", "path"])
def test_another_video_is_refused_and_no_row_is_lost(run, here, change):
    ask_about(here, {"id": "a", "video_id": "a"}, {"id": "b", "video_id": "b", "video": "1.mp4"})
    assert run().code == 0
    before = rows_of(here / "run" / "plain.jsonl")
    if change == "content":
        write_noise(here / "1.mp4", seed=9)
    else:
        ask_about(here, {"id": "a", "video_id": "a"}, {"id": "b", "video_id": "b"})
    for refused in (run(), run(method="vcd")):
        assert (refused.code, "other videos" in refused.err) == (1, True)
    assert rows_of(here / "run" / "plain.jsonl") == before


@pytest.mark.parametrize("format_version", [1, 2])
def test_one_changed_byte_of_a_large_video_is_noticed(run, here, format_version):
    def stamp(file):  # As release 0.1.0 made it.
        times = [(file.stat().st_size, file.stat().st_mtime_ns, file.stat().st_ctime_ns)]
        return hashlib.sha256(repr(times).encode()).hexdigest()[:16]

    video, record = here / "0.mp4", here / "run" / inputs.INPUTS
    video.write_bytes(video.read_bytes() + (2**23).to_bytes(4) + b"free" + bytes(2**23 - 8))
    ask_about(here, {"id": "a"})
    assert run().code == 0
    old = {"format_version": 1, "code": {}, "videos": {"a": "sampled"}}
    old["files"] = {str(video): [stamp(video), "sampled"]}
    for code in (0, 1):
        if format_version == 1:
            record.write_text(json.dumps(old))
        assert run().code == code
        video.write_bytes(video.read_bytes()[:-1] + b"x")
    assert "other videos" in run().err


def test_a_changed_frame_in_a_folder_is_refused(run, here):
    (here / "frames").mkdir()
    for number in range(3):
        Image.new("RGB", (8, 8), "red").save(here / "frames" / f"{number}.bmp")
    ask_about(here, {"id": "a", "video": "frames"})
    assert run().code == 0
    (here / "frames" / "Thumbs.db").touch()
    assert run().code == 0
    Image.new("RGB", (8, 8), "blue").save(here / "frames" / "1.bmp")
    assert "other videos" in run().err


def test_a_run_moves_and_reads_each_video_once(run, here, tmp_path, monkeypatch):
    assert run("--plugin", "mine.py", method="mine").code == 0
    monkeypatch.chdir(shutil.copytree(here, tmp_path / "there", copy_function=shutil.copy))
    shutil.rmtree(here)
    forbid(monkeypatch, local, "load_model")
    assert run("--plugin", "mine.py", method="mine").code == 0
    forbid(monkeypatch, hashlib, "file_digest")
    assert run("--plugin", "mine.py", method="mine").code == 0


def test_a_run_without_digests_resumes_and_gains_them(run, here):
    assert run().code == 0
    (here / "run" / inputs.INPUTS).unlink()
    assert run().code == 0
    write_noise(here / "1.mp4", seed=9)
    assert "other videos" in run().err


@pytest.mark.parametrize(("text", "cure"), [("[]", "Delete"), ('{"format_version": 3}', "Upgrade")])
def test_unreadable_digests_are_named(run, here, text, cure):
    assert run().code == 0
    (here / "run" / inputs.INPUTS).write_text(text)
    assert cure in run().err


def test_sampling_binds_a_run_and_is_recorded_only_where_it_is_not_the_default(run, here):
    middle = ("--sampling", "middle")
    assert run().code == run(*middle, out="middle").code == 0
    ends, middles = (rows_of(here / out / "plain.jsonl")["v0-0"] for out in ("run", "middle"))
    assert ends["logits"] != middles["logits"]
    assert "sampling" not in (here / "run" / "run.json").read_text()
    assert "sampling 'ends' (now 'middle')" in run(*middle).err
    assert "sampling 'middle' (now 'ends')" in run(out="middle").err
    # The clip has six frames, three a second.
    video = Footage(here / "0.mp4", Settings(frames=2, sampling="middle")).video
    assert video.timestamps == pytest.approx((1 / 3, 4 / 3))


def test_an_overlong_question_fails_alone(run, here):
    long = {"id": "long", "question": "Is it red? " * 3000}
    ask_about(here, {"id": "before"}, long, {"id": "after"})
    assert run().code == 0
    errors = {name: row.get("error") for name, row in rows_of(here / "run/plain.jsonl").items()}
    assert (errors["before"], errors["after"]) == (None, None)
    assert "this model takes 32,768" in errors["long"]


def test_a_row_counts_the_frames_that_the_video_gave_and_no_padding(run, here, qwen):
    for count in (1, 3, 6):
        write_noise(here / f"short{count}.mp4", seed=0, frames=count)
    ask_about(here, *({"id": count, "video": f"short{count}.mp4"} for count in (1, 3, 6)))
    assert run("--model", qwen, "--frames", 5, "--method", "blind").code == 0
    for method, expected in (("plain", [1, 3, 5]), ("blind", [0, 0, 0])):
        rows = rows_of(here / "run" / f"{method}.jsonl")
        assert [row["frames"] for row in rows.values()] == expected


@pytest.mark.parametrize("size", [(2, 900), (900, 2)])
def test_a_strip_is_answered(tricd, tiny, run, here, qwen, size):
    Image.fromarray(np.full((*size, 3), 200, np.uint8)).save(here / "strip.png")
    ask_about(here, {"id": "strip", "video": "strip.png"})
    assert run("--model", qwen, method="tricd").json["tricd"]["failed"] == 0
    flags = ("--model", qwen, "--max-new-tokens", 1, "--picture", "seen.png")
    assert tricd("ask", "strip.png", "Is it grey?", *tiny.flags, *flags).code == 0


@pytest.mark.parametrize("command", ["eval", "ask", "check", "train"])
def test_too_many_frames_are_refused_undecoded(tricd, tiny, here, monkeypatch, command):
    model = shutil.copytree(tiny.model, here / "model")
    config = json.loads((model / "config.json").read_text())
    config["text_config"]["max_position_embeddings"] = 95  # Six frames have 96.
    (model / "config.json").write_text(json.dumps(config))
    forbid(monkeypatch, type(open_video(here / "0.mp4")), "pictures")
    arguments = {
        "eval": ("questions.jsonl", "--out", "run", "--prompt", "{question}"),
        "ask": ("0.mp4", "?"),
        "check": ("0.mp4", "A dog."),
        "train": ("questions.jsonl", "--out", "policy", "--store", "store"),
    }[command]
    outcome = tricd(command, *arguments, "--model", model, *tiny.flags[2:] * (command != "check"))
    assert (outcome.code, "make at least 96 tokens" in outcome.err) == (1, True), outcome.err
