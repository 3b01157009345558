import json

import pytest

from tests.question_sets import rows_of, write_set
from tricd_hf.decoding.calibration import Calibration


@pytest.fixture
def flags(tiny, tmp_path):
    methods = ("--method", "plain", "--method", "auto")
    return (*tiny.flags, *methods, "--frames", 2, "--max-new-tokens", 2, "--out", tmp_path / "run")


def test_a_calibration_is_added_to_a_finished_run_of_a_mixed_file(tricd, tiny, tmp_path, flags):
    file = write_set(tmp_path, videos=2)
    row = {"id": "d", "video": "0.mp4", "question": "Describe the video.", "objects": ["dog"]}
    file.write_text(file.read_text() + json.dumps(row) + "\n")
    before = tricd("eval", file, *flags, "--json").json
    assert (before["auto"]["total"], before["auto"]["descriptions"]["total"]) == (8, 1)
    stored = (tmp_path / "run/auto.jsonl").read_bytes()

    # Every yes/no question gets a sure "no", and no multiple-choice question is sure enough.
    corrections = {
        rule: {"offsets": {"no": 50}} for rule in ("plain", "crossed", "presence", "words")
    }
    corrections["options"] = {"scale": 1e-3}
    own = {"method": "auto", "threshold": 0.999, "max_error": 0.1, "corrections": corrections}
    own["method_settings"] = {"method_revision": 2}
    Calibration(model=str(tiny.model), frames=2, **own).save(tmp_path / "c.json")
    outcome = tricd("eval", file, *flags, "--calibration", tmp_path / "c.json", "--json")
    auto = outcome.json["auto"]
    assert (auto["coverage"], auto["answered_accuracy"]) == (6 / 8, 0.5)
    assert outcome.json["plain"] == before["plain"] and "calibration" not in outcome.err
    assert (tmp_path / "run/auto.jsonl").read_bytes() == stored


def test_questions_without_answers_need_a_flag(tricd, tmp_path, flags):
    file = write_set(tmp_path, videos=1)
    rows = list(rows_of(file).values())
    answers = [{"id": row["id"], "answer": row.pop("answer")} for row in rows]
    for path, own in ((file, rows), (tmp_path / "answers.jsonl", answers)):
        path.write_text("".join(json.dumps(row) + "\n" for row in own))
    assert "--no-answers" in tricd("eval", file, *flags).err
    result = tricd("eval", file, *flags, "--no-answers", "--json").json
    assert result["plain"]["replies"] == len(rows_of(tmp_path / "run/plain.jsonl")) == 4
    assert not (tmp_path / "run/report.html").exists()
    assert "nothing to report" in tricd("report", tmp_path / "run").err
    more = (tmp_path / "scored", "--references", tmp_path / "answers.jsonl", "--json")
    assert tricd("eval", file, *flags[:-1], *more).json["plain"]["total"] == 4
