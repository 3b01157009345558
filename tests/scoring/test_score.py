import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, precision_recall_fscore_support, recall_score

from tricd_hf.data.question import Question
from tricd_hf.scoring.bootstrap import Bootstrap
from tricd_hf.scoring.grader import Grader
from tricd_hf.scoring.score import compare, score

OPTIONS = ("left", "right", "up")


def yes_no(answers, per_video=1):
    return [Question(str(n), "?", a, video_id=str(n // per_video)) for n, a in enumerate(answers)]


def grade(questions, replies):
    return Grader(questions).grades(replies)


def replying(texts):
    return {str(n): text for n, text in enumerate(texts)}


def test_every_question_counts():
    questions, replies = yes_no(["yes"] * 4), replying(["Yes.", "No.", ""])
    statuses = [item.status for item in grade(questions, replies)]
    assert statuses == ["correct", "wrong", "unparsed", "missing"]
    result = score(questions, replies)
    keys = ("accuracy", "total", "unparsed", "missing", "no_accuracy", "false_yes_rate")
    assert [result[key] for key in keys] == [0.25, 4, 1, 1, None, None]


def test_numbers_match_by_value():
    grades = grade(yes_no(["2.50", "3", "1,000"]), replying(["2.5 m", "4", "1000"]))
    assert [item.credit for item in grades] == [1, 0, 1]


def test_a_word_that_float_reads_is_a_text():
    grades = grade(yes_no(["Nan", "Infinity"]), replying(["Nan.", "infinity"]))
    assert [item.status for item in grades] == ["correct", "correct"]


def test_figures_equal_those_of_scikit_learn():
    draw = random.Random(0).choices
    letters, words = draw("ABC", k=90), draw(["yes", "no"], k=90)
    given_letters, given_words = draw("AB?", k=90), draw(["yes", "no", "?"], k=90)
    questions = [replace(q, options=OPTIONS) for q in yes_no(letters)] + yes_no(letters + words)[
        90:
    ]
    result = score(questions, replying(given_letters + given_words))

    macro = precision_recall_fscore_support(
        letters, given_letters, labels=list("ABC"), average="macro", zero_division=0
    )
    yes, no = recall_score(words, given_words, labels=["yes", "no"], average=None)
    expected = {
        "accuracy": accuracy_score(letters + words, given_letters + given_words),
        **dict(zip(("macro_precision", "macro_recall", "macro_f1"), macro, strict=False)),
        "yes_accuracy": yes,
        "no_accuracy": no,
        "yes_share": given_words.count("yes") / 90,
    }
    assert {key: result[key] for key in expected} == pytest.approx(expected)


def test_the_blind_rule_takes_the_adversarial_option_or_the_commonest_answer():
    trap = Question("t", "?", "B", options=("x", "None of the above"), adversarial=True)
    assert score([trap, *yes_no(["no", "yes", "yes"])], {})["blind"] == {
        "accuracy": 0.75,
        "rule": 'the adversarial option, else "yes"',
    }


@pytest.mark.parametrize(
    ("option", "extra"),
    [
        ("Keine der anderen ist richtig", {}),
        ("все остальные верны.", {}),
        ("他の選択肢はどれも正しくない", {}),
        ("Καμία", {"added_option": "Καμία"}),
    ],
)
def test_the_blind_rule_knows_every_option_that_inject_writes(option, extra):
    questions = [
        Question(answer, "?", answer, options=options, adversarial=True, extra=extra)
        for answer, options in (("A", (option, "x")), ("B", ("x", option)))
    ]
    assert score(questions, {})["blind"] == {"accuracy": 1, "rule": "the adversarial option"}


def test_a_protocol_resamples_whole_videos_also_without_their_ids():
    questions = [Question(str(n), "?", "yes", video=Path("only.mp4")) for n in range(4)]
    assert score(questions, {}, "video-toc")["interval"] == [0, 1]


def test_the_interval_counts_videos_and_not_questions():
    credits = [float(n // 10 % 2) for n in range(4000)]
    for per_video, units in ((1, 4000), (10, 400)):
        half = 1.96 * 0.5 / units**0.5
        bounds = Bootstrap(yes_no(["yes"] * 4000, per_video)).interval(credits)
        assert bounds == pytest.approx([0.5 - half, 0.5 + half], abs=half / 10)
    assert Bootstrap(yes_no(["yes"] * 9, 9)).interval([1.0] * 9) == [0, 1]


def test_the_paired_interval_equals_a_plain_bootstrap():
    generator = np.random.default_rng(0)
    videos = generator.integers(60, size=500)
    a, b = (generator.random(500) < share for share in (0.5, 0.6))
    questions = [Question(str(n), "?", "yes", video_id=str(v)) for n, v in enumerate(videos)]
    gains, sizes = np.bincount(videos, b * 1.0 - a), np.bincount(videos)
    draws = generator.integers(60, size=(20_000, 60))
    plain = np.percentile(gains[draws].sum(1) / sizes[draws].sum(1), [2.5, 97.5])
    assert Bootstrap(questions).interval(b, a) == pytest.approx(plain, abs=0.004)


@pytest.mark.parametrize(
    ("fixed", "broken", "verdict"),
    [
        (20, 2, "B is better than A (+18.0 points"),
        (2, 20, "B is worse than A (-18.0 points"),
        (12, 10, "B is not shown to differ from A: the difference may be chance"),
        (5, 0, "B is not shown to differ from A: too few videos differ"),
        (0, 0, "B is not shown to differ from A: it gets the same questions right"),
    ],
)
def test_verdicts(fixed, broken, verdict):
    same = ["no"] * (100 - fixed - broken)
    a, b = ["yes"] * fixed + ["no"] * broken + same, ["no"] * fixed + ["yes"] * broken + same
    result = compare(yes_no(["no"] * 100), replying(a), replying(b))
    assert (result["fixed"], result["broken"]) == (fixed, broken)
    assert (result["false_yes"]["a"], result["false_yes"]["b"]) == (fixed, broken)
    assert result["verdict"].startswith(verdict)
    assert ("more false" in result["verdict"]) == (broken > fixed)


def test_a_gain_from_missing_replies_is_named():
    verdict = compare(yes_no(["no"] * 30), {}, replying(["no"] * 30))["verdict"]
    assert "A lacks 30 replies" in verdict


def test_a_benchmark_brings_its_own_headline():
    questions = [
        replace(q, task=task, extra={"benchmark": "vsibench"})
        for q, task in zip(yes_no(["10"] * 40), ["counting"] * 30 + ["size"] * 10, strict=True)
    ]
    replies = replying(["99"] * 30 + ["10"] * 10)
    result = score(questions, replies)
    assert (result["correct"], result["accuracy"], result["interval"]) == (10, 0.5, [0.5, 0.5])
    assert compare(questions, {}, replies)["difference"] == 0.5
