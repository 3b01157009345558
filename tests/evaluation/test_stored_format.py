"""Run folders open in every later release. If a test here fails, mend the code, not run_v1/."""

import json
import shutil
from pathlib import Path
from unittest import mock

import pytest

from tests.question_sets import rows_of
from tricd_hf.data.question import Question
from tricd_hf.driver import local_model as local
from tricd_hf.evaluation import source
from tricd_hf.evaluation.folder import RunFolder, questions_digest
from tricd_hf.methods.registry import METHODS

RUN_METHODS = ["plain", "tricd", "only-reverse"]


@pytest.fixture
def stored(tmp_path):
    return RunFolder(shutil.copytree(Path(__file__).with_name("run_v1"), tmp_path / "run"))


def test_it_opens_whole(stored):
    assert stored.methods == RUN_METHODS
    written = json.loads((stored.path / "questions.json").read_text())
    for question, row in zip(stored.questions, written, strict=True):
        read = {name: getattr(question, name) for name in row}
        assert json.loads(json.dumps(read, default=Path.as_posix)) == row
    for method in RUN_METHODS:
        assert stored.rows(method) == rows_of(stored.path / f"{method}.jsonl")


def test_it_is_reported(tricd, stored):
    (summary,) = tricd("report", stored.path, "--json").json["runs"]
    scores = [method["score"] for method in summary["methods"].values()]
    assert [(score["correct"], score["total"]) for score in scores] == [(3, 6)] * 3
    assert list(summary["controls"]) == ["label offsets", "uniform weights"]
    assert summary["sweep"]["own"]["accuracy"] == 0.5
    assert "SmolVLM2" in (stored.path / "report.html").read_text()


def test_its_command_resumes_it(tricd, stored, monkeypatch):
    revision = stored.record["settings"]["revision"]
    monkeypatch.setattr(source, "load_questions", lambda *a, **k: stored.questions)
    monkeypatch.setattr(local, "read_config", lambda *a: {"model_type": "smolvlm"})
    monkeypatch.setattr(local, "model_revision", lambda *a: revision)
    monkeypatch.setattr(local, "load_model", lambda *a, **k: pytest.fail("the model was loaded"))
    # The plugin has come to pin more than the folder records.
    plugin = Path(__file__).parents[2] / "examples" / "one_method_a_tool.py"
    flags = ["--frames", 2, "--dtype", "float32", "--policy", "none", "--plugin", plugin]
    flags += [part for method in RUN_METHODS for part in ("--method", method)]
    with mock.patch.dict(METHODS):
        outcome = tricd("eval", "--out", stored.path, "--allow-missing", "--json", *flags)
    assert [scores["correct"] for scores in outcome.json.values()] == [3, 3, 3]


def test_the_digest_of_questions_never_changes(stored):
    assert questions_digest(stored.questions) == "dc472a2eabaa222f"
    every_field = Question(
        id="猫-1", question="猫在跑吗？", answer="B", video=Path("anywhere.mp4"), video_id="a",
        options=("是", "否"), task="s_mcqa", domain="real", types=("action",), adversarial=True,
        rationale="It sits.", start=1.5, end=4.0, extra={"pair": 3},
    )  # fmt: skip
    assert questions_digest([every_field]) == "711577ead747ddf8"
