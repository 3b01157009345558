import json
from dataclasses import replace

import pytest

from tests.question_sets import replies_of
from tests.stored_runs import (
    accuracy,
    logit_row,
    make_questions,
    make_run,
    make_usual_run,
    noisy_rows,
    plain_rows,
    text_row,
)
from tricd_hf.cli.eval_results import show_run, show_suite
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import failed_row
from tricd_hf.evaluation.report.summary import summarise
from tricd_hf.scoring.score import compare, score

QUESTIONS = make_questions()
PLAIN, TRICD = plain_rows(QUESTIONS), noisy_rows(QUESTIONS, sight=3)


@pytest.fixture
def shown(capsys, monkeypatch):
    """What the terminal shows of a run, with single spaces."""
    monkeypatch.setenv("COLUMNS", "200")

    def show(folder):
        show_run(folder, None, False)
        assert (folder.path / "report.html").is_file()
        return " ".join(capsys.readouterr().out.split())

    return show


def test_gains_and_subsets(tmp_path):
    folder = make_usual_run(tmp_path / "run")
    summary = summarise(folder)
    method = summary["methods"]["tricd"]
    compared = compare(
        QUESTIONS, replies_of(folder.rows("plain")), replies_of(folder.rows("tricd"))
    )
    assert method["gain"].items() <= compared.items()
    for name, among in {
        "without adversarial": [q for q in QUESTIONS if not q.id.endswith("-3")],
        "unseen wordings": [q for q in QUESTIONS if q.video_id in ("v0", "v5", "v10", "v15")],
    }.items():
        part = method["subsets"][name]
        assert (part["total"], part["accuracy"]) == (len(among), accuracy(among, TRICD))
        assert part["gain"]["difference"] == pytest.approx(
            part["accuracy"] - accuracy(among, PLAIN)
        )
    assert method["tools"] == {"reverse": 80}
    assert "tricd is better than plain" in summary["verdict"][0]
    assert "a mere shift does not explain" in summary["verdict"][0]


def test_a_gain_from_a_mere_shift_is_exposed(tmp_path):
    questions = make_questions(60, choices=False)
    plain = plain_rows(questions, bias=6)
    shifted = [
        logit_row(q, (0, 1), original=(o := row["logits"]["original"]), negative=[o[0] + 6, o[1]])
        for q, row in zip(questions, plain, strict=True)
    ]
    summary = summarise(make_run(tmp_path / "run", questions, {"plain": plain, "tricd": shifted}))
    assert "tricd is better than plain" in summary["verdict"][0]
    assert "a mere shift in its answers may explain" in summary["verdict"][0]
    assert summary["methods"]["tricd"]["yes_no"]["auroc_gain"]["interval"] == [0, 0]


@pytest.mark.parametrize(("sight", "told"), [(0, "is not shown to differ"), (-3, "is worse")])
def test_other_verdicts(tmp_path, sight, told):
    assert told in summarise(make_usual_run(tmp_path / "run", sight=sight))["verdict"][0]


@pytest.mark.parametrize("name", ["tricd", "vcd"])
@pytest.mark.parametrize(("fixed", "invented"), [(36, 10), (10, 10), (36, 3), (10, 0)])
def test_an_established_rise_in_false_yes_is_told(tmp_path, name, fixed, invented):
    questions = make_questions(choices=False)
    yes, no = questions[::2], questions[1::2]
    says_yes = [*yes[:fixed], *no[:invented]] if invented < 10 else [*yes[:fixed], *no[:20:2]]
    plain = [text_row(q, "No") for q in questions]
    rows = {"plain": plain, "tricd": plain}
    rows[name] = [text_row(q, "Yes" if q in says_yes else "No") for q in questions]
    told = " ".join(summarise(make_run(tmp_path / "run", questions, rows))["verdict"])
    warning = f'{name} gives more false "yes" answers than plain: 10 against 0, of 40 (+25.0 points'
    assert warning in told if invented == 10 else "false" not in told


def test_a_gain_over_failures_is_flagged(tmp_path):
    plain = [
        failed_row(question, TriCDError("Out of memory.")) for question in QUESTIONS[:40]
    ] + PLAIN[40:]
    summary = summarise(make_run(tmp_path / "run", QUESTIONS, {"plain": plain, "tricd": TRICD}))
    assert "sway these gains: plain 40, tricd 0." in summary["verdict"][1]


def test_json_is_the_score_and_failures_are_shown(tmp_path, capsys, shown):
    failed = [
        failed_row(question, TriCDError("v0.mp4 is [b]damaged[/b].")) for question in QUESTIONS[:4]
    ]
    folder = make_run(tmp_path / "run", QUESTIONS, {"tricd": failed + TRICD[4:60]})
    show_run(folder, None, True)
    expected = score(QUESTIONS, replies_of(folder.rows("tricd"))) | {"failed": 4}
    assert json.loads(capsys.readouterr().out) == {"tricd": expected}
    assert "v0-0, v0-1, v0-2, v0-3 (tricd): v0.mp4 is [b]damaged[/b]." in shown(folder)


def test_the_terminal_has_the_papers_columns_and_the_controls(tmp_path, shown):
    folder = make_usual_run(tmp_path / "run")
    out = shown(folder)
    assert f"tricd {100 * accuracy(QUESTIONS, TRICD):.1f}%" in out
    for words in (
        "by task s_ynqa c_ynqa s_mcqa c_mcqa",
        "by domain real generated",
        "unseen wordings (16)",
        "says yes false yes AUROC",
        "blind rule",
        "--method tricd-random",
        str(folder.path / "report.html"),
    ):
        assert words in out


def test_plain_is_recovered_from_the_original_logits(tmp_path):
    summary = summarise(make_run(tmp_path / "run", QUESTIONS, {"tricd": TRICD}))
    assert summary["methods"]["plain"]["score"]["accuracy"] == accuracy(QUESTIONS, PLAIN)
    assert "plain was not run" in summary["notes"][0]


def test_an_unfinished_run_is_judged_on_what_it_reached(tmp_path):
    rows = {"plain": PLAIN[:40], "tricd": TRICD[:20]}
    summary = summarise(make_run(tmp_path / "run", QUESTIONS, rows))
    plain, tricd = summary["methods"].values()
    assert plain["score"]["accuracy"] == accuracy(QUESTIONS[:40], PLAIN)
    assert tricd["score"]["missing"] == 20
    gain = accuracy(QUESTIONS[:20], TRICD) - accuracy(QUESTIONS[:20], PLAIN)
    assert tricd["gain"]["difference"] == pytest.approx(gain)
    assert "only 40 of its 80" in summary["notes"][0]
    assert summary["verdict"][0].startswith("So far, on 20 questions")


WRITTEN = [text_row(q, f"It is {q.answer}.", new_tokens=4, stopped=False) for q in QUESTIONS]


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        ({"plain": PLAIN}, "plain scores"),
        ({"blind": PLAIN}, "no gains without plain"),
        ({"plain": [], "tricd": []}, "too early"),
        ({"plain": PLAIN, "tricd": []}, "Unfinished: tricd"),
        ({"plain": PLAIN[:1], "tricd": TRICD[:1]}, "one video is too few"),
        (
            {"plain": PLAIN, "tricd": [failed_row(q, TriCDError("No memory.")) for q in QUESTIONS]},
            "and 75 more",
        ),
        ({"tricd": WRITTEN}, "no gains without plain"),
        ({"plain": WRITTEN, "tricd": WRITTEN}, "cut short mean tokens"),
        ({"plain": PLAIN[1:] + WRITTEN[:1], "tricd": TRICD[1:] + WRITTEN[:1]}, "label offsets"),
    ],
)
def test_every_kind_of_run_has_a_report(tmp_path, shown, rows, told):
    folder = make_run(tmp_path / "run", QUESTIONS, rows)
    assert told in shown(folder)
    json.dumps(summarise(folder), allow_nan=False)


def paired(questions):
    return [
        replace(
            q, task="temporal", extra={"benchmark": "videohallucer", "pair": n // 2, "role": role}
        )
        for n, q in enumerate(questions)
        for role in ["basic" if q.answer == "yes" else "hallucination"]
    ]


def test_a_benchmarks_own_headline_holds_everywhere(tmp_path, shown):
    questions = paired(make_questions(6, choices=False))
    folder = make_usual_run(tmp_path / "run", questions, sight=0)
    summary, expected = summarise(folder), score(questions, replies_of(folder.rows("tricd")))
    assert expected["accuracy"] < expected["correct"] / expected["total"]
    assert summary["sweep"]["own"]["accuracy"] == expected["accuracy"]
    assert summary["methods"]["tricd"]["gain"]["accuracy_b"] == expected["accuracy"]
    out = shown(folder)
    assert "benchmark's own rule" in out and "pair accuracy by subset" in out


def test_a_suite_fails_only_without_any_answer(tmp_path, capsys):
    questions = QUESTIONS[:4]
    failed = {"plain": [failed_row(question, TriCDError("No memory.")) for question in questions]}
    folders = {name: make_run(tmp_path / name, questions, failed) for name in ("mmvu", "mvbench")}
    with pytest.raises(TriCDError, match=r"Every question failed.*\nNo memory"):
        show_suite(folders, {}, True)
    folders["videomme"] = make_run(tmp_path / "videomme", questions, {"plain": WRITTEN[:4]})
    show_suite(folders, {}, True)
    told = capsys.readouterr().err
    assert "mmvu: Some questions failed" in told and "videomme: Replies cut short" in told


def test_the_suite_follows_the_protocol_and_names_what_is_missing(tmp_path, capsys):
    questions = [q for q in make_questions(5) if q.options]

    def run(name, tagged):
        forms = ["<answer>{}</answer>"] * tagged + ["{}"] * (len(questions) - tagged)
        rows = [text_row(q, f.format(q.answer)) for q, f in zip(questions, forms, strict=True)]
        return make_run(tmp_path / name, questions, {"plain": rows}, protocol="video-toc")

    folders = {
        name: run(name, n) for name, n in {"mmvu": 2, "mvbench": 4, "videohallucer": 9}.items()
    }
    skipped = {"videomme": "its videos are missing"}
    show_suite(folders, skipped, True)
    result = json.loads(capsys.readouterr().out)["plain"]
    assert result["benchmarks"]["mvbench"]["accuracy"] == 0.4
    assert result["average_of_six"]["accuracy"] == pytest.approx(0.3)
    assert result["average_of_seven"]["accuracy"] == pytest.approx(0.5)
    show_suite(folders, skipped, False)
    out = " ".join(capsys.readouterr().out.split())
    assert "mvbench 40.0%" in out and "average of six 30.0%*" in out
    assert "Missing: vsibench, videommmu, tempcompass, videomme" in out
    assert "Skipped videomme: its videos are missing" in out
    assert all((folder.path / "report.html").is_file() for folder in folders.values())
