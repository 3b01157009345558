import hashlib
import re
import subprocess
import sys
from collections import Counter, defaultdict
from itertools import groupby

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tests.data.probes.viewer import Viewer
from tricd_hf.data import probes
from tricd_hf.data.probes.splits import VERSION, make_split
from tricd_hf.data.question import TASKS, TYPES
from tricd_hf.data.sources import load_questions
from tricd_hf.errors import TriCDError
from tricd_hf.video.reading import read_video

SPLITS = ("train", "validation", "test")
TRAPS = {"All others are correct", "None of the others is correct"}


@pytest.fixture(scope="module")
def splits():
    return {split: load_questions("probes", split=split, videos=False) for split in SPLITS}


def scenes_of(split):
    return list({row.video_id: scene for row, scene in make_split(split)}.values())


def text_of(question):
    """Each option's words carry its letter, so that a bag of words can tell where they stand."""
    options = zip("ABC", question.options, strict=False)
    return " ".join([question.question, *(f"{at}_{w}" for at, o in options for w in o.split())])


def test_sizes_and_fields(splits):
    assert {split: len(rows) for split, rows in splits.items()} == {
        "train": 1200,
        "validation": 240,
        "test": 320,
    }
    everything = load_questions("probes", split="all", videos=False)
    assert everything == [row for rows in splits.values() for row in rows]
    assert len({row.id for row in everything}) == len(everything)
    assert {len(list(rows)) for _, rows in groupby(everything, lambda row: row.video_id)} == {10}
    assert len({(row.video_id, text_of(row)) for row in everything}) == len(everything)
    for row in everything:
        assert row.video is None
        assert row.task == "sc"[len(row.types) > 1] + ("_mcqa" if row.options else "_ynqa")
        assert len(set(row.options)) == (3 if row.options else 0)
        assert row.answer in row.labels
        assert row.adversarial is bool(TRAPS & set(row.options))
    for rows in splits.values():
        assert {kind for row in rows for kind in row.types} == set(TYPES)
        assert {option for row in rows for option in row.options} >= TRAPS


def test_no_scene_is_in_two_splits():
    scenes = [scene for split in SPLITS for scene in scenes_of(split)]
    assert len(set(scenes)) == len(scenes)


@pytest.mark.parametrize("split", ["validation", "test"])
def test_four_frames_give_every_answer(split, tmp_path):
    rows = load_questions("probes", split=split, data_dir=tmp_path, videos=True)
    for video, questions in groupby(rows, lambda row: row.video):
        viewer = Viewer(read_video(video, 4).frames)
        hasty_viewer = Viewer(read_video(video, 2).frames)
        for row in questions:
            if row.extra["topic"] != "moves_in_order":
                assert hasty_viewer.answer(row.question, row.options) == row.answer, row
            assert viewer.answer(row.question, row.options) == row.answer, row


@pytest.mark.parametrize(
    ("split", "seed"), [*((s, 2025) for s in SPLITS), ("test", 0), ("test", 1)]
)
def test_every_question_has_each_answer_equally_often(split, seed):
    """So any function of the text, however clever, is right exactly as often as chance."""
    answers = defaultdict(Counter)
    for row, _ in make_split(split, seed):
        answers[row.question, row.options, row.labels][row.answer] += 1
    for (_, _, labels), counts in answers.items():
        assert len({counts[label] for label in labels}) == 1


@pytest.mark.parametrize(("kind", "chance"), [("yes_no", 1 / 2), ("choice", 1 / 3)])
def test_a_bag_of_words_scores_chance(splits, kind, chance):
    def examples(rows):
        return zip(*((text_of(row), row.answer) for row in rows if row.kind == kind), strict=True)

    model = make_pipeline(CountVectorizer(ngram_range=(1, 2)), LogisticRegression())
    model.fit(*examples(splits["train"]))
    assert model.score(*examples(splits["test"])) == pytest.approx(chance)


def test_unseen_wordings_are_in_test_alone(splits):
    def wording(row):
        return re.sub("circle|square|triangle|red|green|blue|yellow", "_", row.question)

    others = splits["train"] + splits["validation"]
    unseen = [row for row in splits["test"] if row.extra["unseen_wording"]]
    assert {row.task for row in unseen} == set(TASKS)
    assert 60 <= len(unseen) <= 100
    assert not any(row.extra["unseen_wording"] for row in others)
    assert not set(map(wording, unseen)) & set(map(wording, others))


@pytest.mark.parametrize("split", SPLITS)
def test_any_limit_keeps_a_mix(splits, split):
    rows = splits[split]
    assert load_questions("probes", split=split, limit=13, videos=False) == rows[:13]
    assert {row.task for row in rows[:4]} == set(TASKS)
    assert {row.answer for row in rows[:20]} == {"yes", "no", "A", "B", "C"}
    assert {kind for row in rows[:20] for kind in row.types} == set(TYPES)
    for limit in range(40, len(rows)):
        answers = Counter(row.answer for row in rows[:limit])
        assert 0.4 <= answers["yes"] / (answers["yes"] + answers["no"]) <= 0.6
        letters = [answers[letter] for letter in "ABC"]
        assert max(letters) <= 0.5 * sum(letters)


def test_published_figures_keep_their_questions(splits):
    """If this fails, the set has changed: raise VERSION, and measure again."""
    rows = [(row.id, text_of(row), row.answer) for split in SPLITS for row in splits[split]]
    scenes = scenes_of("test")
    digest = hashlib.sha256(repr((rows, scenes)).encode()).hexdigest()[:12]
    assert (VERSION, digest) == (1, "a7eca36f6c04")


def test_only_the_clips_in_use_are_drawn_and_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path)
    load_questions("probes", videos=False)
    assert not list(tmp_path.iterdir())
    rows = load_questions("probes", limit=11, videos=True)
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.mp4")}
    assert len(rows) == 11
    assert set(written) == {row.video for row in rows}
    assert all(f"v{VERSION}" in path.parts for path in written)
    assert load_questions("probes", limit=11, videos=True) == rows
    assert written == {path: path.stat().st_mtime_ns for path in written}


def test_two_processes_share_a_folder_and_need_no_torch(tmp_path):
    script = (
        "import sys; from tricd_hf import load_questions\n"
        "rows = load_questions('probes', limit=30, data_dir=sys.argv[1], videos=True)\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)\n"
        "print([(row.question, row.video.read_bytes()) for row in rows[::10]])"
    )
    command = [sys.executable, "-c", script, tmp_path]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert first == second
    assert len(list((tmp_path / "clips").iterdir())) == 3


def test_demo_clip(tmp_path):
    question = probes.demo_clip(tmp_path / "demo.mp4")
    viewer = Viewer(read_video(question.video, 2).frames)
    assert viewer.is_true("a red circle right of a square")
    assert viewer.is_true("a blue square")
    assert "right of" in question.options["AB".index(question.answer)]


@pytest.mark.parametrize(
    ("arguments", "message"), [({"split": "dev"}, "no split 'dev'"), ({"limit": 0}, "limit")]
)
def test_bad_arguments(arguments, message):
    with pytest.raises(TriCDError, match=message):
        load_questions("probes", **arguments)
