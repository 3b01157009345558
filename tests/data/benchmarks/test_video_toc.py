import json

import pytest

from tricd_hf.data.benchmarks.video_toc import is_video_toc_file, read
from tricd_hf.errors import TriCDError


def row(number=1, path="MVBench/ssv2_video/1.mp4", **changes):
    return {
        "problem_id": number,
        "problem": "Which?",
        "problem_type": "multiple choice",
        "options": ["A. up", "B. down"],
        "solution": "<answer>B</answer>",
        "path": f"./Evaluation/{path}",
        **changes,
    }


def written(path, rows=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(rows))
    return path


def test_only_such_files_are_recognised(tmp_path):
    assert is_video_toc_file(written(tmp_path / "renamed.json", [row()]))
    assert not is_video_toc_file(written(tmp_path / "eval_mine.json", [{"id": 1, "answer": "no"}]))
    assert not is_video_toc_file(tmp_path / "absent.json")


def test_rows_become_questions(tmp_path):
    estimate = {"problem_type": "regression", "options": None, "solution": "<answer>2.9</answer>"}
    rows = [
        row(0, start=1, end=2),
        row(1, "VSIBench/scannet/a.mp4", **estimate),
        row(2, "Other/a.mp4", options=["A. ", "B."]),
    ]
    questions = read(written(tmp_path / "Evaluation/eval_mixed.json", rows), None)
    assert [(q.id, q.options, q.answer, q.extra["benchmark"]) for q in questions] == [
        ("0", ("up", "down"), "B", "mvbench"),
        ("1", (), "2.9", "vsibench"),
        ("2", ("", ""), "B", "video-toc"),
    ]
    assert questions[0].start is None
    assert questions[1].video == tmp_path / "Evaluation/VSIBench/scannet/a.mp4"


@pytest.mark.parametrize(
    ("file", "data_dir", "folder"),
    [
        ("Evaluation/eval_mvbench.json", None, "Evaluation/MVBench"),
        ("eval_mvbench.json", None, "Evaluation/MVBench"),
        ("eval_mvbench.json", "root", "root/Evaluation/MVBench"),
        ("eval_mvbench.json", "root", "root/mvbench"),
        ("eval_mvbench.json", "root", "root"),
    ],
)
def test_videos_are_found_in_the_form_they_really_have(tmp_path, file, data_dir, folder):
    real = ["ssv2_video/1.webm", "tvqa/clip/00001.jpg", "data0613/star/x.mp4"]
    webm, frame, late = (written(tmp_path / folder / name) for name in real)
    named = ["ssv2_video/1.mp4", "tvqa/clip.mp4", "star/x.mp4", "sta/x.mp4"]
    path = written(tmp_path / file, [row(n, f"MVBench/{name}") for n, name in enumerate(named)])
    *found, absent = (q.video for q in read(path, data_dir and tmp_path / data_dir))
    assert found == [webm, frame.parent, late]
    assert not absent.exists()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([row(), row()], "row 2: duplicate id '1'"),
        ([row(options=None)], "without options"),
        ([row(solution="<answer>C</answer>")], "none of the options"),
        ([{"problem_id": 1, "solution": "A"}], "'problem_type' is missing"),
    ],
)
def test_bad_rows_are_refused(tmp_path, rows, message):
    with pytest.raises(TriCDError, match=message):
        read(written(tmp_path / "eval_x.json", rows), None)
