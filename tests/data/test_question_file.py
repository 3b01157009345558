import csv
import datetime
import io
import json
from dataclasses import replace

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from tricd_hf.data import tables
from tricd_hf.data.answer_file import read_answers
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import read_questions, write_questions
from tricd_hf.errors import TriCDError

GRID = [
    ["id", "video", "question", "A", "B", "C", "answer", "category", "note"],
    ["007", "clips/a.mp4", 'Is it "red", or; not?', "", "", "", "yes", "colour", "1.50"],
    ["8", "clips/a.mp4", "谁在跑？", "None", "NA", "J. Smith", "B", "action", "x"],
    ["9", "b.mp4", "How many\nballs?", "", "", "", "2.5", "count", "y"],
]
RECORDS = [dict(zip(GRID[0], row, strict=True)) for row in GRID[1:]]


def expected(folder):
    questions = [
        Question("007", GRID[1][2], "yes", task="s_ynqa"),
        Question("8", "谁在跑？", "B", options=("None", "NA", "J. Smith"), task="s_mcqa"),
        Question("9", "How many\nballs?", "2.5", task="number"),
    ]
    return [
        replace(q, video=folder / r[1], video_id=r[1], types=(r[7],), extra={"note": r[8]})
        for q, r in zip(questions, GRID[1:], strict=True)
    ]


def as_csv(grid, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(grid)
    return text.getvalue().encode(encoding)


def as_xlsx(*grids, formats=()):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for grid in grids:
        sheet = book.create_sheet()
        for row in grid:
            sheet.append(row)
    for cell, number_format in formats:
        sheet[cell].number_format = number_format
    book.save(data)
    return data.getvalue()


def as_parquet(records):
    data = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), data)
    return data.getvalue()


def as_lines(records, end="\n"):
    return "".join(json.dumps(record, ensure_ascii=False) + end for record in records).encode()


MESSY = [
    ["My questions, v2"],
    [],
    [f" {t.upper()} " for t in GRID[0]],
    GRID[1],
    [""] * 9,
    *GRID[2:],
]
FILES = {
    "plain.csv": as_csv(GRID),
    "excel.CSV": as_csv(MESSY, "utf-8-sig", delimiter=";", lineterminator="\r\n"),
    "unicode.txt": as_csv(GRID, "utf-16", delimiter="\t"),
    "tabs.tsv": as_csv(MESSY, delimiter="\t"),
    "joined.csv": as_csv([*GRID[:2], GRID[0], *GRID[2:]]),
    "trailing.csv": as_csv([[*row, ""] for row in GRID]),
    "book.xlsx": as_xlsx([["Read me"]], MESSY),
    "table.parquet": as_parquet(RECORDS),
    "lines.jsonl": b"\xef\xbb\xbf" + as_lines(RECORDS, "\r\n\r\n"),
    "lines.json": as_lines(RECORDS),
    "list.json": json.dumps(RECORDS, indent=1).encode(),
    "wrapped.json": json.dumps({"version": 1, "questions": RECORDS}, indent=1).encode(),
    "one_line.json": json.dumps({"questions": RECORDS}).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_questions(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert read_questions(tmp_path / name) == expected(tmp_path)


def read_one(folder, **cells):
    path = folder / "q.jsonl"
    path.write_bytes(as_lines([{"video": "a.mp4", "question": "?", "answer": "yes", **cells}]))
    return read_questions(path)[0]


@pytest.mark.parametrize(
    "options",
    [
        ["left", "right"],
        ["left", "right", None, ""],
        ["A. left", "B. right"],
        ["(b) right", "(a) left"],
        {"A": "left", "B": "right", "C": ""},
        '["left", "right"]',
        "['left', 'right']",
        "left | right",
        "left\nright",
        "A. left B. right",
        "A) left, B) right",
        "a) left b) right",
        "['left'\n 'right']",
        "('left', 'right')",
        "A - left|B - right",
        ["[A] left", "Option B: right"],
    ],
)
@pytest.mark.parametrize("answer", ["B", "b", "(B)", "Right", "B. right"])
def test_ways_to_write_options_and_their_answer(tmp_path, options, answer):
    question = read_one(tmp_path, options=options, answer=answer)
    assert (question.options, question.answer) == (("left", "right"), "B")


@pytest.mark.parametrize(
    ("cells", "field", "value"),
    [
        ({}, "id", "1"),
        ({"id": 7.0}, "id", "7"),
        ({"answer": " No. "}, "answer", "no"),
        ({"answer": True}, "answer", "yes"),
        ({"answer": "是"}, "answer", "yes"),
        ({"answer": 0}, "answer", "0"),
        ({"answer": "2,5"}, "answer", "2.5"),
        ({"answer": "1,234.5"}, "answer", "1234.5"),
        ({"answer": "Paris", "kind": "text"}, "kind", "text"),
        ({"options": float("nan")}, "options", ()),
        ({"options": [1, 2], "answer": 2}, "answer", "B"),
        ({"options": ["J. Doe", "K. Roe"], "answer": "A"}, "options", ("J. Doe", "K. Roe")),
        ({"options": list(map(str, range(26))), "answer": "z"}, "answer", "Z"),
        ({"Option A": "x", "option_b": "y", "answer": "A"}, "options", ("x", "y")),
        ({"options": ["x", "None of the above"], "answer": "A"}, "adversarial", True),
        ({"options": ["x", "None"], "answer": "A"}, "adversarial", False),
        ({"adversarial": "FALSE"}, "adversarial", False),
        ({"types": "action; camera"}, "task", "c_ynqa"),
        ({"category": "Film, TV"}, "types", ("Film, TV",)),
        ({"task": "S_YNQA"}, "task", "s_ynqa"),
        ({"start": "1:15,5"}, "start", 75.5),
        ({"video": "clips\\a.mp4"}, "video_id", "clips/a.mp4"),
        ({"video": "./a.mp4"}, "video_id", "a.mp4"),
        ({"question_id": "q7"}, "id", "q7"),
        ({"types": "['object' 'action']"}, "types", ("object", "action")),
        ({"types": "[object, action]"}, "types", ("object", "action")),
        ({"types": "", "category": "object"}, "types", ("object",)),
        ({"(A)": "1", "(B)": "2", "answer": "2"}, "answer", "B"),
        ({"options": "A. Mr B. Li|B. Al", "answer": "A"}, "options", ("Mr B. Li", "Al")),
        ({"question": "Is it 0 or 1?", "answer": 1, "task": "number"}, "answer", "1"),
        ({"video_id": "v1"}, "video_id", "v1"),
        ({"x": 1, "Y": [2]}, "extra", {"x": 1, "y": [2]}),
    ],
)
def test_cells(tmp_path, cells, field, value):
    assert getattr(read_one(tmp_path, **cells), field) == value


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"answer": "maybe"}, "not yes, no or a number"),
        ({"answer": "B"}, "no options"),
        ({"answer": "1,234"}, "two ways"),
        ({"answer": "", "solution": "yes"}, "it has no answer. Its columns: .*solution"),
        ({"video": None}, "video is empty"),
        ({"options": ["x", "y"], "answer": "C"}, "none of the options"),
        ({"options": ["x", "y"], "answer": 1}, "none of the options"),
        ({"options": ["x", "x"], "answer": "x"}, "several of the options"),
        ({"options": ["x", "y"], "answer": "A. y"}, "none of the options"),
        ({"options": ["x", "", "z"], "answer": "C"}, "option B is empty"),
        ({"options": "x y", "answer": "A"}, "only one option"),
        ({"options": "A. Mr B. Li B. Al", "answer": "B"}, "do not run A, B, C"),
        ({"a1": "x", "a2": "y", "answer": 1}, "'a1' seems to hold options"),
        ({"a0": "x", "a1": "y", "answer": 2}, "no column a2"),
        ({"candidates": ["1", "2"], "answer": "2"}, "seems to hold options"),
        ({"question": "Is there a dog?", "answer": 1}, "seems to ask for yes or no"),
        ({"options": list(range(27)), "answer": "A"}, "limit is 26"),
        ({"a": "x", "b": "y", "d": "z", "answer": "A"}, "option C is empty"),
        ({"start": 5, "end": 2}, "before the start"),
        ({"start": "soon"}, "not a time"),
        ({"adversarial": "perhaps"}, "neither true nor false"),
        ({"Answer": "no"}, "used twice"),
    ],
)
def test_unclear_cells_name_the_file_and_row(tmp_path, cells, message):
    with pytest.raises(TriCDError, match=f"q.jsonl, row 1: .*{message}"):
        read_one(tmp_path, **cells)


HEADER = b"Title\n\nid,video,question,answer\n1,a.mp4,Red?,yes\n"


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("q.csv", HEADER + b"1,a.mp4,Blue?,no\n", "row 5: duplicate id '1', first used in row 4"),
        ("q.csv", HEADER + b"2,a.mp4,Big, red?,no\n", "row 5: it has more cells"),
        ("q.csv", HEADER + b'2,a.mp4,"Red?,no\n3,a.mp4,Big?,no\n', "row 5: a quote"),
        ("q.csv", HEADER + "2,a.mp4,红色?,no\n".encode("gbk"), "row 5: the text is not UTF-8"),
        ("q.csv", b"clip;question;answer\n", "no header .* has: clip, question, answer"),
        ("q.csv", b"video,question,answer,Answer\n", "row 1: .*used twice"),
        ("q.csv", b"video,question,gold\na.mp4,Red?,no\n", "row 2: .*the column answer"),
        ("q.csv", b"", "no questions"),
        ("q.jsonl", as_lines(RECORDS) + b'{"id": "10", "vid', "row 4: broken JSON"),
        ("q.jsonl", b'{"id": 1,\n' + as_lines(RECORDS), "row [12]: broken JSON"),
        ("q.jsonl", as_lines([RECORDS[0], {"video": "a"}]), "row 2: it has no question"),
        ("q.jsonl", as_lines([RECORDS[0], "text"]), "row 2: a row must be an object"),
        ("q.xlsx", as_xlsx(GRID, GRID), "several sheets"),
        ("q.xlsx", b"text", "not an Excel workbook"),
        ("q.parquet", b"text", "not a whole Parquet file"),
        ("q.pkl", b"", "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_files(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(TriCDError, match=f"{name}.*{message}"):
        read_questions(tmp_path / name)


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    (tmp_path / "q.csv").write_bytes(as_csv(GRID))
    with pytest.raises(TriCDError, match="over the limit"):
        read_questions(tmp_path / "q.csv")


def test_numbers_in_a_workbook_read_as_they_are_shown(tmp_path):
    grid = [["id", "video", "question", "A", "B", "answer"], [7, "a.mp4", "?", 0.5, 0.1 + 0.2, "a"]]
    (tmp_path / "q.xlsx").write_bytes(as_xlsx(grid, formats=[("A2", "000"), ("D2", "0%")]))
    [question] = read_questions(tmp_path / "q.xlsx")
    assert (question.id, question.options) == ("007", ("50%", "0.3"))


def test_a_time_typed_into_a_workbook_is_minutes_and_seconds(tmp_path):
    grid = [["video", "question", "answer", "start"], ["a.mp4", "?", "no", datetime.time(1, 15)]]
    (tmp_path / "q.xlsx").write_bytes(as_xlsx(grid, formats=[("D2", "h:mm")]))
    assert read_questions(tmp_path / "q.xlsx")[0].start == 75


def test_joined_files_with_groups_in_another_letter_case(tmp_path):
    header = "video,question,answer,category,domain\n"
    parts = [f"{header}a.mp4,?,no,{groups}\n" for groups in ("Action,real", "action,REAL")]
    (tmp_path / "q.csv").write_bytes(b"".join(part.encode("utf-8-sig") for part in parts))
    questions = read_questions(tmp_path / "q.csv")
    assert [(q.types, q.domain) for q in questions] == [(("Action",), "real")] * 2


def test_a_table_that_says_there_was_no_error(tmp_path):
    (tmp_path / "a.csv").write_text("id,prediction,error\n007,yes,False\n8,B,None\n9,2,timeout\n")
    assert read_answers(tmp_path / "a.csv", expected(tmp_path)) == {"007": "yes", "8": "B", "9": ""}


def test_a_chat_message_as_the_prediction(tmp_path):
    row = {"id": "007", "prediction": {"role": "assistant", "content": "No."}}
    (tmp_path / "a.jsonl").write_bytes(as_lines([row]))
    assert read_answers(tmp_path / "a.jsonl", expected(tmp_path)) == {"007": "No."}


def test_written_questions_come_back(tmp_path):
    base = Question("", "?", "A", video_id="v", task="t")
    questions = [
        *expected(tmp_path),
        replace(base, id="a", options=("A. Lincoln", "B. Obama"), start=0.0, end=2.5),
        replace(base, id="b", options=("", ""), adversarial=True, rationale="why\u2028not"),
        replace(base, id="c", options=("x", "All of the above"), extra={"category": [1, None]}),
        replace(base, id="d", answer="Paris", domain="real"),
        *(replace(base, id=text, answer=text) for text in ("1,200", "1,5", "1_000", "12")),
    ]
    write_questions(tmp_path / "out/q.jsonl", questions)
    assert read_questions(tmp_path / "out/q.jsonl") == questions
    assert b'"video": "../clips/a.mp4"' in (tmp_path / "out/q.jsonl").read_bytes()


def test_answers(tmp_path):
    rows = [
        {"id": "007", "prediction": " Yes\n", "tools": ["blur"]},
        {"id": 8, "prediction": "B", "error": "unreadable video"},
        {"ID": "9", "prediction": None},
    ]
    (tmp_path / "a.jsonl").write_bytes(as_lines(rows))
    replies = read_answers(tmp_path / "a.jsonl", expected(tmp_path))
    assert replies == {"007": " Yes\n", "8": "", "9": ""}


@pytest.mark.parametrize(
    ("rows", "message"),
    [(b"7,yes", "row 2: no question has the id '7'"), (b"8,A\n8,B", "row 3: duplicate id '8'")],
)
def test_answers_with_wrong_ids(tmp_path, rows, message):
    (tmp_path / "a.csv").write_bytes(b"id,prediction\n" + rows)
    with pytest.raises(TriCDError, match=f"a.csv, {message}"):
        read_answers(tmp_path / "a.csv", expected(tmp_path))


def test_real_clips(shared):
    questions = read_questions(shared / "real-clips/test.jsonl")
    assert (len(questions), len({q.video_id for q in questions})) == (630, 100)
    assert all(question.video.is_file() for question in questions)
