import json
import re
import subprocess
import sys
from pathlib import Path

import datasets
import evaluate
import pytest

from tests import hub_server
from tests.omnivchall_sample import release_files, video_files, write_files
from tricd_hf import scoring
from tricd_hf.data.dataset_card.release import REPOSITORY

hub = hub_server.hub


@pytest.fixture
def load(tmp_path, monkeypatch, hub):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMNIVCHALL_DIR", str(write_files(tmp_path / "data", release_files())))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return lambda *config, **more: datasets.load_dataset("omnivchall", *config, **more)


@pytest.fixture
def metric():
    return evaluate.load("omnivchall_acc", keep_in_memory=True)


def test_splits_configs_and_streaming(load):
    dataset = load()
    assert dataset.num_rows == {"train": 8, "validation": 8, "test": 8}
    assert " ".join(dataset["test"].column_names) == (
        "id video_id video task domain types question options answer rationale adversarial"
    )
    assert list(load(split="test", streaming=True)) == list(dataset["test"])
    assert load("captions", split="train")["video_id"] == ["01001", "11001"]
    assert datasets.get_dataset_config_names("omnivchall") == ["default", "captions"]


def test_the_cache_follows_the_source_files(load, tmp_path):
    assert load(split="test")[0]["video"] is None
    write_files(tmp_path / "data", video_files())
    assert Path(load(split="test")[0]["video"]["path"]).read_text() == "13001"
    assert load(split="test", videos=False)[0]["video"] is None
    source = tmp_path / "data/test/test_s_ynqa.json"
    source.write_text(source.read_text().replace('"no"', '"yes"'))
    assert load(split="test")[0]["answer"] == "yes"


def test_videos_are_downloaded_on_request(load, hub):
    with pytest.raises(ValueError, match="cannot be read from the Hub"):
        load(videos=True)
    hub.add(REPOSITORY, video_files(), "dataset")
    rows = load(split="validation", videos=True)
    assert all(Path(row["video"]["path"]).read_text() == row["video_id"] for row in rows)


def test_local_folders_and_other_names_pass_through(load, tmp_path):
    for name in ("omnivchall", "other"):
        write_files(tmp_path / name, {"train.jsonl": json.dumps({"from": name}).encode()})
        assert datasets.load_dataset(name, split="train")[0] == {"from": name}


def test_the_names_work_when_tricd_hf_comes_first(load):
    """The example covers the other order."""
    code = (
        "import tricd_hf, datasets, evaluate; evaluate.load('omnivchall_acc');"
        "print(*datasets.get_dataset_split_names('omnivchall'))"
    )
    out = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert out == "train validation test\n"


def test_the_metric_adds_up_one_by_one_and_in_batches(metric):
    metric.add(prediction="right", reference="B", options=["A. left", "B. right"], task="s_mcqa")
    metric.add_batch(predictions=[], references=[])
    metric.add_batch(predictions=[None, "Hm."], references=["Yes", "no"], types=["camera", None])
    result = metric.compute(predictions=["B"], references=["a"], domains=["real"])
    assert [result[key] for key in ("correct", "total", "unparsed", "missing")] == [1, 4, 1, 1]
    assert result["by_task"]["s_mcqa"]["accuracy"] == 1
    assert result["by_type"]["camera"]["missing"] == 1
    assert result["by_domain"]["real"]["accuracy"] == 0
    assert metric.compute(predictions=["no"], references=["no"])["total"] == 1


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "nothing to score"),
        ({"predictions": [], "references": []}, "nothing to score"),
        ({"predictions": ["no"]}, "both"),
        ({"predictions": ["no"], "references": ["no", "no"]}, "1 predictions for 2"),
        ({"predictions": "no", "references": ["A", "B"]}, "must be a list"),
        ({"predictions": [[1, 2]], "references": ["no"]}, "Decode"),
        ({"predictions": ["no"], "references": [0]}, "reference 0"),
        ({"predictions": ["A"], "references": ["C"], "options": [["x", "y"]]}, "its options"),
        ({"predictions": ["no"], "references": ["no"], "tasx": ["a"]}, "no input 'tasx'"),
    ],
)
def test_the_metric_refuses_bad_input(metric, inputs, message):
    with pytest.raises(ValueError, match=message):
        metric.compute(**inputs)


def test_the_example_on_the_metric_card_runs():
    card = Path(scoring.__file__).with_name("omnivchall_acc.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], names)
    assert names["result"]["accuracy"] == 2 / 3
