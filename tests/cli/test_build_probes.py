import json

import pytest

from tricd_hf import load_questions
from tricd_hf.errors import TriCDError


@pytest.fixture(autouse=True)
def quick_clips(monkeypatch):
    monkeypatch.setattr("tricd_hf.data.probes.drawing.FRAMES", 1)


def test_it_writes_the_built_in_set_as_question_files(tricd, tmp_path):
    sizes = tricd("build", "probes", "--out", tmp_path, "--json").json["questions"]
    assert sizes == {"train": 1200, "validation": 240, "test": 320}
    rows = [json.loads(line) for line in (tmp_path / "test.jsonl").read_text().splitlines()]
    for row, question in zip(
        rows, load_questions("probes", data_dir=tmp_path, videos=True), strict=True
    ):
        assert (row["id"], row["answer"]) == (question.id, question.answer)
        assert (row["task"], row["types"]) == (question.task, list(question.types))
        assert row["adversarial"] is question.adversarial
        assert row["video"] == f"clips/{question.video.name}"
    assert len(list((tmp_path / "clips").iterdir())) == 176


def test_it_overwrites_only_when_asked(tricd, tmp_path):
    (tmp_path / "test.jsonl").write_text("mine")
    refused = tricd("build", "probes", "--out", tmp_path)
    assert refused.code == 1
    assert "--overwrite" in refused.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]

    assert tricd("build", "probes", "--out", tmp_path, "--overwrite", "--seed", 7).code == 0
    with pytest.raises(TriCDError, match="another seed"):
        load_questions("probes", data_dir=tmp_path, videos=True)
