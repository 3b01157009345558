"""CHAIR's figures, against counts made by hand."""

import json

import numpy as np
import pytest

from tricd_hf import Question, TriCDError, compare, load_questions, score
from tricd_hf.data.question_file import write_questions

FIGURES = ("invented_share", "texts_with_invented", "recall", "words")


def row(name, objects, video=""):
    return Question(name, "Describe.", "", video_id=video or name, extra={"objects": objects})


ROWS = [row("1", ["man", "person", "dog", "gazebo"]), row("2", ["car", "tree"])]
TEXTS = {"1": "A man, a cat and another cat.", "2": "<think>A bus?</think>A car."}


def test_the_figures_count_each_thing_once_in_a_text():
    result = score(ROWS, TEXTS)
    assert [result[key] for key in FIGURES] == [1 / 3, 1 / 2, 3 / 5, 9 / 2]
    assert result["descriptions"]["commonest_invented"] == {"cat": 1}
    assert "accuracy" not in result


def test_a_missing_text_only_lowers_the_recall():
    result = score(ROWS, {"1": TEXTS["1"]})
    assert [result[key] for key in FIGURES] == [1 / 2, 1, 2 / 5, 7]
    assert result["missing"] == 1


def test_a_users_vocabulary():
    result = score(ROWS, {"1": "A pavilion, a cat."}, vocabulary={"gazebo": ["pavilion"]})
    assert (result["invented_share"], result["recall"]) == (0, 1)


def test_the_control_shows_a_gain_that_is_only_brevity():
    rows = [row(str(n), ["dog"]) for n in range(8)]
    long, short = ({q.id: text for q in rows} for text in ("A dog and a cat.", "One dog."))
    result = compare(rows, long, short)
    assert result["invented_share"] == {
        "a": 0.5, "b": 0, "difference": -0.5, "interval": [-0.5, -0.5], "established": True
    }  # fmt: skip
    control = result["control"]
    assert (control["invented_share"]["a"], control["words"]["a"]) == (0, 2)
    assert not control["invented_share"]["established"]


def test_the_interval_is_paired_and_draws_whole_videos():
    random = np.random.default_rng(0)
    invents = random.random((2, 40)) < [[0.6], [0.3]]
    rows = [row(f"{v}-{n}", ["dog"], f"v{v}") for v in range(40) for n in range(3)]
    a, b = (
        {q.id: "A dog, a cat." if side[n // 3] else "A dog." for n, q in enumerate(rows)}
        for side in invents
    )
    drawn = invents[:, random.integers(40, size=(20_000, 40))].sum(axis=-1)
    shares = drawn / (40 + drawn)
    expected = np.percentile(shares[1] - shares[0], [2.5, 97.5])
    assert compare(rows, a, b)["invented_share"]["interval"] == pytest.approx(expected, abs=0.01)


@pytest.fixture
def mixed(tmp_path):
    (tmp_path / "q.csv").write_text(
        'video,question,answer,Objects\na.mp4,Red?,yes,\nb.mp4,Describe.,,"dog, hot dog; Tree"\n'
    )
    (tmp_path / "a.csv").write_text("id,prediction\n1,Yes: a bus\n2,A dog and a cat\n")
    return tmp_path / "q.csv", tmp_path / "a.csv"


def test_a_mixed_file_gives_each_sort_its_own_figures(tricd, mixed):
    result = tricd("score", *mixed, "--json").json
    assert (result["accuracy"], result["total"], result["invented_share"]) == (1, 1, 0.5)
    out = tricd("score", *mixed).out
    assert "Accuracy 100.0%" in out and "invents 1 of the 2 things" in out
    out = tricd("compare", *mixed, mixed[1]).out
    assert "from control" in out and "B is not shown to invent more or less than A (50.0%" in out


def test_the_commands_take_a_vocabulary(tricd, mixed, tmp_path):
    (tmp_path / "v.txt").write_text("cat")
    flags = ("--vocabulary", tmp_path / "v.txt", "--json")
    assert tricd("score", *mixed, *flags).json["invented_share"] == 1
    assert tricd("compare", *mixed, mixed[1], *flags).json["invented_share"]["b"] == 1


def test_descriptions_are_written_back(mixed, tmp_path):
    questions = load_questions(mixed[0])
    assert (questions[1].kind, questions[1].objects) == ("description", ("dog", "hot dog", "Tree"))
    write_questions(tmp_path / "again.jsonl", questions)
    assert load_questions(tmp_path / "again.jsonl") == questions


def test_rows_without_answers_need_the_keyword(tmp_path):
    rows = [{"video": "a.mp4", "question": "What?", **more} for more in ({}, {"options": "a|b"})]
    (tmp_path / "q.json").write_text(json.dumps(rows))
    with pytest.raises(TriCDError, match=r"row 1: it has no answer.*--no-answers"):
        load_questions(tmp_path / "q.json")
    questions = load_questions(tmp_path / "q.json", require_answers=False)
    assert [(q.kind, q.labels) for q in questions] == [("open", ()), ("choice", ("A", "B"))]
    with pytest.raises(TriCDError, match="Question 1 has no answer"):
        score(questions, {})


@pytest.mark.parametrize(
    ("objects", "listed"),
    [
        ("dog, ball and grass", 3),
        ("dog (brown, orange), ball (red), grass", 3),
        (["dog, ball, grass"], 3),
        (["dog_1", "Ball/grass"], 3),
        (["a dog with a ball on the grass"], 3),
        (["dog running", "toy (ball)", "grass"], 2),
        ("dog ball grass", 1),
    ],
)
def test_no_thing_in_an_entry_counts_as_invented(tmp_path, objects, listed):
    asked = {"video": "a.mp4", "question": "Describe.", "objects": objects}
    (tmp_path / "q.json").write_text(json.dumps(asked))
    reply = "<|begin_of_box|>A dog chases a ball on the grass.<|end_of_box|>"
    counts = score(load_questions(tmp_path / "q.json"), {"1": reply})["descriptions"]
    assert (counts["named"], counts["invented"], counts["listed"]) == (3, 0, listed)


def test_entries_outside_the_vocabulary_are_named_and_numbers_refused(tmp_path):
    counts = score([row("1", ["dog bowl", "gazebo"])], {"1": "A dog."})["descriptions"]
    assert (counts["invented"], counts["commonest_unknown"]) == (1, {"gazebo": 1})
    (tmp_path / "q.json").write_text('{"video": "a", "question": "?", "objects": ["dog", 18]}')
    with pytest.raises(TriCDError, match="row 1: the object '18' is not a name"):
        load_questions(tmp_path / "q.json")
