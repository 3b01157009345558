import hashlib
import io
import zipfile
from collections import Counter

import huggingface_hub
import pytest

from tests import hub_server
from tests.omnivchall_sample import release_files, video_files, write_files
from tricd_hf.data.dataset_card import release
from tricd_hf.data.dataset_card.release import REPOSITORY
from tricd_hf.data.question import Question
from tricd_hf.data.sources import load_questions
from tricd_hf.errors import TriCDError

hub = hub_server.hub


@pytest.fixture(autouse=True)
def mirror(hub, monkeypatch):
    """The sample, served as if it were the pinned release."""
    files = release_files()
    hashes = {name.split("/")[1]: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert hashes.keys() == release.SHA256.keys()
    monkeypatch.setattr(release, "SHA256", hashes)
    monkeypatch.delenv("OMNIVCHALL_DIR", raising=False)
    monkeypatch.setenv("OMNIVCHALL_URL", f"{hub.url}/datasets/a/mirror/resolve/main")
    return hub.add("a/mirror", files, "dataset")


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_a_folder_may_hold_the_release_at_any_depth(tmp_path, monkeypatch, hub):
    write_files(tmp_path / "clone/dataset/MyBench", release_files())
    monkeypatch.setenv("OMNIVCHALL_DIR", str(tmp_path))
    questions = load_questions("omnivchall", split="validation")
    assert [q.answer for q in questions] == ["no", "yes", "A", "C"] * 2
    assert questions[3] == Question(
        id="validation-c_mcqa-1",
        question="球向哪里滚动？",
        answer="C",
        video_id="02001",
        options=("向左", "向右", "其余内容均不正确"),
        task="c_mcqa",
        domain="real",
        types=("action", "temporal"),
        adversarial=True,
        rationale="看方向。",
    )
    assert len(load_questions("omnivchall", split="all")) == 24
    assert hub.downloads == []


def test_annotations_are_downloaded_once_and_mended(hub):
    first = load_questions("omnivchall")
    (release.cache_folder(release.COMMIT, "omnivchall") / "test_s_ynqa.json").write_text("[]")
    assert load_questions("omnivchall") == first
    assert Counter(hub.downloads).most_common(2) == [
        ("test/test_s_ynqa.json", 2),
        ("test/test_m_ynqa.json", 1),
    ]
    hub.stop()
    assert load_questions("omnivchall") == first
    with pytest.raises(TriCDError, match=r"Could not download .*OMNIVCHALL_DIR"):
        load_questions("omnivchall", split="train")


def test_a_changed_download_is_refused(mirror):
    mirror.files["test/test_s_ynqa.json"] = b"[]"
    with pytest.raises(TriCDError, match="checksum"):
        load_questions("omnivchall")
    assert list(release.cache_folder(release.COMMIT, "omnivchall").iterdir()) == []


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "is not a folder"),
        ({"notes.txt": b""}, "holds no OmniVCHall files"),
        ({"test_s_ynqa.json": b"[]"}, "has no test_m_ynqa.json"),
        ({"test_s_ynqa.json": b"[{}]"}, "not in the authors' format"),
        ({"a/test_s_ynqa.json": b"[]", "b/test_s_ynqa.json": b"[ ]"}, "differ"),
        ({"videos.zip": b"cut off"}, "cannot be unpacked"),
    ],
)
def test_wrong_folders(tmp_path, files, message):
    with pytest.raises(TriCDError, match=message):
        load_questions("omnivchall", data_dir=write_files(tmp_path / "data", files), videos=True)


def test_local_videos_are_found_loose_and_in_archives(tmp_path):
    files = {"x/13001.MOV": b"13001", "y/all.zip": zipped({"z/03001.mkv": b"03001"})}
    questions = load_questions("omnivchall", data_dir=write_files(tmp_path, files), videos=True)
    assert all(q.video.read_text() == q.video_id for q in questions)
    assert questions[-1].video.is_relative_to(release.cache_folder("unpacked"))


def test_only_the_videos_that_are_needed_are_downloaded(hub):
    archive = zipped(video_files("train"))
    hub.add(REPOSITORY, {**video_files("test"), "real.zip": archive}, "dataset")
    questions = load_questions("omnivchall", limit=3, videos=True)
    assert [q.id for q in questions] == [q.id for q in load_questions("omnivchall")[:3]]
    assert [n for n in hub.downloads if "json" not in n] == ["video/all_video/13001.mp4"]

    with pytest.raises(TriCDError, match="lacks 2 of the videos, such as 02001"):
        load_questions("omnivchall", split="validation", videos=True)
    load_questions("omnivchall", split="train")
    hub.stop()
    from_cache = load_questions("omnivchall", split="train", videos=True)
    assert all(q.video.read_text() == q.video_id for q in from_cache)


def test_a_snapshot_that_the_user_downloaded_serves_offline(hub):
    hub.add(REPOSITORY, video_files(), "dataset")
    huggingface_hub.snapshot_download(REPOSITORY, repo_type="dataset")
    load_questions("omnivchall")
    hub.stop()
    assert all(q.video.read_text() == q.video_id for q in load_questions("omnivchall", videos=True))


def test_a_refused_download_names_the_cure(hub):
    hub.add(REPOSITORY, video_files(), "dataset", gated=True)
    with pytest.raises(TriCDError, match=r"is gated.*hf auth login"):
        load_questions("omnivchall", videos=True)


@pytest.mark.parametrize(
    ("source", "split", "message"),
    [("omnivhall", "test", "Did you mean omnivchall"), ("omnivchall", "dev", "no split 'dev'")],
)
def test_mistyped_names(source, split, message):
    with pytest.raises(TriCDError, match=message):
        load_questions(source, split=split)
