"""Users' text stays text on its way to the terminal."""

import io
import json
import sys

import pytest
from rich.table import Table
from rich.text import Text

from tricd_hf import load_questions
from tricd_hf.cli.output import show_result
from tricd_hf.display import TextTable
from tricd_hf.progress import note, track

ODD = "a\x1b[2J\x9b\x07\ud83c[/b]z"


def test_no_escape_is_printed_as_it_is(capsys):
    own = Table("x" * 40)
    own.add_row(ODD)
    own.add_row(Text(ODD))
    show_result(False, None, ODD, TextTable([ODD], [[[ODD]]]), own)
    note(ODD)
    list(track([1], ODD))
    show_result(True, {ODD: 1})
    out, err = capsys.readouterr()
    assert not set("\x1b\x9b\x07") & set(out + err)
    assert out.count(r"a\x1b[2J\x9b\x07\ud83c[/b]z") == 4
    assert json.loads(out[out.index("{") :]) == {ODD: 1}


def test_prose_keeps_an_empty_column_and_a_text_without_spaces(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    show_result(
        False, None, TextTable(["", "plain", "auto"], [[["answer", "", "狗" * 50]]], is_prose=True)
    )
    out = capsys.readouterr().out
    assert "plain" in out and out.count("狗") == 50


@pytest.mark.parametrize("name", ["颜色", "durée"])
def test_an_output_that_is_not_utf8(monkeypatch, name):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    show_result(False, None, TextTable(["group"], [[[name]]]))
    show_result(True, {name: 1})
    shown, _, rest = sys.stdout.buffer.getvalue().partition(b"{")
    assert name.encode("cp1252", "backslashreplace") in shown
    assert json.loads(b"{" + rest) == {name: 1}


def test_two_spellings_of_an_accent_are_one_group_and_one_answer(tricd, tmp_path):
    names = ["dure\u0301e", "Dur\xe9e"]
    rows = "".join(f"a.mp4,?,{name},text,{name},{name}\n" for name in names)
    (tmp_path / "q.csv").write_bytes(f"video,question,answer,kind,category,domain\n{rows}".encode())
    (tmp_path / "a.csv").write_bytes(f"id,prediction\n1,{names[1]}\n2,{names[0]}".encode())
    result = tricd("score", tmp_path / "q.csv", tmp_path / "a.csv", "--json").json
    for grouping in ("by_type", "by_domain"):
        assert {name: f["correct"] for name, f in result[grouping].items()} == {"dur\xe9e": 2}
    # Stored runs hash the questions, so these keep their spelling.
    assert [q.domain for q in load_questions(tmp_path / "q.csv")] == names
