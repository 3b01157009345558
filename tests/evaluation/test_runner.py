import errno
import gc
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from tests.question_sets import rows_of, write_set
from tricd_hf import TriCDPolicy, TriCDProcessor, files, read_video
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.decoding import answering
from tricd_hf.driver import local_model as local
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.footage import Footage
from tricd_hf.evaluation import folder
from tricd_hf.evaluation.resuming import locked
from tricd_hf.methods.encoded import EncodedVideo
from tricd_hf.methods.registry import METHODS
from tricd_hf.policy.config import PolicyConfig
from tricd_hf.video.tools import Reverse

BOTH = ("plain", "tricd")


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("questions"))


@pytest.fixture(scope="module")
def arguments(tiny, questions):
    def make(out, *more, methods=BOTH, source=questions):
        named = [part for method in methods for part in ("--method", method)]
        return ["eval", source, "--out", out, "--frames", 4, *tiny.flags, *named, *more]

    return make


@pytest.fixture(scope="module")
def unbroken(tricd, arguments, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert tricd(*arguments(out)).code == 0
    return out


@pytest.fixture
def encodings(monkeypatch):
    calls, encode = [], EncodedVideo.encode
    monkeypatch.setattr(EncodedVideo, "encode", lambda *call: calls.append(1) or encode(*call))
    return calls


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr(local, "load_model", lambda *a, **k: pytest.fail("the model was loaded"))


def assert_same_answers(out, expected):
    for method in BOTH:
        ours, theirs = rows_of(out / f"{method}.jsonl"), rows_of(expected / f"{method}.jsonl")
        assert list(ours) == list(theirs)
        for name, row in ours.items():
            assert row["prediction"] == theirs[name]["prediction"]
            for branch, logits in theirs[name]["logits"].items():
                assert row["logits"][branch] == pytest.approx(logits, abs=1e-4)


def test_rows_equal_one_generate_call_a_question(tricd, arguments, tiny, questions, tmp_path):
    options = (
        "--generate",
        "--max-new-tokens",
        5,
        "--alpha-negative",
        5,
        "--prompt",
        "Q: {question}",
    )
    assert tricd(*arguments(tmp_path, *options, "--limit", 3)).code == 0
    model = AutoModelForImageTextToText.from_pretrained(tiny.model)
    processor = AutoProcessor.from_pretrained(tiny.model)
    for name, row in rows_of(tmp_path / "tricd.jsonl").items():
        question = rows_of(questions)[name]
        video = read_video(questions.parent / question["video"], 4)
        content = [{"type": "video"}, {"type": "text", "text": f"Q: {question['question']}"}]
        inputs = processor(
            text=processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            ),
            videos=[[video.frames]],
            video_metadata=[video.metadata],
            do_sample_frames=False,
            return_tensors="pt",
        )
        contrast = TriCDProcessor(
            model, processor, inputs, alpha_negative=5, saliency_model=str(tiny.dino)
        )
        output = model.generate(**inputs, logits_processor=contrast, max_new_tokens=5)
        assert row["prediction"] == processor.decode(output[0, -5:]).strip()
        assert (row["tools"], row["beta"]) == (contrast.trace[0].tools, contrast.trace[0].beta)


def test_every_method_runs_and_scores_as_its_file_does(
    tricd, arguments, questions, tmp_path, encodings
):
    result = tricd(*arguments(tmp_path, "--json", "--limit", 1, methods=METHODS)).json
    assert list(result) == list(METHODS)
    for method in METHODS:
        scored = tricd(
            "score", questions, tmp_path / f"{method}.jsonl", "--limit", 1, "--json"
        ).json
        assert result[method]["accuracy"] == scored["accuracy"]
        assert (scored["unparsed"], scored["missing"]) == (0, 0)
    assert len(encodings) <= 3  # the video, VCD's noise, and the random tool
    assert (tmp_path / "report.html").is_file()


def test_the_folder_records_what_made_it(unbroken):
    record = json.loads((unbroken / "run.json").read_text())
    assert record["format_version"] == 1
    assert record["settings"]["revision"].startswith("files-")
    assert (record["settings"]["seed"], record["settings"]["frames"]) == (2025, 4)
    assert record["versions"]["torch"] == torch.__version__.partition("+")[0]
    row = rows_of(unbroken / "tricd.jsonl")["v0-3"]
    assert row["labels"] == ["A", "B", "C"]
    assert set(row["logits"]) == {"original", "positive", "negative"}


def test_versions_are_those_that_answered(tricd, arguments, unbroken, tmp_path, monkeypatch):
    out = shutil.copytree(unbroken, tmp_path / "run")
    first = folder.RunFolder(out).record["versions"]
    monkeypatch.setattr(folder, "version", lambda name: "99" if name == "av" else first[name])
    assert tricd(*arguments(out)).code == 0
    assert folder.RunFolder(out).record["versions"] == first
    assert tricd(*arguments(out, methods=["blind"])).code == 0
    assert folder.RunFolder(out).record["versions"] == first | {"av": f"{first['av']}, 99"}


def test_blind_alone_decodes_no_video(tricd, arguments, tmp_path):
    with mock.patch.object(Footage, "_even") as read:
        assert tricd(*arguments(tmp_path, "--limit", 1, methods=["blind"])).code == 0
    assert not read.called


def test_a_policy_meets_the_best_fixed_tool_and_random_tools(tricd, arguments, tiny, tmp_path):
    config = json.loads((tiny.model / "config.json").read_text())
    policy = PolicyConfig(
        base_model=str(tiny.model),
        model_type=config["model_type"],
        hidden_size=config["text_config"]["hidden_size"],
        objective="fixed",
        tools=[{"name": "grayscale"}],
    )
    TriCDPolicy(policy).save_pretrained(tmp_path / "policy")
    plugin = Path(__file__).parents[2] / "examples" / "one_method_a_tool.py"
    flags, trials = ("--plugin", plugin, "--limit", 2), ["plain", "only-blur"]
    validation, out = tmp_path / "validation", tmp_path / "run"
    others = write_set(tmp_path, videos=1, first=7)
    with mock.patch.dict(METHODS):
        assert tricd(*arguments(validation, *flags, methods=trials, source=others)).code == 0
        flags += ("--policy", tmp_path / "policy", "--validation", validation)
        outcome = tricd(*arguments(out, *flags, methods=[*trials, "tricd", "tricd-random"]))
    assert "best fixed tool: the method only-blur" in outcome.out, outcome.err
    assert "random tools: as run with --method tricd-random" in outcome.out
    tools = [rows_of(out / f"{name}.jsonl")["v0-0"]["tools"] for name in ("tricd", "only-blur")]
    assert tools == [["grayscale"], ["blur"]]


def test_a_finished_run_loads_no_model(tricd, arguments, unbroken, no_model):
    assert tricd(*arguments(unbroken)).code == 0


def test_adding_a_method_computes_only_that_one(tricd, arguments, unbroken, tmp_path, monkeypatch):
    assert tricd(*arguments(tmp_path, methods=["plain"])).code == 0
    asked, choose = [], answering.choose

    def watched(backend, tasks):
        asked.extend({resolver.method.name for _, resolver in tasks})
        return choose(backend, tasks)

    monkeypatch.setattr("tricd_hf.driver.local_model.choose", watched)
    assert tricd(*arguments(tmp_path)).code == 0
    assert asked == ["tricd"] * 3
    assert_same_answers(tmp_path, unbroken)


def test_adding_a_method_keeps_the_saliency_pictures(tricd, arguments, tmp_path):
    assert tricd(*arguments(tmp_path, "--limit", 1)).code == 0
    (preview,) = (tmp_path / "previews").iterdir()
    before = preview.read_bytes()
    assert tricd(*arguments(tmp_path, "--limit", 1, methods=["vcd"])).code == 0
    assert preview.read_bytes() == before


def test_a_full_disk_and_its_half_written_line_lose_nothing(
    tricd, arguments, unbroken, tmp_path, monkeypatch
):
    append, calls = files.append_journal, []

    def filling_up(path, rows):
        append(path, rows)
        calls.append(path)
        if len(calls) == 4:
            os.truncate(path, path.stat().st_size - 20)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(files, "append_journal", filling_up)
        stopped = tricd(*arguments(tmp_path))
    assert stopped.code == 1
    assert "No space left" in stopped.err
    assert tricd(*arguments(tmp_path)).code == 0
    assert_same_answers(tmp_path, unbroken)


KILL_AFTER_ONE_VIDEO = """
import os, signal
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.evaluation.resuming import locked
add = RunFolder.add
def add_and_die(folder, result, shard):
    add(folder, result, shard)
    os.kill(os.getpid(), signal.SIGKILL)
RunFolder.add = add_and_die
"""


def test_a_killed_run_goes_on_with_two_processes(arguments, unbroken, tmp_path):
    plugin, out = tmp_path / "kill.py", tmp_path / "run"
    plugin.write_text(KILL_AFTER_ONE_VIDEO)
    command = ["-m", "tricd_hf", *map(str, arguments(out, "--json"))]
    killed = subprocess.run([sys.executable, *command, "--plugin", plugin], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert len(rows_of(out / "tricd.jsonl")) == 4

    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    both = subprocess.run(
        [sys.executable, *launcher, "--nproc-per-node", "2", *command],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert both.returncode == 0, both.stderr
    assert json.loads(both.stdout)["tricd"]["total"] == 12
    assert_same_answers(out, unbroken)
    assert not list(out.glob(".*shard*"))


def test_one_process_takes_over_the_shards_of_several(
    tricd, arguments, unbroken, tmp_path, encodings
):
    assert tricd(*arguments(tmp_path)).code == 0
    for method in BOTH:
        lines = (tmp_path / f"{method}.jsonl").read_text().splitlines(keepends=True)
        (tmp_path / f"{method}.jsonl").write_text("")
        for shard in (0, 1):
            (tmp_path / f".{method}.shard{shard}.jsonl").write_text(
                "".join(lines[shard::3]) + '{"id'
            )
    encodings.clear()
    assert tricd(*arguments(tmp_path)).code == 0
    assert len(encodings) == 1
    assert_same_answers(tmp_path, unbroken)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (("--frames", 2), "frames 4 (now 2)"),
        (("--tool", "blur"), "tools"),
        (("--seed", 1), "seed"),
        (("--limit", 2), "other questions (another source"),
        (("--generate",), "generate"),
        (("--prompt", "{question}"), "prompt"),
    ],
)
def test_other_settings_are_refused(tricd, arguments, unbroken, no_model, change, named):
    before = (unbroken / "tricd.jsonl").read_bytes()
    outcome = tricd(*arguments(unbroken, *change))
    assert outcome.code == 1
    assert "other settings" in outcome.err
    assert named in outcome.err
    assert (unbroken / "tricd.jsonl").read_bytes() == before


def test_a_second_writer_and_a_stranger_s_folder_are_refused(tricd, arguments, tmp_path, no_model):
    with locked(tmp_path):
        assert "Another run is writing" in tricd(*arguments(tmp_path)).err
    (tmp_path / "plain.jsonl").write_text("mine")
    assert "holds other files" in tricd(*arguments(tmp_path)).err
    assert (tmp_path / "plain.jsonl").read_text() == "mine"


def test_missing_videos_are_all_listed_first(tricd, arguments, tmp_path, no_model):
    source = write_set(tmp_path)
    for name in ("0.mp4", "2.mp4"):
        (tmp_path / name).unlink()
    outcome = tricd(*arguments(tmp_path / "run", source=source))
    assert outcome.code == 1
    assert [name in outcome.err for name in ("0.mp4", "1.mp4", "2.mp4")] == [True, False, True]


@pytest.mark.parametrize("fault", ["cut off", "missing", "memory"])
def test_a_fault_fails_only_its_video_and_is_tried_again(
    tricd, arguments, unbroken, tmp_path, monkeypatch, fault
):
    source, out = write_set(tmp_path), tmp_path / "run"
    video = tmp_path / "1.mp4"
    whole = video.read_bytes()
    command = arguments(out, "--json", "--allow-missing", source=source)
    with monkeypatch.context() as patch:
        if fault == "cut off":
            video.write_bytes(whole[:200])
        elif fault == "missing":
            video.unlink()
        else:
            ask = Driver.ask

            def greedy(driver, footage, tasks):
                torch.empty(2**50 if footage._source == video else 0)
                return ask(driver, footage, tasks)

            patch.setattr(Driver, "ask", greedy)
        result = tricd(*command).json["tricd"]
    assert (result["total"], result["failed"]) == (12, 4)
    failed = {name: row for name, row in rows_of(out / "tricd.jsonl").items() if "error" in row}
    assert set(failed) == {f"v1-{number}" for number in range(4)}
    assert ("Out of memory" if fault == "memory" else "1.mp4") in failed["v1-0"]["error"]

    video.write_bytes(whole)
    assert tricd(*command).json["tricd"]["failed"] == 0
    assert_same_answers(out, unbroken)


def test_nothing_piles_up_over_a_thousand_questions(tricd, arguments, tmp_path, monkeypatch):
    source, alive, add = write_set(tmp_path, videos=25, each=40), [], folder.RunFolder.add

    def counting(self, result, shard):
        if result["plain"][0]["id"] in ("v2-0", "v24-0"):
            gc.collect()
            kinds = (torch.Tensor, LocalBackend)
            alive.append(sum(issubclass(type(thing), kinds) for thing in gc.get_objects()))
        add(self, result, shard)

    monkeypatch.setattr(folder.RunFolder, "add", counting)
    assert (
        tricd(*arguments(tmp_path / "run", "--json", source=source)).json["tricd"]["total"] == 1000
    )
    assert alive[1] <= alive[0]


def test_flags_leave_the_baselines_as_they_are(tricd, arguments, tmp_path):
    flags = ("--tool", "blur,noise", "--alpha-negative", 2, "--limit", 1)
    methods = ["plain", "tricd", "motioncd", "tricd-no-negative"]
    assert tricd(*arguments(tmp_path, *flags, methods=methods)).code == 0
    rows = [rows_of(tmp_path / f"{method}.jsonl")["v0-0"] for method in methods]
    assert [(row["tools"], row["alpha_negative"]) for row in rows] == [
        ([], 0), (["blur", "noise"], 2), (["reverse"], 10), ([], 0),
    ]  # fmt: skip


def test_probes_are_the_default(tricd, tiny, tmp_path):
    command = ("eval", "--out", tmp_path / "run", "--limit", 4, "--data-dir", tmp_path / "clips")
    result = tricd(*command, *tiny.flags, "--json").json
    totals = [(name, scores["total"]) for name, scores in result.items()]
    assert totals == [(method, 4) for method in (*BOTH, "auto")]


def test_one_method_s_fault_spares_the_others_and_binds_nothing(
    tricd, arguments, unbroken, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(Reverse, "order", lambda *a: torch.empty(2**50))
        result = tricd(*arguments(tmp_path, "--beta", 0.1, "--json")).json
    assert (result["plain"]["failed"], result["tricd"]["failed"]) == (0, 12)
    assert tricd(*arguments(tmp_path)).code == 0
    assert_same_answers(tmp_path, unbroken)


def test_a_run_without_any_answer_fails_and_can_be_cured(
    tricd, arguments, unbroken, tmp_path, monkeypatch
):
    mistyped = tricd(*arguments(tmp_path, "--saliency-model", tmp_path / "nowhere"))
    assert "There is no folder" in mistyped.err
    with monkeypatch.context() as patch:
        patch.setattr("tricd_hf.driver.local_model.choose", lambda *a: torch.empty(2**50))
        failed = tricd(*arguments(tmp_path, "--frames", 6, methods=["plain", "vcd"]))
    assert (failed.code, failed.out) == (1, "")
    assert "Every question failed" in failed.err and "fewer frames" in failed.err
    assert tricd(*arguments(tmp_path)).code == 0
    assert not (tmp_path / "vcd.jsonl").exists()
    assert_same_answers(tmp_path, unbroken)


def test_a_folder_spelt_another_way_is_the_same_model(tricd, arguments, tiny, unbroken, no_model):
    spelt = ("--model", f"{tiny.model}/", "--saliency-model", os.path.relpath(tiny.dino))
    assert tricd(*arguments(unbroken, *spelt)).code == 0


def test_flags_without_effect_are_named(tricd, arguments, unbroken, no_model):
    flags = ("--split", "validation", "--policy", "mine")
    outcome = tricd(*arguments(unbroken, *flags, methods=["plain"]))
    assert "--split has no effect" in outcome.err
    assert "--policy has no effect on plain" in outcome.err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("questions.json", "[{"),
        ("tricd.jsonl", '{"answer": "A"}\n'),
        ("run.json", '{"format_version": "new"}'),
    ],
)
def test_a_damaged_file_of_a_run_is_named(tricd, unbroken, tmp_path, name, text):
    run = shutil.copytree(unbroken, tmp_path / "run")
    (run / name).write_text(text)
    outcome = tricd("report", run)
    assert (outcome.code, name in outcome.err) == (1, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_prompt_s_file_gives_the_run_of_its_text(tricd, arguments, tmp_path, encoding):
    (tmp_path / "prompt.txt").write_bytes("Frage über:\r\n{question}".encode(encoding))
    for prompt in ("Frage über:\n{question}", tmp_path / "prompt.txt"):
        outcome = tricd(*arguments(tmp_path / "run", "--limit", 1, "--prompt", prompt))
        assert outcome.code == 0, outcome.err  # Another prompt would be refused.
