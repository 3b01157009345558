from collections import Counter
from dataclasses import replace

import pytest

from tricd_hf.authoring.inject import inject
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import read_questions, write_questions
from tricd_hf.text.options import adversarial_option

ALL, NONE = "All others are correct", "None of the others is correct"


def choices(count, size=3, spares=0, text="What is there?"):
    """The answer is always A, and true options start with "real"."""
    options = ("real 0", *(f"fake {n}" for n in range(1, size)))
    extra = {"also_right": [f"real {n + 1}" for n in range(spares)]}
    return [
        Question(f"{size}-{spares}-{n}", text, "A", video_id=str(n), options=options, extra=extra)
        for n in range(count)
    ]


def true_answer(question):
    real = [place for place, option in enumerate(question.options) if option.startswith("real")]
    if ALL in question.options and len(real) == len(question.options) - 1:
        real = [question.options.index(ALL)]
    (place,) = real or [question.options.index(NONE)]
    return question.labels[place]


@pytest.mark.parametrize("size", [3, 4, 5])
def test_each_kind_is_true_and_the_answer_at_chance_in_every_place(size):
    changed, _ = inject(choices(4 * size**2, size, spares=size - 2), 1, seed=size)
    assert all(q.answer == true_answer(q) and len(set(q.options)) == size for q in changed)
    for text in (ALL, NONE):
        places = Counter((q.options.index(text), q.answer) for q in changed if text in q.options)
        assert list(places.values()) == [2] * size**2


def test_a_lone_question_has_the_right_odds_too():
    answers = Counter(
        question.options[question.labels.index(question.answer)] == NONE
        for seed in range(900)
        for question in inject(choices(1), 1, seed)[0]
    )
    assert 260 < answers[True] < 340


def test_all_is_used_only_where_it_could_be_true():
    questions = choices(12, spares=1) + choices(30) + choices(30, size=4, spares=1)
    changed, counts = inject(questions, 1, 0)
    assert {q.id for q in changed if ALL in q.options} == {q.id for q in questions[:12]}
    assert counts["all"] == {"added": 12, "is_answer": 4}
    assert all(question.answer == true_answer(question) for question in changed)


def test_the_share_is_met_once_and_the_rest_is_untouched(tricd, tmp_path):
    questions = [*choices(100), Question("yn", "Is it?", "yes", video_id="v")]
    before, after = tmp_path / "before.jsonl", tmp_path / "after.jsonl"
    write_questions(before, questions)
    assert "also_right" in tricd("build", "inject", before, "--out", after).out
    pairs = list(zip(read_questions(before), read_questions(after), strict=True))
    assert Counter(new.adversarial if new != old else None for old, new in pairs) == {
        True: 27,
        None: 74,
    }
    assert "already exists" in tricd("build", "inject", before, "--out", after).err
    again = ["build", "inject", after, "--out", tmp_path / "again.jsonl"]
    assert "0.15" in tricd(*again, "--share", 27).err
    assert tricd(*again, "--json").json["injected"] == 0


@pytest.mark.parametrize(
    "changes",
    [
        {"options": ("left", "right")},
        {"options": ("red", "blue", "Both A and B")},
        {"options": ("red", "Red.", "blue")},
        {"options": ("red", "blue", "None of the above")},
        {"options": ("red", "blue", "Both (A) and (B)")},
        {"options": ("red", "blue", "None of them")},
        {"options": ("red", "blue", "Neither")},
        {"options": ("red", "blue", "Something else.")},
        {"options": ("red", "blue", "Another colour")},
        {"options": ("红色", "蓝色", "其他")},
        {"options": ("rot", "blau", "Keine der anderen ist richtig")},
        {"extra": {"also_right": "Fake 1."}},
        {"extra": {"also_right": "B"}},
        {"question": "Which of these happens first?"},
        {"question": "Which event happens earlier than the others?"},
        {"question": "Which of the three is the largest?"},
        {"question": "Welche dieser Aktionen passiert zuerst?"},
        {"question": "Что из перечисленного происходит раньше всего?"},
        {"question": "次のうち、最初に起こるのはどれですか。"},
        {"question": "Which of the following is closest to the door?"},
        {"question": "以下哪个动作最先发生？"},
    ],
)
def test_questions_that_would_become_false_are_left_alone(changes):
    questions = [replace(question, **changes) for question in choices(3)]
    assert inject(questions, 1, 0)[0] == questions


def test_unreviewed_spares_take_the_review_mark_away():
    questions = choices(18, spares=1, text="Which of the following best describes it?")
    questions = [replace(q, extra={**q.extra, "label_source": "reviewed"}) for q in questions]
    marks = Counter(
        ("real 1" in q.options, q.extra["label_source"]) for q in inject(questions, 1, 0)[0]
    )
    assert marks == {(True, "model-labelled"): 3, (False, "reviewed"): 15}


def test_the_option_is_in_the_questions_language(tricd, tmp_path):
    for question in inject(choices(4, spares=1, text="画面里有什么？"), 1, 0)[0]:
        assert question.options[adversarial_option(question.options)].startswith("其余")
    write_questions(greek := tmp_path / "greek.jsonl", choices(3, text="Τι υπάρχει εκεί;"))
    command = ["build", "inject", greek, "--out", tmp_path / "out.jsonl", "--share", 1]
    assert "--none-text" in tricd(*command).err
    assert tricd(*command, "--all-text", "Όλες", "--none-text", "Καμία").code == 0
    rule = tricd("build", "audit", tmp_path / "out.jsonl", "--json").json["blind_rules"]
    assert (rule["adversarial_option"]["correct"], rule["adversarial_option"]["total"]) == (1, 3)


@pytest.mark.parametrize("cell", ["-", "N/A", "none", "null", "A", "real 1|Real 1.|n/a"])
def test_a_placeholder_or_a_second_spelling_is_no_spare(cell):
    size = 4 if "|" in cell else 3
    questions = [replace(q, extra={"also_right": cell}) for q in choices(12, size)]
    _, counts = inject(questions, 1, 0)
    assert (counts["all"]["added"], counts["none"]["added"]) == (0, 12)


def test_ordinary_options_that_start_like_a_catch_all_are_fit():
    options = ("All the men sit", "Both of the dogs run", "Other people wave")
    assert inject([replace(choices(1)[0], options=options)], 1, 0)[1]["injected"] == 1


@pytest.mark.parametrize(
    ("language", "text"), [("en-US", NONE), ("British English", NONE), ("zh_CN", "其余选项都错误")]
)
def test_a_language_may_name_its_region(language, text):
    (question,), _ = inject([replace(choices(1)[0], extra={"language": language})], 1, 0)
    assert text in question.options
