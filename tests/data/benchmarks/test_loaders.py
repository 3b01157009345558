import json
import shutil
from collections import Counter
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from tests.benchmark_stand_ins import COLOURS, parquet, shade_of, video
from tricd_hf.data.benchmarks.published import BENCHMARKS
from tricd_hf.errors import TriCDError
from tricd_hf.video.reading import read_video

COUNTS = dict(zip(BENCHMARKS, (10, 6, 2, 20, 8, 6, 20), strict=True))


def by_id(questions):
    return {question.id: question for question in questions}


def edit_json(path, change):
    rows = json.loads(path.read_text())
    change(rows)
    path.write_text(json.dumps(rows))


@pytest.mark.parametrize("name", BENCHMARKS)
def test_each_question_gets_its_own_video(load, suite, name):
    questions = load(name, suite / name)
    assert len(by_id(questions)) == COUNTS[name]
    assert {question.extra["benchmark"] for question in questions} == {name}
    for question in {q.video_id: q for q in questions}.values():
        frames = read_video(question.video, 2, start=question.start, end=question.end).frames
        assert abs(int(frames[0, 0, 0, 0]) - shade_of(question.video_id)) < 4


@pytest.mark.parametrize("name", BENCHMARKS)
def test_without_videos_the_questions_are_the_same_and_nothing_is_unpacked(
    load, suite, cache, name
):
    bare = load(name, suite / name, limit=4, videos=False)
    assert not cache.exists()
    assert bare == [replace(q, video=None) for q in load(name, suite / name, limit=4)]


def test_a_limit_mixes_tasks_and_holds_smaller_ones(load, suite):
    samples = [load("tempcompass", suite / "tempcompass", limit=n, videos=False) for n in (3, 4, 5)]
    assert [len(sample) for sample in samples] == [3, 4, 5]
    assert len({question.task for question in samples[1]}) == 4
    assert by_id(samples[0]).keys() < by_id(samples[1]).keys() < by_id(samples[2]).keys()


@pytest.mark.parametrize(("limit", "pairs"), [(1, 1), (2, 1), (7, 3), (10, 5), (99, 10)])
def test_a_limit_keeps_pairs_whole(load, suite, limit, pairs):
    questions = load("videohallucer", suite / "videohallucer", limit=limit, videos=False)
    assert list(Counter(q.extra["pair"] for q in questions).values()) == [2] * pairs
    assert len({question.task for question in questions}) == min(pairs, 5)


@pytest.mark.parametrize("removed", [[], ["README.md"], ["README.md", "test.jsonl"]])
def test_vsibench_has_each_row_once_whichever_files_are_there(load, copy_of, removed):
    folder = copy_of("vsibench")
    for name in removed:
        (folder / name).unlink()
    questions = by_id(load("vsibench", folder, videos=False))
    assert sorted(questions) == list("0123456789")
    assert (questions["1"].kind, questions["1"].answer) == ("number", "2.9")
    assert questions["4"].options == tuple(COLOURS)
    debiased = load("vsibench", folder, split="debiased", videos=False)
    assert [question.id for question in debiased] == list("02468")


def test_the_card_says_where_tables_lie(load, copy_of):
    folder = copy_of("videommmu")
    (folder / "Adaptation").rename(folder / "third")
    card = folder / "README.md"
    card.write_text(card.read_text().replace("Adaptation/", "third/"))
    assert len(load("videommmu", folder, split="adaptation", videos=False)) == 2


def test_videommmu_particulars(load, suite):
    questions = by_id(load("videommmu", suite / "videommmu", videos=False))
    assert questions["Perception-dev_Art_Theory_1"].options == tuple(COLOURS)
    assert questions["Perception-dev_Art_Theory_1"].domain == "Art_Theory"
    assert questions["Perception-validation_Math_2"].labels[-1] == "N"
    assert questions["Comprehension-dev_Art_Theory_1"].kind == "choice"
    assert questions["Comprehension-validation_Math_2"].kind == "text"
    assert questions["Adaptation-validation_Math_2"].kind == "number"
    for question in questions.values():
        assert ("Disregard" in question.extra["hint"]) == (question.task != "Adaptation")


def test_videommmu_takes_the_number_among_several_spellings(load, copy_of):
    table = copy_of("videommmu") / "Adaptation/test-00000-of-00001.parquet"
    table.write_bytes(parquet([pq.read_table(table).to_pylist()[1] | {"answer": "['1/2', '0.5']"}]))
    assert load("videommmu", table.parents[1], videos=False)[-1].answer == "0.5"


def test_mmvu_keeps_only_choices_and_reads_the_copy_with_relative_paths(load, copy_of):
    folder = copy_of("mmvu")
    original = load("mmvu", folder)
    assert [(q.id, q.answer, q.domain) for q in original] == [
        ("validation_0", "A", "Chemistry"),
        ("validation_1", "E", "Art History"),
    ]

    def relative(rows):
        for row in rows:
            row["video_path"] = row.pop("video").split("/main/")[1].replace("%20", " ")

    edit_json(folder / "validation.json", relative)
    assert load("mmvu", folder, split="validation") == original


def test_mvbench_bounds_frames_and_answers(load, suite):
    questions = {question.task: question for question in load("mvbench", suite / "mvbench")}
    assert {task for task, q in questions.items() if (q.start, q.end) == (1, 4)} == {
        "action_sequence",
        "action_prediction",
        "object_interaction",
        "action_localization",
        "episodic_reasoning",
    }
    assert {(q.options, q.answer) for q in questions.values()} == {(("blue", "red"), "B")}
    assert len(list(questions["episodic_reasoning"].video.glob("*.jpg"))) == 18
    assert "data0613" in questions["moving_count"].video.parts


def test_mvbench_answers_are_texts_even_when_they_look_like_letters(load, copy_of):
    folder = copy_of("mvbench")
    letters = {"candidates": ["b", "a", "c"], "answer": "a"}
    edit_json(folder / "json/character_order.json", lambda rows: rows[0].update(letters))
    assert load("mvbench", folder, split="character_order", videos=False)[0].answer == "B"


def test_mvbench_does_not_cut_clips_that_are_cut_already(load, copy_of):
    folder = copy_of("mvbench")
    (clip := folder / "star/Charades_segment/clip.mp4").parent.mkdir(parents=True)
    clip.write_bytes(video("cut"))
    [question] = load("mvbench", folder, split="action_sequence")
    assert (question.video, question.start, question.end) == (clip, None, None)


def test_mvbench_says_why_the_pose_videos_are_absent(load, copy_of, capsys):
    folder = copy_of("mvbench")
    (folder / "video/nturgbd.zip").unlink()
    absent = [q.video for q in load("mvbench", folder) if not q.video.exists()]
    assert absent == [folder / "nturgbd/S001_rgb.avi"]
    assert f"Put them in {folder / 'nturgbd'}" in capsys.readouterr().err
    with pytest.raises(TriCDError, match="NTU RGB"):
        load("mvbench", folder, split="fine_grained_pose")


def test_tempcompass_takes_the_options_out_of_the_question(load, suite):
    questions = {q.task: q for q in load("tempcompass", suite / "tempcompass", videos=False)}
    assert {task: (q.question, len(q.options), q.answer) for task, q in questions.items()} == {
        "multi-choice": ("What colour is the square?", 4, "A"),
        "yes_no": ("Is the square red?", 0, "yes"),
        "caption_matching": ("Which fits?", 2, "B"),
        "captioning": ("Which piece of information agrees with the video?", 2, "B"),
    }


def test_videohallucer_leaves_out_subsets_beyond_the_leaderboard(load, suite):
    folder = suite / "videohallucer"
    assert "interaction" not in {q.task for q in load("videohallucer", folder, split="all")}
    assert len(load("videohallucer", folder, split="interaction")) == 4


def test_a_video_of_another_subset_is_not_taken_for_an_absent_one(load, copy_of):
    folder = copy_of("videohallucer")
    (lost := folder / "temporal/videos/a.mp4").unlink()
    assert {q.video for q in load("videohallucer", folder) if q.task == "temporal"} == {lost}


def test_an_absent_part_is_named(load, copy_of, capsys):
    folder = copy_of("tempcompass")
    shutil.rmtree(folder / "captioning")
    assert len(load("tempcompass", folder, videos=False)) == 6
    assert "lacks captioning" in capsys.readouterr().err


def test_a_part_without_questions_is_refused(load, copy_of):
    folder = copy_of("mvbench")
    edit_json(folder / "json/action_count.json", list.clear)
    with pytest.raises(TriCDError, match=r"action_count\.json holds no questions"):
        load("mvbench", folder, videos=False)


def test_a_missing_column_is_named(load, copy_of):
    table = copy_of("videomme") / "videomme/test-00000-of-00001.parquet"
    pq.write_table(pq.read_table(table).drop_columns("videoID"), table)
    with pytest.raises(TriCDError, match=r"parquet, row 1: the column 'videoid' is missing"):
        load("videomme", table.parents[1])


@pytest.mark.parametrize(
    ("name", "table", "change", "message"),
    [
        ("mmvu", "validation.json", {"answer": "F"}, "'F' is none of the options"),
        ("mmvu", "validation.json", {"id": "validation_1"}, "row 2: duplicate id"),
        ("mmvu", "validation.json", {"choices": "A"}, "expected named columns"),
        ("mmvu", "validation.json", {"question": " "}, "'question' is empty"),
        ("mvbench", "json/action_count.json", {"answer": "pink"}, "not among its candidates"),
        ("mvbench", "json/action_count.json", {"candidates": "red"}, "must hold a list"),
        ("mvbench", "json/action_count.json", {"video": "../../x.mp4"}, "lies outside it"),
        ("mvbench", "json/action_sequence.json", {"end": "soon"}, "row 1: 'soon' is not a time"),
        ("videohallucer", "temporal/temporal.json", {"basic": {}}, "the column 'video'"),
    ],
)
def test_a_bad_row_is_refused(load, copy_of, name, table, change, message):
    folder = copy_of(name)
    edit_json(folder / table, lambda rows: rows[0].update(change))
    with pytest.raises(TriCDError, match=message):
        load(name, folder, videos=False)


def test_a_wrong_folder_or_split_is_refused(load, suite, tmp_path):
    with pytest.raises(TriCDError, match="is not a folder"):
        load("mmvu", tmp_path / "nowhere")
    with pytest.raises(TriCDError, match=r"no questions of mmvu.*yale-nlp/MMVU"):
        load("mmvu", suite / "videomme")
    with pytest.raises(TriCDError, match=r"no split 'train'\. Use test, or one of its parts: full"):
        load("vsibench", suite / "vsibench", split="train")


def test_a_folder_without_any_video_is_refused(load, copy_of):
    folder = copy_of("tempcompass")
    (folder / "tempcompass_videos.zip").unlink()
    with pytest.raises(TriCDError, match=r"none of the 2 videos, such as videos/1\.mp4"):
        load("tempcompass", folder)
