"""`tricd score` and `tricd compare`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.omnivchall_sample import release_files, write_files


@pytest.fixture
def own(tmp_path):
    rows = "".join(f"{n};v{n}.mp4;Red?;Yes;[bold]{n % 2}\n" for n in range(4))
    (tmp_path / "q.csv").write_text("id;video;question;answer;category\n" + rows)
    (tmp_path / "a.csv").write_text("id,prediction\n0,Yes.\n1,\n2,<answer>yes</answer>\n")
    return tmp_path / "q.csv", tmp_path / "a.csv"


@pytest.fixture
def released(shared, monkeypatch):
    monkeypatch.setenv("OMNIVCHALL_DIR", str(shared / "omnivchall"))
    return shared / "omnivchall/answers"


def test_the_table_shows_what_could_not_be_scored(tricd, own):
    out = tricd("score", *own).out
    assert "Accuracy 50.0%" in out
    assert "1 unparsed (no answer could be read) and 1 missing" in out
    assert "[bold]0" in out


def test_answers_may_go_on_beyond_the_limit(tricd, own):
    result = tricd("score", *own, "--limit", 2, "--json").json
    assert (result["correct"], result["total"], result["missing"]) == (1, 2, 0)


def test_a_protocol_changes_the_rules_and_adds_its_figures(tricd, own):
    assert tricd("score", *own, "--protocol", "video-toc", "--json").json["correct"] == 1
    assert "bare answer accuracy" in tricd("score", *own, "--protocol", "video-toc").out


def test_answers_to_another_split_are_refused(tricd, tmp_path):
    write_files(tmp_path, release_files() | {"a.csv": b"id,prediction\ntrain-s_ynqa-1,no"})
    command = ("score", "omnivchall", tmp_path / "a.csv", "--data-dir", tmp_path)
    refused = tricd(*command)
    assert (refused.code, refused.out) == (1, "")
    assert "a.csv, row 2" in refused.err and "--split" in refused.err
    assert tricd(*command, "--split", "train", "--json").json["correct"] == 1


def test_scoring_imports_nothing_heavy(own):
    command = [sys.executable, "-X", "importtime", "-m", "tricd_hf", "score", *own]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "transformers", "datasets", "evaluate", "pandas", "pyarrow"}


@pytest.mark.parametrize("run", ["qwen3-vl-8b-plain", "qwen3-vl-8b-tricd"])
def test_the_released_answers_give_the_published_figures(tricd, released, run):
    expected = json.loads((released / "expected.json").read_text())[run]
    result = tricd("score", "omnivchall", released / f"{run}.jsonl", "--json").json
    pairs = [(result, expected.pop("all"))] + [
        (result[f"by_{grouping}"][name], figures)
        for grouping, groups in expected.items()
        for name, figures in groups.items()
    ]
    for ours, theirs in pairs:
        assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=1e-6)
    assert result["blind"]["accuracy"] == pytest.approx(0.592, abs=5e-4)


def test_the_released_answers_compared(tricd, released):
    files = sorted(released.glob("*.jsonl"))
    result = tricd("compare", "omnivchall", *files, "--json").json
    assert (result["fixed"], result["broken"]) == (144, 100)
    assert result["interval"] == pytest.approx([0.007, 0.043], abs=0.001)
    out = tricd("compare", "omnivchall", *files).out
    assert "B is better than A (+2.5 points" in out
    assert 'more false "yes" answers than A: 142 against 83, of 652' in out
    out = tricd("compare", "omnivchall", *reversed(files)).out
    assert 'fewer false "yes" answers than A: 83 against 142, of 652' in out


def test_the_example(tmp_path):
    example = Path(__file__).parents[2] / "examples/score_omnivchall.py"
    write_files(tmp_path, release_files())
    settings = {"OMNIVCHALL_DIR": str(tmp_path), "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    out = subprocess.check_output(
        [sys.executable, example], cwd=tmp_path, env=os.environ | settings, text=True
    )
    assert out.splitlines()[0] == "all: 50.0% of 8"
