import pytest

from tests.stored_runs import (
    make_questions,
    make_run,
    make_usual_run,
    mixed,
    noisy_rows,
    plain_rows,
    text_row,
)
from tricd_hf.evaluation.jobs import failed_row
from tricd_hf.scoring.score import score

QUESTIONS = make_questions()


def swept(tricd, path, rows):
    return tricd("sweep", make_run(path / "run", QUESTIONS, {"tricd": rows}).path, "--json").json


@pytest.mark.parametrize(("alphas", "cut_off"), [((0.8, 0.4), 0), ((0.35, 7), 0.3)])
def test_every_cell_is_what_a_run_with_its_alphas_scores(tricd, tmp_path, alphas, cut_off):
    rows = noisy_rows(QUESTIONS, sight=0.5, alphas=alphas, plausibility=cut_off)
    rows[:3] = [failed_row(question, "broken") for question in QUESTIONS[:3]]
    result = swept(tricd, tmp_path, rows)
    assert {0, 0.2, 0.4, 0.6, 0.8, 1} <= set(result["alpha_positive"])
    assert result["alpha_negative"][-1] == 10
    whole = noisy_rows(QUESTIONS, sight=0.5)
    for negative, line in zip(result["alpha_negative"], result["accuracy"], strict=True):
        for positive, cell in zip(result["alpha_positive"], line, strict=True):
            right = 0
            for question, row in list(zip(QUESTIONS, whole, strict=True))[3:]:
                scores = mixed(row["logits"], positive, negative, cut_off)
                right += row["labels"][scores.index(max(scores))] == question.answer
            assert cell == right / len(QUESTIONS)
    scored = score(QUESTIONS, {row["id"]: row["prediction"] for row in rows})
    own, best = result["own"], result["best"]
    assert (own["alpha_positive"], own["alpha_negative"]) == alphas
    assert (own["accuracy"], own["interval"]) == (scored["accuracy"], scored["interval"])
    assert best["accuracy"] == max(map(max, result["accuracy"]))
    assert best["interval"][0] < best["accuracy"] < best["interval"][1]
    assert best["gain"]["difference"] == pytest.approx(best["accuracy"] - result["accuracy"][0][0])
    assert result["notes"] == ["Questions that failed, and are wrong in every cell: 3."]


def test_the_table_warns_against_choosing_on_test(tricd, tmp_path):
    out = tricd("sweep", make_usual_run(tmp_path / "run").path).out
    assert "As run: alpha_positive 0.8, alpha_negative 0.4" in out
    assert "flatter" in out


def test_a_branch_that_never_ran_stays_at_zero(tricd, tmp_path):
    result = swept(tricd, tmp_path, noisy_rows(QUESTIONS, branches=["negative"]))
    assert result["alpha_positive"] == [0]
    assert result["notes"] == ["tricd never ran the positive branch, so alpha_positive stays at 0."]


def test_a_policy_with_alphas_of_its_own_has_no_cell(tricd, tmp_path):
    rows = noisy_rows(QUESTIONS)[:30] + noisy_rows(QUESTIONS, alphas=(0.8, 3))[30:70]
    result = swept(tricd, tmp_path, rows + plain_rows(QUESTIONS)[70:])
    assert result["own"] is None
    assert "no negative branch, and that have none in any cell: 10." in result["notes"][1]


@pytest.mark.parametrize(
    ("method", "told"),
    [
        ("plain", "neither the positive nor the negative"),
        ("vcd", "generated text"),
        ("tcd", "no answers yet"),
        ("other", "It has plain, vcd, tcd"),
    ],
)
def test_what_cannot_give_a_grid_says_why(tricd, tmp_path, method, told):
    rows = {"plain": plain_rows(QUESTIONS), "vcd": [text_row(QUESTIONS[0], "Yes.")], "tcd": []}
    outcome = tricd("sweep", make_run(tmp_path / "run", QUESTIONS, rows).path, "--method", method)
    assert outcome.code == 1 and told in outcome.err
