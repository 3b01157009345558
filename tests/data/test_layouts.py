"""Other projects' question files, and replies as other tools save them."""

import csv
import json

import pandas as pd
import pytest

from tricd_hf import TriCDError, load_questions, read_answers


def save(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_nextqa(tmp_path):
    (tmp_path / "7.mp4").touch()
    (tmp_path / "val.csv").write_text(
        "video,question,answer,qid,type,a0,a1,a2\n7,how many,2,0,DC,2,1,3\n8,why,0.0,0,CW,x,y,z\n"
    )
    first, second = load_questions(tmp_path / "val.csv")
    assert (first.id, first.options, first.answer) == ("7_0", ("2", "1", "3"), "C")
    assert (first.video, first.video_id, first.types) == (tmp_path / "7.mp4", "7", ("DC",))
    assert (second.id, second.answer) == ("8_0", "A")


def test_a_users_own_columns_of_those_names_stay_extra(tmp_path):
    extra = {"a0": "x", "qid": 5, "type": "t", "image": "i.png", "text": "t", "label": "no"}
    (tmp_path / "v").mkdir()
    (tmp_path / "v.mp4").touch()
    row = {"video": "v", "question": "?", "answer": 0, "task": "number", **extra}
    [question] = load_questions(save(tmp_path / "q.json", {"text": "a note", "rows": [row]}))
    assert (question.id, question.answer, question.extra) == ("5", "0", extra)
    assert question.video == tmp_path / "v"


def test_pope(tmp_path):
    row = {"question_id": 3, "image": "a.jpg", "text": "Is there a kite?", "label": "no"}
    [q] = load_questions(save(tmp_path / "pope.json", row))
    assert (q.id, q.video.name, q.question, q.answer) == ("3", "a.jpg", "Is there a kite?", "no")


def test_activitynet(tmp_path, tricd):
    (tmp_path / "v_x.mkv").touch()
    asked = [{"video_name": "x", "question": "what", "question_id": f"v_x_{n}"} for n in range(3)]
    right = [{"question_id": f"v_x_{n}", "answer": a} for n, a in enumerate(["no", "2", "red"])]
    path, second = save(tmp_path / "val_q.json", *asked), save(tmp_path / "b.json", *right[::-1])
    replies = save(tmp_path / "r.json", {"id": "v_x_2", "prediction": "Red."})
    assert "--references" in tricd("score", path, replies).err
    assert tricd("score", path, replies, "--references", second, "--json").json["correct"] == 1
    second.rename(tmp_path / "val_a.json")
    questions = load_questions(path)
    assert [q.kind for q in questions] == ["yes_no", "number", "text"]
    assert questions[0].video == tmp_path / "v_x.mkv"
    with pytest.raises(TriCDError, match=r"row 3: .* has no answer to 'v_x_2'"):
        load_questions(path, references=save(second, *right[:2]))


@pytest.fixture
def questions(tmp_path):
    rows = [
        {"id": name, "video": "a.mp4", "question": f"Is it {name}?", "answer": answer}
        for name, answer in (("red", "yes"), ("dore\u0301", "no"))
    ]
    return load_questions(save(tmp_path / "q.jsonl", *rows))


def test_a_log_of_lmms_eval(tmp_path, questions):
    log = save(
        tmp_path / "log.jsonl",
        {"doc_id": 1, "target": "No", "filtered_resps": ["No"]},
        {"doc_id": 0, "doc": {"question": "Is it red?"}, "filtered_resps": "Yes"},
    )
    assert read_answers(log, questions) == {"red": "Yes", "dore\u0301": "No"}


@pytest.mark.parametrize(
    "row",
    [
        {"doc_id": 2},
        {"doc_id": -1},
        {"doc_id": 0, "target": "no"},
        {"doc_id": 0, "doc": {"question": "Is it big?"}},
    ],
)
def test_a_log_of_other_questions_is_refused(tmp_path, questions, row):
    with pytest.raises(TriCDError, match=r"row 1: .*belong to this question set"):
        read_answers(save(tmp_path / "log.jsonl", row | {"filtered_resps": ["No"]}), questions)


USER, ASSISTANT = {"role": "user", "content": "Yes?"}, {"role": "assistant", "content": "No"}
PARTS = [{"type": "thinking", "thinking": "Yes"}, {"type": "text", "text": "No"}]


@pytest.mark.parametrize(
    ("prediction", "reply"),
    [
        ({"role": "assistant", "content": PARTS}, "No"),
        (PARTS, "No"),
        ([USER, ASSISTANT], "No"),
        (str([USER, ASSISTANT]), "No"),
        ([{"generated_text": [USER, ASSISTANT]}], "No"),
        ({"choices": [{"message": ASSISTANT}]}, "No"),
        ([ASSISTANT, USER], ""),
        ({"answer": "no", "choices": ["a"]}, '{"answer": "no", "choices": ["a"]}'),
        ("No \ud83d", "No \ufffd"),
    ],
)
def test_a_reply_is_unwrapped(tmp_path, questions, prediction, reply):
    path = save(tmp_path / "a.jsonl", {"id": "dor\xe9", "prediction": prediction})
    assert read_answers(path, questions) == {"dore\u0301": reply}


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "json"])
def test_a_result_file_of_vlmevalkit(tmp_path, tricd, suffix):
    """The rows are in the layouts of Video-MME, MVBench, TempCompass and an image benchmark."""
    table = pd.DataFrame(
        [
            (7, "a", "Who?", "['A. A man', 'B. A dog']", "B", "B. A dog", "who"),
            (0, "b.mp4", "Which letter?", "['b', 'a']", "a", "(B) a", "letter"),
            (
                1,
                "c",
                "Which?",
                "['Caption A: Up', 'Caption B: Down.']",
                "Caption A: Up",
                "B",
                "c",
            ),
            (2, "c", "Is it red?", None, "yes", "Failed to obtain answer via API.", "yes_no"),
        ],
        columns=["index", "video", "question", "candidates", "answer", "prediction", "task_type"],
    )
    path = tmp_path / f"result.{suffix}"
    write = {
        "tsv": lambda rows: rows.to_csv(path, sep="\t", index=False, quoting=csv.QUOTE_ALL),
        "xlsx": lambda rows: rows.to_excel(path, index=False),
        "json": lambda rows: path.write_text(json.dumps(rows.to_dict("records"), indent=4)),
    }[suffix]
    for rows, videos in ((table, 3), (table.drop(columns="video"), 4)):
        write(rows)
        result = tricd("score", path, "--json").json
        assert [result[key] for key in ("correct", "unparsed", "videos")] == [2, 1, videos]
        assert result["by_type"]["letter"]["correct"] == 1


def test_an_index_is_a_place_only_where_the_question_agrees(tmp_path, questions):
    row = {"index": 0, "question": "Is it red?", "prediction": "Yes"}
    assert read_answers(save(tmp_path / "a.json", row), questions) == {"red": "Yes"}
    for wrong in (row | {"index": 1}, {"index": 0, "prediction": "Yes"}):
        with pytest.raises(TriCDError, match=r"row 1: .*index"):
            read_answers(save(tmp_path / "a.json", wrong), questions)


def test_a_files_own_answers_win_over_those_beside_it(tmp_path):
    row = {"id": 1, "video": "a.mp4", "question": "Red?"}
    save(tmp_path / "val_a.json", {"id": 1, "answer": "no"})
    assert load_questions(save(tmp_path / "val_q.json", row | {"answer": "yes"}))[0].answer == "yes"
    with pytest.raises(TriCDError, match="row 2: it has no answer"):
        load_questions(save(tmp_path / "val_q.json", row | {"answer": "yes"}, row | {"id": 2}))
