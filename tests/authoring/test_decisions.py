from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from sklearn.metrics import cohen_kappa_score

from tests.authoring.footage import write_rows
from tricd_hf.authoring.agreement import agreement
from tricd_hf.authoring.decisions import apply_decisions, fingerprints, read_decisions
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError

MARKS = {"label_source": "model-labelled", "also_right": ["dark"]}
IS_IT_YES = "05d0560652fa"  # The fingerprint that release 0.1.0 gave to "Is it?", with yes.
QUESTIONS = [
    Question("1", "Is it?", "yes", extra=MARKS),
    Question("2", "What?", "A", options=("red", "blue", "green"), task="s_mcqa", extra=MARKS),
    Question("3", "Is it?", "no", extra=MARKS),
    Question("4", "Is it?", "no", extra=MARKS),
]


@pytest.mark.parametrize("seed", range(3))
def test_kappa_equals_scikit_learns_whatever_the_order_and_format(tricd, tmp_path, seed):
    rng = Random(seed)
    a = [rng.random() < 0.7 for _ in range(60)]
    b = [valid if rng.random() < 0.8 else not valid for valid in a]
    first = write_rows(
        tmp_path / "a.jsonl", [{"id": n, "valid": v} for n, v in enumerate([*a, True])]
    )
    spellings = {True: ["Yes", "TRUE", "1", "1.0"], False: ["no", "False", "0"]}
    lines = [f"{rng.choice(spellings[valid])};{n}" for n, valid in enumerate(b)]
    (tmp_path / "b.csv").write_text("\n".join(["Valid;ID", ";60", *rng.sample(lines, 60)]))
    result = tricd("build", "agreement", first, tmp_path / "b.csv", "--json").json
    assert result["kappa"] == pytest.approx(cohen_kappa_score(a, b))
    assert result["interval"][0] < result["kappa"] < result["interval"][1]
    assert [row["id"] for row in result["disagreements"]] == [
        str(n) for n in range(60) if a[n] != b[n]
    ]
    assert (result["total"], result["only_in_a"], result["only_in_b"]) == (60, 1, 0)


def test_kappa_is_undefined_when_all_verdicts_are_alike(tricd, tmp_path):
    file = write_rows(tmp_path / "a.jsonl", [{"id": n, "valid": True} for n in range(3)])
    assert tricd("build", "agreement", file, file, "--json").json["kappa"] is None
    assert "undefined" in tricd("build", "agreement", file, file).out
    with pytest.raises(TriCDError, match="share no question"):
        agreement(file, write_rows(tmp_path / "b.jsonl", [{"id": "x", "valid": True}]))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("1,maybe", "row 2: 'maybe' is neither"),
        ("1,yes\n1,no", "row 3: the id '1' is in row 2"),
        (",yes", "the id is empty"),
        ("1,", "holds no decisions"),
    ],
)
def test_unclear_decisions_are_refused(tmp_path, text, told):
    (file := tmp_path / "decisions.csv").write_text(f"id,valid\n{text}")
    with pytest.raises(TriCDError, match=told):
        read_decisions(file)


def test_decisions_from_a_spreadsheet(tmp_path):
    (file := tmp_path / "decisions.csv").write_text(
        'id,valid,corrected answer,corrected types\n1,yes\n2,yes,blue,"object, scene"\n3,no\n4,'
    )
    (accepted, corrected, undecided), counts = apply_decisions(QUESTIONS, [file])
    assert counts == {"accepted": 1, "corrected": 1, "rejected": 1, "undecided": 1}
    assert accepted.extra == MARKS | {"label_source": "reviewed"}
    assert (corrected.answer, corrected.task) == ("B", "c_mcqa")
    assert corrected.extra == {"label_source": "reviewed"}
    assert undecided == QUESTIONS[3]


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ({"id": "9"}, "no question has the id '9'"),
        ({"id": "1", "corrected_answer": "B"}, "does not fit"),
        ({"id": "2", "corrected_answer": "D"}, "none of the options"),
        ({"id": "2", "corrected_video": "x.mp4"}, "not video"),
        ({"id": "2", "format_version": 3}, "Upgrade"),
        ({"id": "2", "corrected_options": "blue|red|green"}, "'red', has moved"),
        ({"id": "2", "answer": "B"}, "corrected_answer"),
        ({"id": "2", "options": "red|blue|pink"}, "corrected_options"),
        ({"id": "1", "question": "Is it not?"}, "corrected_question"),
        ({"id": "1", "valid": 0, "corrected_answer": "no"}, "both rejected and corrected"),
        ({"id": "3"}, "an earlier file decides otherwise"),
    ],
)
def test_decisions_that_do_not_fit_are_refused(tmp_path, row, told):
    earlier = write_rows(tmp_path / "a.jsonl", [{"id": "3", "valid": False}])
    with pytest.raises(TriCDError, match=f"b.jsonl, row 1: .*{told}"):
        apply_decisions(
            QUESTIONS, [earlier, write_rows(tmp_path / "b.jsonl", [{"valid": 1} | row])]
        )


def test_a_sheet_may_repeat_the_questions_and_a_correction_needs_no_verdict(tmp_path):
    (file := tmp_path / "decisions.csv").write_text(
        "id,question,options,answer,valid,corrected_answer\n"
        "1,is it ?,,TRUE,,no\n2,What?,A. red | B. blue | C. green,red,yes,"
    )
    (first, *_), counts = apply_decisions(QUESTIONS, [file])
    assert first.answer == "no"
    assert counts == {"accepted": 1, "corrected": 1, "rejected": 0, "undecided": 2}


def test_rejecting_everything_gives_no_empty_file(tmp_path):
    file = write_rows(tmp_path / "a.jsonl", [{"id": q.id, "valid": False} for q in QUESTIONS])
    with pytest.raises(TriCDError, match="none is left"):
        apply_decisions(QUESTIONS, [file])


@pytest.mark.parametrize(
    ("name", "text", "left"),
    [
        # As every version of the page writes it.
        ("a.jsonl", '{"id":"1","valid":true,"fingerprint":"FP","corrected_rationale":""}', ""),
        ("a.jsonl", '{"id":"1","valid":true,"fingerprint":"FP","corrected_rationale":null}', "Why"),
        ("a.jsonl", '{"id":"1","valid":true,"corrected_rationale":""}', "Why"),
        ("a.csv", "id,valid,fingerprint,corrected_rationale\n1,yes,FP,", "Why"),
    ],
)
def test_the_page_deletes_a_rationale_and_an_empty_cell_does_not(tmp_path, name, text, left):
    question = Question("1", "Is it?", "yes", rationale="Why")
    (file := tmp_path / name).write_text(text.replace("FP", IS_IT_YES))
    [kept], _ = apply_decisions([question], [file])
    assert kept.rationale == left


def test_decisions_of_format_1_apply_where_they_can_mean_only_one_clip(tmp_path):
    def applied(*clips):
        asked = [Question(name, "Is it?", "yes", Path(video), video) for name, video in clips]
        row = {"valid": True, "fingerprint": IS_IT_YES, "format_version": 1}
        file = write_rows(tmp_path / "a.jsonl", [{"id": name} | row for name, _ in clips])
        return [question.id for question in apply_decisions(asked, [file])[0] if question.extra]

    assert applied(("1", "a.mp4")) == ["1"]
    assert applied(("1", "a.mp4"), ("b-1", "b.mp4")) == ["b-1"]
    with pytest.raises(TriCDError, match="delete their fingerprints"):
        applied(("1", "a.mp4"), ("2", "b.mp4"))


def test_a_fingerprint_covers_all_that_is_shown_and_no_name(tmp_path):
    for name, content in (("a", b"one"), ("b", b"two"), ("copy", b"one")):
        (tmp_path / name).write_bytes(content)
    question = Question("1", "Describe.", "", tmp_path / "a", extra={"objects": ["dog"]})

    def fingerprint(**changes):
        return fingerprints([replace(question, **changes)]).popitem()[1]

    assert fingerprint() == fingerprint(id="2", video=tmp_path / "copy", video_id="copy")
    changes = {"video": tmp_path / "b", "start": 1, "end": 1, "extra": {"objects": ["cat"]}}
    changes |= {"question": "Tell.", "rationale": "Why", "types": ("scene",)}
    assert fingerprint() not in [fingerprint(**{name: value}) for name, value in changes.items()]
    assert len(set(fingerprints([question, replace(question, id="2")]).values())) == 2


def test_reviews_of_two_batches_with_the_same_ids_are_not_compared(tmp_path):
    files = [
        write_rows(tmp_path / f"{n}.jsonl", [{"id": 1, "valid": True, "fingerprint": n * 16}])
        for n in "ab"
    ]
    with pytest.raises(TriCDError, match="share no question"):
        agreement(*files)


def test_the_fingerprint_of_format_2_stays_as_it_is(tmp_path):
    """If it changes, the decisions that users have downloaded no longer apply."""
    (tmp_path / "a").write_bytes(b"one")
    assert fingerprints([Question("1", "Is it?", "yes", tmp_path / "a")]) == {
        "1": "5f4276900444c77f"
    }
