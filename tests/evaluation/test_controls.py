from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.question_sets import replies_of
from tests.stored_runs import (
    accuracy,
    by_id,
    logit_row,
    make_questions,
    make_run,
    make_usual_run,
    mixed,
    noisy_rows,
    plain_rows,
)
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.controls import controls
from tricd_hf.evaluation.jobs import failed_row
from tricd_hf.evaluation.logits import LabelLogits
from tricd_hf.evaluation.offsets import apply_offsets, cross_fitted_replies, fit_offsets
from tricd_hf.evaluation.stored import StoredRun
from tricd_hf.evaluation.validation import check_validation, open_validation
from tricd_hf.evaluation.yes_no import auroc, auroc_gain, yes_figures, yes_margins
from tricd_hf.scoring import bootstrap
from tricd_hf.scoring.benchmarks import Rules

YES_NO = make_questions(choices=False)
IS_YES = [question.answer == "yes" for question in YES_NO]


def controls_of(folder, validation=None):
    run = StoredRun(folder)
    fitted_on = validation and open_validation(validation.path, run)[0]
    return controls(run, fitted_on)


def right(questions, replies):
    return sum(replies[q.id].lower() == q.answer.lower() for q in questions)


@pytest.mark.parametrize("seed", range(5))
def test_auroc_with_ties_is_scikit_learns(seed):
    margins = np.random.default_rng(seed).integers(-3, 3, len(IS_YES)) + np.array(IS_YES)
    named = {question.id: margin for question, margin in zip(YES_NO, margins, strict=True)}
    assert auroc(YES_NO, named) == pytest.approx(roc_auc_score(IS_YES, margins))


def test_auroc_needs_both_answers():
    assert auroc(YES_NO, {YES_NO[0].id: 0.1, YES_NO[2].id: 0.2}) is None
    assert auroc([], {}) is None


def test_yes_figures_come_from_the_mixed_logits(tmp_path):
    folder = make_usual_run(tmp_path / "run", YES_NO, bias=1)
    areas = {}
    for method, alphas in (("plain", (0, 0)), ("tricd", (0.8, 0.4))):
        rows = folder.rows(method).values()
        margins = np.array([np.subtract(*mixed(row["logits"], *alphas)) for row in rows])
        areas[method] = roc_auc_score(IS_YES, margins)
        figures = yes_figures(StoredRun(folder), method)
        assert figures["auroc"] == pytest.approx(areas[method])
        assert figures["yes_share"] == pytest.approx((margins > 0).mean())
        assert figures["false_yes_rate"] == pytest.approx((margins[1::2] > 0).mean())
    low, high = figures["auroc_gain"]["interval"]
    assert figures["auroc_gain"]["difference"] == pytest.approx(areas["tricd"] - areas["plain"])
    assert 0 < low < areas["tricd"] - areas["plain"] < high


@pytest.mark.parametrize("videos", [1, 3, 20])
def test_the_auroc_interval_is_that_of_resampled_videos(videos, monkeypatch):
    monkeypatch.setattr(bootstrap, "HEADLINE_RESAMPLES", 40)

    def area(questions, credits):
        is_yes = [question.answer == "yes" for question in questions]
        return roc_auc_score(is_yes, credits) if len(set(is_yes)) == 2 else 0.5

    questions = [replace(q, video_id=str(n // 3 % videos)) for n, q in enumerate(YES_NO)]
    a, b = np.random.default_rng(0).integers(-3, 3, (2, len(questions))).tolist()
    before, after = (dict(zip([q.id for q in questions], side, strict=True)) for side in (a, b))
    expected = bootstrap.Bootstrap(questions, Rules(headline=area)).interval(b, a)
    assert auroc_gain(questions, after, before)["interval"] == pytest.approx(expected)


def test_the_cut_off_alone_leaves_the_auroc_as_it_was():
    plain = plain_rows(YES_NO)
    originals = [row["logits"]["original"] for row in plain]
    cut = [
        logit_row(question, plausibility=0.5, original=logits, negative=logits)
        for question, logits in zip(YES_NO, originals, strict=True)
    ]
    assert 20 < sum("negative" not in row["logits"] for row in cut) < 70
    margins = list(yes_margins(YES_NO, by_id(cut)).values())
    expected = roc_auc_score(IS_YES, [yes - no for yes, no in originals])
    assert roc_auc_score(IS_YES, margins) == pytest.approx(expected)


def test_what_the_cut_off_decided_ranks_beyond_any_contrast():
    logits = [([5, 0], [0, 0]), ([0.1, 0], [-9, 0]), ([0, 0.1], [9, 0]), ([0, 3], [0, 0])]
    rows = [
        logit_row(question, (0, 10), 0.1, original=original, negative=negative)
        for question, (original, negative) in zip(YES_NO, logits, strict=False)
    ]
    margins = list(yes_margins(YES_NO, by_id([*rows, failed_row(YES_NO[9], "broken")])).values())
    assert len(margins) == 4 and np.isfinite(margins).all()
    assert margins == sorted(margins, reverse=True)


@pytest.mark.parametrize("bias", [-4, 0, 1, 20])
def test_the_offsets_maximise_the_penalised_likelihood(bias):
    rows = by_id(plain_rows(YES_NO, bias))
    margins = np.array([np.subtract(*row["logits"]["original"]) for row in rows.values()])
    shifts = np.arange(-25, 25, 0.005)
    losses = np.logaddexp(0, np.where(IS_YES, -1, 1) * (margins + shifts[:, None])).sum(-1)
    best = shifts[np.argmin(losses + np.sqrt(len(YES_NO)) / 2 * np.abs(shifts))]
    offsets = fit_offsets(LabelLogits(YES_NO, rows))
    assert offsets["yes"] - offsets["no"] == pytest.approx(best, abs=0.005)


def test_an_unbiased_model_gets_no_offsets():
    assert fit_offsets(LabelLogits(YES_NO, by_id(plain_rows(YES_NO)))) == {"yes": 0, "no": 0}


def test_offsets_undo_a_bias_on_every_label():
    questions = make_questions()
    bias = {"yes": -3, "no": 2, "A": 10, "B": 5, "C": 0}
    rows = by_id(
        logit_row(q, original=[bias[label] + (label == q.answer) for label in q.labels])
        for q in questions
    )
    offsets = fit_offsets(stored := LabelLogits(questions, rows))
    assert offsets.keys() == bias.keys()
    assert right(questions, apply_offsets(stored, offsets)) == len(questions)


def test_offsets_leave_rows_without_logits_alone(tmp_path):
    rows = [failed_row(YES_NO[0], "broken"), *plain_rows(YES_NO)[1:]]
    assert fit_offsets(LabelLogits(YES_NO, by_id(rows[:1]))) == {}
    found = controls_of(make_run(tmp_path / "run", YES_NO, {"plain": rows}))
    assert found["label offsets"].replies[YES_NO[0].id] == ""


def test_cross_fitting_never_sees_a_videos_own_answers():
    # One video has a bias and the other none, so each learns the wrong lesson from the other.
    questions = [replace(q, video_id=f"v{n // 40}") for n, q in enumerate(YES_NO)]
    rows = by_id(
        logit_row(q, original=[5 * (q.video_id == "v0") + (1 if q.answer == "yes" else -1), 0])
        for q in questions
    )
    for video in (questions[:40], questions[40:]):
        own = LabelLogits(video, rows)
        assert right(video, apply_offsets(own, fit_offsets(own))) == 40
    assert right(questions, cross_fitted_replies(rows, questions)) == 40


def test_offsets_are_fitted_on_validation_or_else_say_so(tmp_path):
    folder = make_usual_run(tmp_path / "run", bias=3)
    validation = make_usual_run(tmp_path / "validation", make_questions(15, "w"), bias=-3)
    offsets = fit_offsets(LabelLogits(validation.questions, validation.rows("plain")))
    fitted = controls_of(folder, validation)["label offsets"]
    stored = LabelLogits(folder.questions, folder.rows("plain"))
    assert fitted.details == {"fitted": "validation", "offsets": offsets}
    assert fitted.replies == apply_offsets(stored, offsets)
    assert "cross-fitted" in controls_of(folder)["label offsets"].about


@pytest.mark.parametrize(
    ("prefix", "videos", "settings", "told"),
    [
        ("w", 5, {"model": "lab/other"}, "another model"),
        ("w", 5, {"prompt": "Well? {question}"}, "another prompt"),
        ("w", 5, {"revision": "b"}, "another revision"),
        ("v", 20, {}, "80 of the very questions"),
        ("v", 5, {}, "20 of the very questions"),
    ],
)
def test_unfit_validation_runs_are_refused(tmp_path, prefix, videos, settings, told):
    folder = make_usual_run(tmp_path / "run", revision="a")
    validation = make_usual_run(tmp_path / "other", make_questions(videos, prefix), **settings)
    check_validation(validation.path)
    with pytest.raises(TriCDError, match=told):
        controls_of(folder, validation)


def test_a_validation_run_must_exist_and_have_answers(tmp_path):
    with pytest.raises(TriCDError, match=r"no file .*run\.json"):
        check_validation(tmp_path)
    with pytest.raises(TriCDError, match="no answers yet"):
        check_validation(make_run(tmp_path / "empty", YES_NO, {"plain": []}).path)


def test_a_few_shared_questions_are_left_out_of_the_fit(tmp_path):
    folder = make_usual_run(tmp_path / "run")
    others = make_questions(10, "w")
    shared = replace(folder.questions[0], id="renamed")
    validation = make_usual_run(tmp_path / "validation", [shared, *others], frames=2)
    fitted_on, notes = open_validation(validation.path, StoredRun(folder))
    assert fitted_on.questions == others
    assert "frames" in notes[0] and "left out" in notes[1]


def test_the_best_tool_is_chosen_on_validation(tmp_path):
    def run(name, prefix, **sights):
        questions = make_questions(prefix=prefix)
        rows = {m: noisy_rows(questions, sight=sight, tools=[m]) for m, sight in sights.items()}
        return make_run(tmp_path / name, questions, rows)

    validation = run("validation", "w", tricd=9, vcd=9, blur=4, noise=1, reverse=-3)
    folder = run("all", "v", tricd=1, vcd=1, blur=0, noise=5)
    assert controls_of(folder, validation)["best fixed tool"].replies == replies_of(
        folder.rows("blur")
    )
    second = controls_of(run("some", "v", tricd=1, noise=5), validation)["best fixed tool"]
    assert second.details == {"method": "noise"} and "blur did better" in second.about
    absent = controls_of(run("none", "v", tricd=1), validation)["best fixed tool"]
    assert not absent.replies and "--method blur" in absent.about


@pytest.mark.parametrize(("policy", "same"), [(None, True), ("a1", False)])
def test_what_a_tool_trial_pins_matters_only_under_a_policy(tmp_path, policy, same):
    def run(prefix, pinned):
        questions = make_questions(3, prefix)
        rows = {name: noisy_rows(questions) for name in ("tricd", "only-reverse")}
        trial = {"only-reverse": {"pinned": pinned, "policy": policy}}
        return make_run(tmp_path / prefix, questions, rows, trial)

    found = controls_of(run("v", ["tools", "beta"]), run("w", ["tools"]))
    assert bool(found["best fixed tool"].replies) == same


def test_centered_uniform_weights_need_no_run(tmp_path):
    folder = make_usual_run(tmp_path / "centered")
    expected = noisy_rows(folder.questions, sight=3, branches=["negative"])
    uniform = controls_of(folder)["uniform weights"]
    assert uniform.replies == {row["id"]: row["prediction"] for row in expected}
    assert uniform.replies != replies_of(folder.rows("tricd"))


def test_other_uniform_weights_must_be_run(tmp_path):
    definition = {"weighting": "linear"}
    found = controls_of(make_usual_run(tmp_path / "run", definitions={"tricd": definition}))
    assert not found["uniform weights"].replies
    assert "--method tricd-uniform" in found["uniform weights"].about


def test_controls_that_were_run_are_used(tmp_path):
    names = {"tricd-random": "random tools", "tricd-uniform": "uniform weights", "blind": "blind"}
    rows = {name: noisy_rows(YES_NO, sight=n) for n, name in enumerate(["tricd", *names])}
    found = controls_of(make_run(tmp_path / "run", YES_NO, rows))
    for method, control in names.items():
        assert right(YES_NO, found[control].replies) / 80 == accuracy(YES_NO, rows[method])
