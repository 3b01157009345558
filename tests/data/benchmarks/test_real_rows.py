"""Excerpts of the authors' own files."""

import json
from pathlib import Path

import pytest

from tests.benchmark_stand_ins import parquet
from tricd_hf.data.benchmarks import video_toc
from tricd_hf.data.benchmarks.published import MVBENCH_FOLDERS


@pytest.fixture
def samples(shared):
    return shared / "benchmark-samples"


def rows_in(path):
    return json.loads(path.read_bytes())


def option(question):
    return question.options[question.labels.index(question.answer)]


@pytest.mark.parametrize("task", ["multi-choice", "yes_no", "caption_matching"])
def test_tempcompass(load, samples, task):
    nested = rows_in(samples / f"tempcompass/{task}.json")
    rows = [(v, d, row) for v, dims in nested.items() for d, rows in dims.items() for row in rows]
    questions = load("tempcompass", samples / "tempcompass", split=task, videos=False)
    for question, (video, dim, row) in zip(questions, rows, strict=True):
        assert (question.video_id, question.extra["dim"]) == (f"videos/{video}.mp4", dim)
        first, *lines = row["question"].splitlines()
        assert (question.question, len(question.options)) == (first.strip(), len(lines))
        if lines:
            assert lines.index(row["answer"]) == question.labels.index(question.answer)
            assert row["answer"].endswith(f" {option(question)}")
        else:
            assert question.answer == row["answer"]


def test_videohallucer(load, samples):
    for path in (samples / "videohallucer").glob("*.json"):
        questions = load("videohallucer", path.parent, split=path.stem, videos=False)
        halves = [row[role] for row in rows_in(path) for role in ("basic", "hallucination")]
        assert [(Path(q.video_id).name, q.question, q.answer) for q in questions] == [
            (half["video"], half["question"].strip(), half["answer"]) for half in halves
        ]
    assert len(load("videohallucer", samples / "videohallucer", videos=False)) == 5 * 60


@pytest.mark.parametrize("name", ["vsibench", "videommmu", "mmvu", "mvbench", "videomme"])
def test_video_toc_files(samples, name):
    path = samples / f"video-toc/eval_{name}.json"
    assert video_toc.is_video_toc_file(path)
    for question, row in zip(video_toc.read(path, None), rows_in(path), strict=True):
        assert (question.id, question.extra["benchmark"]) == (str(row["problem_id"]), name)
        assert f"<answer>{question.answer}</answer>" == row["solution"]
        assert question.kind == ("choice" if row["options"] else "number")
        lettered = [
            f"{x}. {text}" for x, text in zip(question.labels, question.options, strict=True)
        ]
        assert lettered == [text.strip() for text in row["options"] or []]


def test_videomme_rows_which_video_toc_kept_whole(load, samples, tmp_path):
    path = samples / "video-toc/eval_videomme.json"
    (tmp_path / "test.parquet").write_bytes(parquet(rows_in(path)))
    ours = load("videomme", tmp_path, videos=False)
    for question, theirs in zip(ours, video_toc.read(path, None), strict=True):
        assert (option(question), question.task) == (option(theirs), theirs.task)
        assert Path(question.video_id).name == theirs.video.name


def test_mvbench_rows_get_the_letters_and_folders_that_video_toc_gave_them(load, samples, tmp_path):
    rows = rows_in(samples / "video-toc/eval_mvbench.json")
    for task, folder in MVBENCH_FOLDERS.items():
        own = [row for row in rows if f"/MVBench/{folder}/" in row["path"]]
        published = [row | {"candidates": [text[3:] for text in row["options"]]} for row in own]
        (tmp_path / f"{task}.json").write_text(json.dumps(published))
        questions = load("mvbench", tmp_path, split=task, videos=False)
        for question, row in zip(questions, own, strict=True):
            assert f"<answer>{question.answer}</answer>" == row["solution"]
            assert (question.start, question.end) == (row.get("start"), row.get("end"))
            assert row["path"].endswith(Path(question.video_id).with_suffix(".mp4").as_posix())
