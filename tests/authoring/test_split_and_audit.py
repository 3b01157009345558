from pathlib import Path

import pytest

from tests.authoring.footage import write_rows
from tricd_hf.authoring.split import split
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import read_questions
from tricd_hf.errors import TriCDError


def on_videos(count):
    return [
        Question(f"{v}{n}", "Is it?", "no", video_id=str(v)) for v in range(count) for n in "ab"
    ]


def videos(parts):
    return {name: {question.video_id for question in part} for name, part in parts.items()}


@pytest.mark.parametrize(
    ("count", "ratio", "sizes"),
    [(30, "7:2:1", [21, 6, 3]), (3, "7:2:1", [1, 1, 1]), (11, ".8:0:.2", [9, 2])],
)
def test_splits_share_no_video(count, ratio, sizes):
    parts = split(on_videos(count), ratio, 0)
    assert [len(names) for names in videos(parts).values()] == sizes
    assert sorted(q.id for part in parts.values() for q in part) == sorted(
        q.id for q in on_videos(count)
    )


def test_only_the_seed_decides():
    questions = on_videos(30)
    first = videos(split(questions, "7:2:1", 0))
    assert (
        first == videos(split(questions[::-1], "7:2:1", 0)) != videos(split(questions, "7:2:1", 1))
    )


def test_one_file_under_two_names_is_one_video():
    files = {"a": "x.mp4", "b": "sub/../x.mp4", "c": "y.mp4"}
    questions = [Question(n, "Is it?", "no", Path(file), video_id=n) for n, file in files.items()]
    with pytest.raises(TriCDError, match="there are 2"):
        split(questions, "7:2:1", 0)


@pytest.mark.parametrize("ratio", ["7:2", "0:0:0", "-1:2:1", "a:b:c"])
def test_a_bad_ratio(ratio):
    with pytest.raises(TriCDError, match="like 7:2:1"):
        split(on_videos(9), ratio, 0)


def test_split_files_find_their_videos_and_are_not_replaced_unasked(tricd, tmp_path):
    rows = [{"video": f"{n}.mp4", "question": "Is it?", "answer": "no"} for n in range(10)]
    command = ["build", "split", write_rows(tmp_path / "all.jsonl", rows), "--out", tmp_path / "s"]
    assert tricd(*command, "--json").json["validation"] == {"total": 2, "videos": 2}
    assert read_questions(tmp_path / "s" / "test.jsonl")[0].video.parent == tmp_path.resolve()
    assert "already exists" in tricd(*command).err
    tricd(*command, "--ratio", "8:0:2", "--overwrite")
    result = tricd("build", "audit", tmp_path / "s", "--json").json
    assert (result["total"], len(result["splits"]), result["shared_videos"]) == (10, 2, {})


def test_audit_of_a_set_that_can_be_counted_by_eye(tricd, tmp_path):
    def row(name, video, text, answer, *options):
        return {"id": name, "video": video, "question": text, "answer": answer, "options": options}

    train = [
        row("1", "a.mp4", "Is it red?", "no"),
        row("2", "a.mp4", "is it red", "yes"),
        row("3", "b.mp4", "Is it red?", "no"),
        row("4", "b.mp4", "What?", "B", "cat", "dog", "ox"),
    ]
    test = [
        row("5", "b.mp4", "What?", "A", "dog", "ox", "cat"),
        row("6", "c.mp4", "[bold]Who?", "B", "he", "None of the above", "she"),
    ]
    files = [write_rows(tmp_path / f"{n}.jsonl", rows) for n, rows in enumerate([train, test])]
    result = tricd("build", "audit", *files, "--json").json
    assert {name: (r["correct"], r["total"]) for name, r in result["blind_rules"].items()} == {
        "always_no": (2, 3),
        "always_yes": (1, 3),
        "commonest_letter": (2, 3),
        "longest_option": (2, 3),
        "adversarial_option": (1, 1),
        "not_the_adversarial_option": (0, 1),
    }
    assert result["duplicates"] == [
        {"ids": ["1", "2"], "conflict": True},
        {"ids": ["4", "5"], "conflict": False},
    ]
    assert result["shared_videos"] == {"b.mp4": [str(file) for file in files]}
    shown = tricd("build", "audit", *files).out
    assert "1 = 2 (the answers differ)" in shown and "Shortcut" not in shown


def test_a_folders_splits_are_found_under_their_usual_names(tricd, tmp_path):
    for name in ("Train.JSONL", "val.jsonl", "test.jsonl", "captions.jsonl"):
        write_rows(tmp_path / name, [{"video": "a.mp4", "question": "Is it?", "answer": "no"}])

    def found(*flags):
        splits = tricd("build", "audit", tmp_path, "--json", *flags).json["splits"]
        return [Path(file).name for file in splits]

    assert found() == ["Train.JSONL", "val.jsonl", "test.jsonl"]
    assert found("--split", "validation") == ["val.jsonl"]


def test_an_option_that_is_never_right_is_a_shortcut_too(tricd, tmp_path):
    asked = {"question": "Who?", "options": ["he", "she", "None of the above"]}
    rows = [{"video": f"{n}.mp4", "answer": "AB"[n % 2], **asked} for n in range(20)]
    shown = tricd("build", "audit", write_rows(tmp_path / "set.jsonl", rows)).out
    assert "Shortcut: not the adversarial option is right in 10 of 20" in shown


def test_probes_have_no_shortcut(tricd):
    result = tricd("build", "audit", "probes", "--split", "test", "--json").json
    assert [rule["is_shortcut"] for rule in result["blind_rules"].values()] == [False] * 6


def test_omnivchall_has_one_and_the_papers_table_9(tricd, shared):
    command = ["build", "audit", "omnivchall", "--data-dir", shared / "omnivchall" / "annotations"]
    assert "Shortcut: adversarial option is right in 1,058 of 1,084" in tricd(*command).out
    real = tricd(*command, "--json").json["by_domain"]["real"]["by_task"]
    assert {task: figures["types"]["camera"] for task, figures in real.items()} == {
        "s_ynqa": 153, "c_ynqa": 202, "s_mcqa": 126, "c_mcqa": 91,
    }  # fmt: skip
