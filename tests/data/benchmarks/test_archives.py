import shutil
import subprocess
import sys
from types import SimpleNamespace
from zipfile import ZipFile

import pytest

from tests.benchmark_stand_ins import zipped
from tricd_hf.data.dataset_card import archives
from tricd_hf.errors import TriCDError

BOTH = {"videos/1.mp4": b"first", "videos/1_reverse.mp4": b"second"}


@pytest.fixture
def archive(copy_of):
    return copy_of("tempcompass") / "tempcompass_videos.zip"


def unpacked(cache):
    return sorted(p.name for p in cache.rglob("*") if p.is_file() and p.suffix in (".mp4", ".jpg"))


def test_a_limit_unpacks_only_what_it_needs(load, archive, cache):
    [question] = load("tempcompass", archive.parent, limit=1)
    assert unpacked(cache) == [question.video.name]


def test_an_archive_is_opened_once_and_the_folder_is_left_alone(load, archive, monkeypatch):
    before = sorted(archive.parent.rglob("*"))
    first = load("tempcompass", archive.parent)
    monkeypatch.setattr(archives, "ZipFile", None)
    assert load("tempcompass", archive.parent) == first
    assert sorted(archive.parent.rglob("*")) == before


def test_a_replaced_archive_is_unpacked_afresh(load, archive):
    load("tempcompass", archive.parent)
    archive.write_bytes(zipped(BOTH))
    assert load("tempcompass", archive.parent)[0].video.read_bytes() == b"first"


def test_videos_that_the_user_unpacked_are_used_where_they_lie(load, archive, cache):
    with ZipFile(archive) as content:
        content.extractall(archive.parent.parent / "elsewhere")
    (archive.parent / "linked").symlink_to(archive.parent.parent / "elsewhere")
    (archive.parent / "loop").symlink_to(archive.parent)
    assert load("tempcompass", archive.parent)[0].video == archive.parent / "linked/videos/1.mp4"
    assert not cache.exists()


def test_an_archive_stands_for_the_folder_of_its_name(load, copy_of):
    folder = copy_of("vsibench")
    (folder / "scannet.zip").write_bytes(zipped({"scene0001_00.mp4": b"flat"}))
    videos = {q.domain: q.video for q in load("vsibench", folder)}
    assert videos["scannet"].read_bytes() == b"flat"


def test_question_only_clips_never_replace_a_lecture(load, copy_of):
    folder = copy_of("videommmu")
    (folder / "Art.zip").unlink()
    assert not load("videommmu", folder)[0].video.exists()


@pytest.mark.parametrize("member", ["../1.mp4", "videos/../../1.mp4", "..\\1.mp4", "{root}/1.mp4"])
def test_a_path_that_leaves_the_folder_is_refused(load, archive, tmp_path, member):
    archive.write_bytes(zipped({member.format(root=tmp_path): b"out", **BOTH}))
    with pytest.raises(TriCDError, match="leaves its folder"):
        load("tempcompass", archive.parent)
    assert not list(tmp_path.rglob("1.mp4"))


def test_an_interruption_leaves_no_half_folder_of_frames(load, suite, cache, monkeypatch):
    def copy_three(source, target):
        if target.name.endswith("00004.jpg"):
            raise KeyboardInterrupt
        target.write(source.read())

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "copyfileobj", copy_three)
        load("mvbench", suite / "mvbench", split="episodic_reasoning")
    assert unpacked(cache) == []
    [question] = load("mvbench", suite / "mvbench", split="episodic_reasoning")
    assert len(list(question.video.iterdir())) == 18


@pytest.mark.parametrize(
    "content",
    [b"version https://git-lfs", zipped(BOTH).replace(b"first", b"worst")],
    ids=["pointer", "checksum"],
)
def test_a_damaged_archive_is_named_and_yields_no_video(load, archive, cache, content):
    archive.write_bytes(content)
    with pytest.raises(TriCDError, match=r"tempcompass_videos\.zip cannot be unpacked"):
        load("tempcompass", archive.parent)
    assert unpacked(cache) == []


def test_a_full_disk_is_noticed_before_unpacking(load, archive, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100))
    with pytest.raises(TriCDError, match=r"100 bytes free.*HF_HOME"):
        load("tempcompass", archive.parent)


def test_a_later_run_clears_what_a_killed_one_left(load, archive, cache):
    die = (
        "import os, shutil, sys; from tricd_hf import load_questions; "
        "from tricd_hf.data.dataset_card import archives; from pathlib import Path; "
        "archives.cache_folder = lambda name: Path(sys.argv[2], name); "
        "shutil.copyfileobj = lambda *unused: os._exit(9); "
        "load_questions('tempcompass', data_dir=sys.argv[1], videos=True)"
    )
    command = [sys.executable, "-c", die, archive.parent, archives.cache_folder("unpacked").parent]
    assert subprocess.run(command, check=False).returncode == 9
    assert unpacked(cache) == ["1.mp4"]  # It is empty, and lies in the scratch folder.
    assert all(question.video.stat().st_size for question in load("tempcompass", archive.parent))
    assert unpacked(cache) == ["1.mp4", "1_reverse.mp4"]
