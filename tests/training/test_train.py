import errno
import hashlib
import importlib.metadata
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from PIL import Image

from tests.question_sets import rows_of, write_noise, write_set
from tricd_hf import Method, TriCDError, TriCDPolicy, train_policy
from tricd_hf.backbones.loading import load_model
from tricd_hf.data.sources import load_questions
from tricd_hf.driver import local_model as local
from tricd_hf.driver.settings import Settings
from tricd_hf.methods.views import Original
from tricd_hf.training import train
from tricd_hf.training.examples import load_examples
from tricd_hf.training.store import Store
from tricd_hf.video.tools import TOOLS


def store_without_model(folder, settings):
    return Store(folder, SimpleNamespace(settings=settings))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path / ".assets")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_set(folder, videos=4, name="train.jsonl")
    write_set(folder, videos=3, name="validation.jsonl", first=4)
    return folder


@pytest.fixture(scope="module")
def arguments(tiny, data):
    def make(out, *more, store=data / "store"):
        files = (data / "train.jsonl", "--validation", data / "validation.jsonl")
        small = ("--frames", 4, "--tools", "reverse,blur", "--epochs", 2, "--batch-size", 4)
        return ["train", *files, "--out", out, "--store", store, *tiny.flags, *small, *more]

    return make


@pytest.mark.parametrize("objective", ["expected", "reinforce", "fixed"])
def test_the_store_predicts_what_eval_answers(
    tricd, arguments, tiny, data, tmp_path, monkeypatch, objective
):
    predicted, results = {}, train.results

    def watched(environment, replies):
        predicted.update({name.split(":")[-1]: reply for name, reply in replies.items()})
        return results(environment, replies)

    monkeypatch.setattr(train, "results", watched)
    policy, run = tmp_path / "policy", tmp_path / "run"
    trained = tricd(*arguments(policy, "--objective", objective, "--json")).json
    flags = ("--model", tiny.model, "--dtype", "float32", "--frames", 4, "--policy", policy)
    scored = tricd("eval", data / "validation.jsonl", "--out", run, *flags, "--json").json
    rows = rows_of(run / "tricd.jsonl")
    assert {name: row["prediction"].lower() for name, row in rows.items()} == {
        name: reply.lower() for name, reply in predicted.items()
    }
    assert trained["methods"]["policy"]["accuracy"] == scored["tricd"]["accuracy"]
    assert trained["methods"]["plain"]["accuracy"] == scored["plain"]["accuracy"]
    assert f"{scored['tricd']['accuracy']:.1%}" in (policy / "README.md").read_text()
    if objective != "fixed":
        assert any(row["tools"] for row in rows.values())
        assert Image.open(policy / "curves.png").format == "PNG"


def test_a_filled_store_needs_no_model(tricd, arguments, tmp_path, monkeypatch):
    store = tmp_path / "store"
    first = tricd(*arguments(tmp_path / "first", store=store))
    assert "of disk" in first.err
    assert all(name in first.out for name in ("best fixed tool", "random tools", "label offsets"))
    monkeypatch.setattr(local, "load_model", lambda *a, **k: pytest.fail("the model was loaded"))
    assert tricd(*arguments(tmp_path / "second", "--learning-rate", 0.01, store=store)).code == 0
    assert tricd(*arguments(tmp_path / "first", store=store)).out == first.out
    assert (
        "other settings: epochs 2 (now 3)"
        in tricd(*arguments(tmp_path / "first", "--epochs", 3)).err
    )


def test_edited_views_alone_take_some_disk_too(tricd, arguments, tmp_path):
    assert tricd(*arguments(tmp_path / "first", "--objective", "fixed")).code == 0
    told = tricd(*arguments(tmp_path / "second", "--objective", "fixed", "--tool", "hue")).err
    assert "Storing 7 branches of 7 videos" in told and "about 28.7 kB of disk" in told


def test_the_store_s_key_holds_no_library_s_version(tmp_path):
    """If this name changes, with an upgrade or otherwise, users lose what they have stored."""
    store = store_without_model(tmp_path, Settings(revision="abc", dtype="float32"))
    key = '{"dtype": "float32", "format_version": 2, "fps": null, "frames": 8, "max_pixels": null, '
    assert store.path.name == hashlib.sha256(f'{key}"revision": "abc"}}'.encode()).hexdigest()[:20]


def test_a_store_survives_an_upgrade(tricd, arguments, tmp_path, monkeypatch):
    assert tricd(*arguments(tmp_path / "first", "--objective", "fixed")).code == 0
    real = importlib.metadata.Distribution.version.fget
    upgraded = property(lambda d: "99" if d.name in ("tricd_hf", "transformers") else real(d))
    for kind in (importlib.metadata.Distribution, importlib.metadata.PathDistribution):
        monkeypatch.setattr(kind, "version", upgraded)
    monkeypatch.setattr("transformers.__version__", "99")
    assert importlib.metadata.version("tricd_hf") == "99"
    monkeypatch.setattr(local, "load_model", lambda *a, **k: pytest.fail("the model was loaded"))
    assert tricd(*arguments(tmp_path / "second", "--objective", "fixed")).code == 0


@pytest.mark.parametrize("part", ["original-", train.CHECKPOINT, train.CURVES, "model.safetensors"])
def test_a_full_disk_is_named_and_the_command_goes_on_later(
    tricd, arguments, data, tmp_path, monkeypatch, part
):
    store = tmp_path / "store" if part == "original-" else data / "store"
    command, rename = arguments(tmp_path / "out", "--epochs", 1, store=store), Path.replace

    def full(scratch, path):
        if path.name.startswith(part):
            raise OSError(errno.ENOSPC, "No space left on device", str(scratch))
        return rename(scratch, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        outcome = tricd(*command)
    assert (outcome.code, "No space left" in outcome.err, part in outcome.err) == (1, True, True)
    assert ".partial" not in outcome.err and not list(tmp_path.rglob("*.partial*"))
    assert tricd(*command).code == 0


def test_a_write_that_the_system_refuses_is_an_os_error(tmp_path):
    """safetensors' own writer would raise an error that the command line does not know."""
    resource = pytest.importorskip("resource")
    store = store_without_model(tmp_path, Settings())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"large\.safetensors"):
            store.add("large.safetensors", {"zeros": torch.zeros(10_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


A_TOOL = """
from tricd_hf import Tool, register_tool

@register_tool
class Darken(Tool):
    name = "darken"

    def __call__(self, frames, rng):
        return frames // 4
"""
KILL_AFTER_ONE_EPOCH = """
import os, signal
from tricd_hf.training.trainer import Trainer
save = Trainer._save
Trainer._save = lambda *state: (save(*state), os.kill(os.getpid(), signal.SIGKILL))
"""


@mock.patch.dict(TOOLS)
def test_two_processes_fill_the_store_and_a_kill_changes_nothing(tricd, arguments, tmp_path):
    plugin, tool, store = tmp_path / "kill.py", tmp_path / "tool.py", tmp_path / "store"
    plugin.write_text(KILL_AFTER_ONE_EPOCH)
    tool.write_text(A_TOOL)
    own = ("--plugin", tool, "--tool", "darken")
    command = arguments(tmp_path / "killed", *own, store=store)
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    both = [*launcher, "--nproc-per-node", 2, "-m", "tricd_hf", *command, "--plugin", plugin]
    killed = subprocess.run([sys.executable, *map(str, both)], capture_output=True, timeout=600)
    assert (tmp_path / "killed" / train.CHECKPOINT).exists(), killed.stderr
    resumed = tricd(*command)
    assert (resumed.code, "Storing" in resumed.err) == (0, False)
    assert tricd(*arguments(tmp_path / "whole", *own, store=store)).code == 0
    killed, whole = (TriCDPolicy.from_pretrained(tmp_path / name) for name in ("killed", "whole"))
    assert killed.tools[-1].name == "darken"
    history = [policy.config.training["history"] for policy in (killed, whole)]
    assert history[0] == [pytest.approx(epoch, abs=1e-5) for epoch in history[1]]


def test_the_store_is_keyed_by_content_and_not_by_name(tiny, data, tmp_path):
    source = shutil.copytree(data, tmp_path / "moved", ignore=shutil.ignore_patterns("store"))
    here, there = (load_questions(folder / "train.jsonl")[0] for folder in (data, source))

    def lacks(question, **changes):
        model = local.LocalModel(Settings(str(tiny.model), **{"frames": 2} | changes))
        found = Store(tmp_path / "store", model)
        lacking = bool(found.lacking([question], Original()))
        found.fill([question], Original())
        return lacking

    assert [lacks(here), lacks(here), lacks(there)] == [True, False, False]
    assert lacks(here, frames=3)
    assert [lacks(here, sampling="ends"), lacks(here, sampling="middle")] == [False, True]
    assert lacks(here, prompt="Well: {question}")
    write_noise(there.video, seed=99)
    assert lacks(there)


@pytest.mark.parametrize(("videos", "held_out"), [(2, 1), (10, 2)])
def test_a_file_gives_up_a_fifth_of_its_videos(tmp_path, videos, held_out):
    examples = load_examples([str(write_set(tmp_path, videos))], [], None, None, None, seed=0)
    train_videos, held = ({q.video for q in part} for part in examples)
    assert (len(train_videos), len(held), train_videos & held) == (
        videos - held_out,
        held_out,
        set(),
    )


def test_clips_of_one_video_stay_on_one_side(tmp_path):
    source = write_set(tmp_path, videos=4, each=1)
    rows = [row | {"video_id": "ab"[n % 2]} for n, row in enumerate(rows_of(source).values())]
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    _, validation = load_examples([str(source)], [], None, None, None, seed=0)
    assert {q.video.stem for q in validation} in ({"0", "2"}, {"1", "3"})


def test_mistakes_are_named(tricd, arguments, data, tmp_path):
    leaking = tricd(*arguments(tmp_path / "out", "--validation", data / "train.jsonl"))
    assert "both the training and the validation" in leaking.err
    assert "Unknown objective" in tricd(*arguments(tmp_path / "out", "--objective", "luck")).err
    (tmp_path / "config.json").write_text(json.dumps({"mine": True}))
    assert "holds other files" in tricd(*arguments(tmp_path)).err


def test_broken_videos_are_all_listed_before_the_model_loads(tricd, tiny, tmp_path, monkeypatch):
    source = write_set(tmp_path)
    for name in ("0.mp4", "2.mp4"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:200])
    monkeypatch.setattr(local, "load_model", lambda *a, **k: pytest.fail("the model was loaded"))
    folders = ("--out", tmp_path / "policy", "--store", tmp_path / "store")
    outcome = tricd("train", source, *folders, *tiny.flags)
    assert [name in outcome.err for name in ("0.mp4", "1.mp4", "2.mp4")] == [True, False, True]


def test_a_start_that_failed_can_be_cured(tricd, arguments, tiny, data, tmp_path, caplog):
    out = tmp_path / "policy"
    assert "no folder" in tricd(*arguments(out, "--saliency-model", tmp_path / "nowhere")).err
    twice = ("--validation", data / "validation.jsonl")
    cured = tricd(*arguments(out, *twice, "--alpha-negative", 2))
    assert "12 validation questions" in cured.out
    assert "both alphas" in cured.out
    assert "takes no notice of --alpha-negative" in cured.err
    asked = tricd("ask", data / "0.mp4", "?", *tiny.flags, "--policy", out, "--max-new-tokens", 1)
    assert (asked.err + caplog.text).count("was trained") == 1 and "with --frames 4" in caplog.text


def test_reinforce_gives_its_time_also_with_a_filled_store(tricd, arguments, tmp_path):
    assert tricd(*arguments(tmp_path / "first")).code == 0
    told = tricd(*arguments(tmp_path / "second", "--objective", "reinforce", "--epochs", 1)).err
    assert ("Storing" in told, "on 28 draws" in told) == (False, True)


def test_divergence_is_named(tricd, arguments, tmp_path):
    assert "Lower --learning-rate" in tricd(*arguments(tmp_path, "--learning-rate", 1e9)).err


def test_python_takes_paths_and_plain_dictionaries(tiny, data, tmp_path):
    options = {"store": data / "store", "frames": 4, "dtype": "float32", "tools": ["reverse"]}
    options |= {"saliency_model": tiny.dino, "sizes": {"width": 8}, "epochs": 1}
    policy = train_policy(data / "train.jsonl", tmp_path, model=tiny.model, **options)
    assert policy.config.sizes.width == 8
    with pytest.raises(TriCDError, match="Hub id or a folder, not a TriCDPolicy"):
        train_policy(data / "train.jsonl", tmp_path, model=policy)


def test_a_policy_wins_over_the_preset_and_the_default_seed(tricd, arguments, tiny, data, tmp_path):
    assert tricd(*arguments(tmp_path / "policy", "--seed", 7)).code == 0
    flags = ("--policy", tmp_path / "policy", "--preset", "paper", "--model", tiny.model)
    assert tricd("eval", data / "validation.jsonl", "--out", tmp_path / "run", *flags).code == 0
    used = json.loads((tmp_path / "run" / "run.json").read_text())["methods"]["tricd"]
    assert (used["seed"], used["plausibility"], used["weighting"]) == (7, 0.1, "centered")


def test_the_store_notices_an_edited_tool_and_ignores_an_unused_seed(tiny, data, tmp_path):
    question = load_questions(data / "train.jsonl")[0]
    store, plugin = store_without_model(tmp_path, Settings(str(tiny.model))), tmp_path / "plugin.py"

    def file(tool, seed=0):
        return store.file(question, Method("", tools=[tool], seed=seed).negative_view())

    def dim(by):
        plugin.write_text(
            "from tricd_hf import Tool\nclass Dim(Tool):\n    name = 'dim'\n"
            f"    def __call__(self, frames, rng): return frames // {by}"
        )
        return file(runpy.run_path(str(plugin))["Dim"]())

    assert dim(2) == dim(2) != dim(3)
    assert file("blur") == file("blur", seed=1)
    assert file("noise") != file("noise", seed=1)


@pytest.mark.parametrize("objective", ["expected", "fixed"])
def test_alpha_positive_0_leaves_the_branch_and_its_model_out(
    tricd, arguments, tiny, data, tmp_path, objective
):
    policy, store, run = tmp_path / "policy", tmp_path / "store", tmp_path / "run"
    without = ("--alpha-positive", 0, "--saliency-model", tmp_path / "nowhere")
    trained = tricd(*arguments(policy, "--objective", objective, *without, store=store))
    assert (trained.code, "--alpha-positive" in trained.err) == (0, False), trained.err
    views = {file.name.split("-")[0] for file in store.glob("*/*/*")}
    assert views == {"original", "perturbed"}
    flags = ("--model", tiny.model, "--frames", 4, "--policy", policy)
    assert tricd("eval", data / "validation.jsonl", "--out", run, *flags).code == 0
    assert {row["alpha_positive"] for row in rows_of(run / "tricd.jsonl").values()} == {0}


def test_a_policy_holds_no_path_and_knows_its_model_anywhere(
    tricd, arguments, tiny, tmp_path, caplog
):
    out = tmp_path / "policy"
    assert tricd(*arguments(out)).code == 0
    for name in ("config.json", "training.json", "README.md"):
        assert str(tiny.model.parent) not in (out / name).read_text()
    policy = TriCDPolicy.from_pretrained(out)
    assert policy.settings["saliency_model"] == str(tiny.dino.resolve())

    moved = shutil.copytree(tiny.model, tmp_path / "renamed")
    model, _ = load_model(str(moved), dtype="float32")
    policy.check_model(model)
    assert "This policy" not in caplog.text
    # Release 0.1.0 recorded whole paths, and its folders still resume.
    record = json.loads((out / train.RECORD).read_text())
    paths = {"model": str(tiny.model), "saliency_model": str(tiny.dino)}
    (out / train.RECORD).write_text(json.dumps(record | paths))
    assert tricd(*arguments(out, "--model", moved)).code == 0

    model.lm_head.weight.data += 1
    model.save_pretrained(moved)
    TriCDPolicy.from_pretrained(out).check_model(model)
    assert f"not for the weights in {moved}" in caplog.text
