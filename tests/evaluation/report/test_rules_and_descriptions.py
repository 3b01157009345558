import re

import pytest

from tests.question_sets import replies_of
from tests.stored_runs import accuracy, make_run, noisy_rows, simulate_auto, text_row
from tricd_hf import Question, compare, score
from tricd_hf.evaluation.controls import _tool_trials
from tricd_hf.evaluation.report.summary import scores
from tricd_hf.evaluation.stored import StoredRun

TEXTS = {"plain": "<b>A dog</b> runs on the grass with two Cats.", "blank": "A dog runs."}


def described_run(path, answered=0):
    questions, rows = simulate_auto(0, videos=answered)
    rows = {"plain": rows["plain"], "blank": rows["auto"]}
    for video in range(8):
        extra = {"objects": ["dog", "grass"]}
        questions.append(Question(f"d{video}", "Describe.", "", video_id=f"v{video}", extra=extra))
        for name, text in TEXTS.items():
            rows[name].append(text_row(questions[-1], text))
    return make_run(path, questions, rows)


def test_the_report_says_which_rule_ran(tricd, tmp_path):
    questions, rows = simulate_auto(0, videos=20)
    run = make_run(tmp_path / "run", questions, rows).path
    (summary,) = tricd("report", run, "--json").json["runs"]
    auto, side = summary["methods"]["auto"], questions[::3]
    assert auto["by_rule"]["crossed"] == auto["by_category"]["side"]
    assert auto["by_rule"]["crossed"]["accuracy"] == accuracy(side, rows["auto"])
    assert auto["by_rule"]["plain"]["gain"]["interval"] == [0, 0]
    replies = ({row["id"]: row["prediction"] for row in rows[name]} for name in rows)
    assert auto["by_category"]["side"]["gain"].items() <= compare(side, *replies).items()
    out, page = tricd("report", run).out, (run / "report.html").read_text()
    for shown in ("auto by rule", "auto by category", "auto ran crossed on 80 of 240 questions"):
        assert shown in out and shown in page
    assert "&lt;right&gt; of the door" in page and "swapped&nbsp;-0.50" in page


def test_a_rule_is_no_trial_of_a_tool_and_has_no_alphas(tricd, tmp_path):
    questions, rows = simulate_auto(0, videos=4)
    rows = {"auto": rows["auto"][::3], "only-reverse": noisy_rows(questions[::3])}
    folder = make_run(tmp_path / "run", questions[::3], rows)
    assert list(_tool_trials(StoredRun(folder))) == ["only-reverse"]
    assert tricd("sweep", folder.path, "--json").json["method"] == "only-reverse"
    assert "rule of its own" in tricd("sweep", folder.path, "--method", "auto").err


@pytest.mark.parametrize("answered", [0, 3])
def test_descriptions_are_scored_compared_and_marked(tricd, tmp_path, answered):
    folder = described_run(tmp_path / "run", answered)
    found = scores(folder)
    for name, result in found.items():
        assert result == score(folder.questions, replies_of(folder.rows(name))) | {"failed": 0}
    assert (found["plain"]["invented_share"], found["blank"]["recall"]) == (1 / 3, 0.5)
    out, page = tricd("report", folder.path).out, (folder.path / "report.html").read_text()
    assert "blank invents less than plain" in out and "not shown to beat plain's text cut" in out
    assert ("accuracy" in out) == bool(answered)
    assert set(re.findall("<mark>(.*?)</mark>", page)) == {"Cats", "marked"}
    assert "&lt;b&gt;A dog" in page
    other = described_run(tmp_path / "other").path
    assert "from control" in tricd("report", folder.path, other, "--out", tmp_path / "x.html").out

    (tmp_path / "things.txt").write_text("dog\ngrass\n")
    own = tricd("report", folder.path, "--vocabulary", tmp_path / "things.txt", "--json").json
    assert own["runs"][0]["descriptions"]["methods"]["plain"]["score"]["invented_share"] == 0
