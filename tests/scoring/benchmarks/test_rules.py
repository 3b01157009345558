import json
from dataclasses import replace
from unittest import mock

import pytest

from tricd_hf.data.benchmarks.protocol import SUITE
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.scoring import bootstrap
from tricd_hf.scoring.benchmarks import Rules, relative_accuracy, rules_for, suite_averages
from tricd_hf.scoring.score import score

TOC = "video-toc"
OPTIONS = ("north", "south", "east")
VSI_COUNTS = {
    "object_counting": 565,
    "object_abs_distance": 834,
    "object_size_estimation": 953,
    "room_size_estimation": 288,
    "object_rel_distance": 710,
    "object_rel_direction_easy": 217,
    "object_rel_direction_medium": 378,
    "object_rel_direction_hard": 373,
    "route_planning": 194,
    "obj_appearance_order": 618,
}


def ask(benchmark, answer, options=(), task="", **extra):
    extra = {"benchmark": benchmark, **extra}
    return Question("1", "?", answer, options=options, task=task, extra=extra)


def grade(question, reply, protocol=None):
    return rules_for([question], protocol).grade(question, reply)


def figures(questions, replies, protocol=None):
    questions = [replace(question, id=str(number)) for number, question in enumerate(questions)]
    with mock.patch.object(bootstrap, "HEADLINE_RESAMPLES", 1):
        result = score(questions, {str(n): reply for n, reply in enumerate(replies)}, protocol)
    further = {key: result[key] for key in result.get("benchmark_keys", ())}
    return json.loads(json.dumps(further)) | {"score": result["accuracy"]}


def pairs(subset, count):
    return [
        ask("videohallucer", answer, task=subset, pair=f"{subset}-{number}", role=role)
        for number in range(count)
        for role, answer in (("basic", "yes"), ("hallucination", "no"))
    ]


def test_which_rules_apply():
    plain = Question("1", "?", "yes")
    assert rules_for([plain], None) == Rules()
    assert rules_for([plain, ask("mmvu", "yes")], None) == Rules()
    assert rules_for([ask(["a user's own column"], "yes")], None) == Rules()
    assert grade(plain, "<answer>yes</answer>", TOC) == ("yes", 1)
    assert figures([ask("videohallucer", "yes")], ["Yes."]) == {"score": 1}
    with pytest.raises(TriCDError, match="no protocol 'toc'"):
        rules_for([plain], "toc")


@pytest.mark.parametrize(
    ("reply", "gold", "float64_at_most", "float32_below"),
    [
        ("110", "130", 0.7, 0.7),
        ("3.6", "4", 0.9, 0.8),
        ("3", "2", 0.1, 0.0),
        ("4", "5", 0.6, 0.6),
        ("9", "10", 0.9, 0.9),
        ("1,000", "1000", 1, 1),
        ("0", "0", 1, 1),
        ("1" + "0" * 60, "4", 0, 0),
        ("nan", "4", 0, 0),
    ],
)
def test_mean_relative_accuracy(reply, gold, float64_at_most, float32_below):
    question = ask("vsibench", gold)
    assert grade(question, reply)[1] == pytest.approx(float64_at_most)
    assert grade(question, f"<answer>{reply}</answer>", TOC)[1] == pytest.approx(float32_below)


def test_the_protocols_arithmetic_is_torchs_on_every_threshold():
    import torch

    values = torch.arange(1, 121, dtype=torch.float64) / 10
    ours = [[relative_accuracy(p, g) for g in values.tolist()] for p in values.tolist()]
    predicted, gold = values.float()[:, None], values.float()[None]
    errors = (predicted - gold).abs() / (gold.abs() + 1e-8)
    passed = errors[..., None] < 1 - torch.arange(0.5, 0.975, 0.05, dtype=torch.float32)
    assert (torch.tensor(ours) * 10).round().long().equal(passed.sum(-1))


@pytest.mark.parametrize(
    ("perfect", "official", "protocol"),
    [
        ("object_counting", 1 / 8, 565 / 2640 / 2),
        ("object_rel_direction_easy", 1 / 24, 217 / 2490 / 2),
    ],
)
def test_vsibench_averages(perfect, official, protocol):
    questions = [
        ask("vsibench", "4", task=task) if place < 4 else ask("vsibench", "A", OPTIONS, task)
        for place, (task, count) in enumerate(VSI_COUNTS.items())
        for _ in range(count)
    ]
    replies = [f"<answer>{q.answer}</answer>" if q.task == perfect else None for q in questions]
    result = figures(questions, replies)
    assert result["score"] == pytest.approx(official)
    assert len(result["by_ability"]) == 8
    assert result["by_ability"]["object_rel_direction"]["total"] == 968
    result = figures(questions, replies, TOC)
    assert result["score"] == pytest.approx(protocol)
    assert result["choice_accuracy"] + result["regression_accuracy"] == pytest.approx(2 * protocol)


@pytest.mark.parametrize(
    ("question", "reply", "credit"),
    [
        (ask("vsibench", "2.9"), "It is about 2.9 meters.", 1),
        (ask("videommmu", "3.429"), "The answer is 3.43", 1),
        (ask("videommmu", "3.429"), "3.4", 0),
        (ask("videommmu", "Dark red"), "It is a dark RED square.", 1),
        (ask("videommmu", "A"), "That bar.", 0),
        (ask("videommmu", "A"), "Curve A.", 1),
        (ask("videommmu", "N", tuple(f"shade {n}" for n in range(14))), "The answer is N.", 1),
        (ask("tempcompass", "B", OPTIONS), "Option 2: south", 1),
        (ask("tempcompass", "B", OPTIONS), "Option 2", 1),
        (ask("tempcompass", "B", OPTIONS), "Option 1.", 0),
        (ask("tempcompass", "B", OPTIONS), "Sentence B is better.", 1),
        (ask("tempcompass", "B", OPTIONS), "Caption A is wrong. The answer is B.", 1),
        (ask("tempcompass", "no"), "No, it does not.", 1),
    ],
)
def test_official_grades(question, reply, credit):
    assert grade(question, reply)[1] == credit


@pytest.mark.parametrize(
    ("gold", "reply", "expected", "bare"),
    [
        ("B", "<locate>A</locate><answer>\n B </answer>", ("B", 1), 1),
        ("B", "<answer>A</answer> No: <answer>B</answer>", ("A", 0), 0),
        ("B", "<answer>B.</answer>", ("B.", 0), 0),
        ("B", "<answer>b</answer>", ("b", 0), 0),
        ("B", " B\n", (None, 0), 1),
        ("B", "The answer is B", (None, 0), 0),
        ("B", "<answer> </answer>B", (None, 0), 0),
        ("B", "<answer>B", (None, 0), 0),
        ("3.429", "<answer>3.43</answer>", ("3.43", 1), 1),
        ("4", "<answer>4.0</answer>", ("4.0", 0), 0),
        ("1000", "<answer>1,000</answer>", ("1,000", 0), 0),
        ("4", "<answer>4 m</answer>", ("4 m", 0), 0),
        ("4", "4", (None, 0), 1),
        ("no", "<answer>B</answer>", ("no", 1), 1),
        ("no", "<answer>No</answer>", ("no", 1), 1),
        ("no", "<answer>A</answer>", ("yes", 0), 0),
    ],
)
def test_protocol_grades(gold, reply, expected, bare):
    question = ask("videommmu", gold, OPTIONS if gold == "B" else ())
    assert grade(question, reply, TOC) == expected
    assert figures([question], [reply], TOC)["bare_answer_accuracy"] == bare


@pytest.mark.parametrize(("protocol", "form"), [(None, "{}"), (TOC, "<answer>{}</answer>")])
def test_videohallucer_worked_example(protocol, form):
    words = ["yes", "no", "yes", "yes", "no", "no", "no", "yes"]
    result = figures(pairs("temporal", 4), [form.format(word) for word in words], protocol)
    assert (result["basic_accuracy"], result["hallucinated_accuracy"]) == (0.5, 0.5)
    assert result["score"] == result["pair_accuracy"] == 0.25
    assert (result["yes_difference"], result["false_positive_ratio"]) == (-0.125, 0.25)


def test_videohallucer_averages_subsets_and_looks_only_for_the_gold_word():
    questions = pairs("temporal", 1) + pairs("object_relation", 3)
    result = figures(questions, ["YES and no"] * 2 + ["Eyes", "Nothing", None] * 2)
    assert result["score"] == 0.5
    assert result["by_subset"]["object_relation"]["pairs"] == 3
    assert grade(questions[0], "Eyes") == (None, 0)
    assert figures(questions[:2], ["yes", "no"])["false_positive_ratio"] is None


def test_videohallucer_gives_no_credit_for_words_in_the_reasoning():
    replies = ["<think>Yes or no?</think>Yes"] * 2
    assert figures(pairs("temporal", 1), replies)["hallucinated_accuracy"] == 0


def test_videohallucer_counts_repeated_pairs_and_drops_halves():
    right, wrong, half = (pairs("temporal", 3)[start : start + 2] for start in (0, 2, 4))
    questions = right * 3 + wrong + half[:1]
    assert rules_for(questions, None).headline(questions, [1] * 6 + [1, 0] + [1]) == 0.75


@pytest.mark.parametrize("protocol", [None, TOC])
def test_a_pair_on_two_videos_is_one_cluster(protocol):
    halves = [replace(q, video_id=name) for q, name in zip(pairs("s", 1), "ab", strict=True)]
    assert len(set(map(rules_for(halves, protocol).cluster, halves))) == 1


def test_own_breakdowns():
    questions = [ask("videomme", "A", OPTIONS, duration=d) for d in ("short", "short", "long")]
    assert figures(questions, ["A", "B", "A"])["by_duration"] == {
        "short": {"accuracy": 0.5, "total": 2},
        "long": {"accuracy": 1, "total": 1},
    }
    questions = [ask("tempcompass", "yes", task=task, dim="speed") for task in ("a", "b")]
    result = figures(questions, ["yes", "no"])
    assert result["by_dim"] == {"speed": {"accuracy": 0.5, "total": 2}}
    assert result["by_task_dim"]["a/speed"]["accuracy"] == 1


def test_score_reports_the_headline_and_the_bare_answers():
    questions = [replace(q, id=str(number)) for number, q in enumerate(pairs("temporal", 2))]
    replies = {"0": "<answer>A</answer>", "1": "no", "2": "<answer>yes</answer>"}
    result = score(questions, replies, TOC)
    assert (result["accuracy"], result["bare_answer_accuracy"]) == (0, 0.5)
    assert (result["correct"], result["unparsed"], result["missing"]) == (2, 1, 1)


def test_suite_averages():
    averages = suite_averages(dict(zip(SUITE, [0.5] * 6 + [0.15], strict=True)))
    assert averages["average_of_six"]["accuracy"] == 0.5
    assert averages["average_of_seven"]["accuracy"] == pytest.approx(0.45)
    averages = suite_averages({"videohallucer": 0.2})
    assert averages["average_of_six"]["accuracy"] is None
    assert averages["average_of_seven"]["missing"] == list(SUITE[:6])
