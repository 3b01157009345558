import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
from huggingface_hub import DatasetCard

from tests import hub_server
from tests.omnivchall_sample import release_files, video_files, write_files
from tricd_hf.data.dataset_card.release import REPOSITORY
from tricd_hf.files import json_lines

hub = hub_server.hub

OWN = {
    "train.csv": b"id,video,question,A,B,answer,level\n007,a/1.mp4,Which?,NA,None,B,hard",
    "test.jsonl": b'{"video": "a/1.mp4", "question": "Red?", "answer": "no", "level": 2}\n'
    b'{"video": "b/1.mp4", "question": "Big?", "answer": "yes", "start": 1.5, "file_name": "x"}',
    "a/1.mp4": b"first",
    "b/1.mp4": b"second",
}
WITHOUT_TRICD = """
import json, sys
sys.modules["tricd_hf"] = None
import datasets, evaluate
names = [["omnivchall"], ["omnivchall", "captions"], ["plain"], ["plain", "captions"], ["own"]]
loaded = [{k: list(v) for k, v in datasets.load_dataset(*name).items()} for name in names]
from omnivchall.loader.omnivchall import Omnivchall
script = Omnivchall(videos=True).as_streaming_dataset("test")
assert all(open(row["video"]["path"]).read() == row["video_id"] for row in script)
scores = [
    evaluate.load(name).compute(predictions=["答案：B", "?"], references=["B", "no"])["accuracy"]
    for name in ("omnivchall_acc", "me/omnivchall_acc")
]
print(json.dumps([*loaded, scores]))
"""


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, hub):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMNIVCHALL_DIR", str(write_files(tmp_path / "data", release_files())))
    write_files(tmp_path / "own", OWN)


def test_exports_load_with_the_stock_libraries(tricd, hub):
    hub.add(REPOSITORY, video_files(), "dataset")
    hub.log_in()
    assert tricd("export", "out", "--name", "plain", "--push", "me").code == 0
    assert tricd("export", "out", "--videos").code == 0
    assert tricd("export", "out", "--questions", "own").code == 0

    out = subprocess.check_output([sys.executable, "-c", WITHOUT_TRICD], cwd="out")
    questions, captions, plain, plain_captions, own, scores = json.loads(out)
    for with_videos, without, size in ((questions, plain, 8), (captions, plain_captions, 2)):
        assert list(with_videos) == ["train", "validation", "test"]
        rows = with_videos["test"]
        assert len(rows) == size
        assert all(Path(row["video"]["path"]).read_text() == row["video_id"] for row in rows)
        assert without["test"] == [{**row, "video": None} for row in rows]
    assert [Path(row["video"]["path"]).read_text() for row in own["test"]] == ["first", "second"]
    assert [(row["level"], row["start"]) for row in own["test"]] == [("2", None), (None, 1.5)]
    assert (own["train"][0]["id"], own["train"][0]["options"]) == ("007", ["NA", "None"])
    assert scores == [0.5, 0.5]
    assert DatasetCard.load("out/omnivchall/README.md").data.language == ["zh"]


def test_uploads_are_private_and_whole(tricd, hub):
    refused = tricd("export", "out", "--push", "me")
    assert refused.code == 1 and "hf auth login" in refused.err
    hub.log_in()
    result = tricd("export", "out", "--push", "me", "--overwrite", "--json").json
    for key, kind in (("dataset", "dataset"), ("metric", "space")):
        folder = Path(result[key])
        repo = hub.repos[kind, f"me/{folder.name}"]
        files = [file for file in folder.rglob("*") if file.is_file()]
        assert repo.files == {f.relative_to(folder).as_posix(): f.read_bytes() for f in files}
        assert repo.private


def test_a_public_repository_gets_nothing_unasked(tricd, hub):
    repo = hub.add("me/omnivchall", {}, "dataset")
    hub.log_in()
    assert "--public" in tricd("export", "out", "--push", "me").err
    assert repo.files == {}
    assert tricd("export", "out", "--push", "me", "--public", "--overwrite").code == 0
    assert "README.md" in repo.files


def test_only_an_earlier_export_is_replaced_and_only_on_request(tricd):
    assert tricd("export", "out", "--questions", "own/test.jsonl").code == 0
    assert "--overwrite" in tricd("export", "out", "--questions", "own").err
    assert "not an earlier export" in tricd("export", ".", "--questions", "own", "--overwrite").err

    Path("own/b/1.mp4").unlink()
    assert "1.mp4, is not a file" in tricd("export", "out", "--questions", "own", "--overwrite").err
    assert Path("out/own/test/metadata.parquet").exists()
    assert tricd("export", "out", "--questions", "own", "--overwrite", "--no-videos").code == 0
    assert not Path("out/own/test/metadata.parquet").exists()
    assert sorted(path.name for path in Path("out").iterdir()) == ["omnivchall_acc", "own"]


@pytest.mark.parametrize("name", ["val", "Valid", "dev"])
def test_the_validation_split_is_found_under_its_usual_names(tricd, name):
    write_files(Path("own"), {f"{name}.jsonl": OWN["test.jsonl"]})
    assert tricd("export", "out", "--questions", "own").code == 0
    assert Path("out/own/validation/metadata.parquet").exists()


def test_some_videos_are_not_enough(tricd):
    write_files(Path("data"), video_files("test"))
    assert "Only 2 of 6 videos" in tricd("export", "out").err
    assert not list(Path("out").rglob("*.mp4"))


def test_nothing_that_is_built_or_exported_tells_where_the_videos_lie(tricd, tmp_path):
    asked = {"question": "Red?", "answer": "no"}
    rows = [{"video": str(tmp_path / "own" / name / "1.mp4"), **asked} for name in "ab"]
    Path("whole.jsonl").write_text(json_lines(rows))
    assert tricd("build", "inject", "whole.jsonl", "--out", "out/injected.jsonl").code == 0
    assert tricd("build", "review", "whole.jsonl", "--out", "out/review.html").code == 0
    assert tricd("export", "out", "--questions", "whole.jsonl").code == 0
    table = pyarrow.parquet.read_table("out/whole/test/metadata.parquet").to_pylist()
    assert len({row["video_id"] for row in table}) == 2
    texts = [Path("out", name).read_text("utf-8") for name in ("injected.jsonl", "review.html")]
    assert not any(tmp_path.name in text for text in (*texts, str(table)))
