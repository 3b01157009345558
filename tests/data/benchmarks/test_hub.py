"""The real Hub client against a server on the loopback interface."""

import os
import re
from dataclasses import replace

import pytest

from tests.benchmark_stand_ins import zipped
from tests.hub_server import Handler, hub  # noqa: F401
from tricd_hf.errors import TriCDError

IDS = {
    "vsibench": "nyu-visionx/VSI-Bench",
    "videommmu": "lmms-lab/VideoMMMU",
    "mmvu": "yale-nlp/MMVU",
    "mvbench": "OpenGVLab/MVBench",
    "tempcompass": "lmms-lab/TempCompass",
    "videomme": "lmms-lab/Video-MME",
    "videohallucer": "ColorfulAI/VideoHallucer",
}
MEGABYTE = 10**6


@pytest.fixture
def server(hub):  # noqa: F811
    return hub


@pytest.fixture
def publish(server, suite):
    def add(name, repo_id=None, **flags):
        paths = [path for path in (suite / name).rglob("*") if path.is_file()]
        files = {path.relative_to(suite / name).as_posix(): path.read_bytes() for path in paths}
        return server.add(repo_id or IDS[name], dict(sorted(files.items())), "dataset", **flags)

    return add


@pytest.fixture
def sent(monkeypatch):
    """The size of each piece of a file that the server sent."""
    sizes, send = [], Handler.send

    def counting(self, body, *rest):
        if self.command == "GET" and isinstance(body, bytes):
            sizes.append(len(body))
        send(self, body, *rest)

    monkeypatch.setattr(Handler, "send", counting)
    return sizes


def content(question):
    files = sorted(question.video.iterdir()) if question.video.is_dir() else [question.video]
    return replace(question, video=None), [file.read_bytes() for file in files]


def videos_among(names):
    return [name for name in names if name.endswith((".zip", ".mp4"))]


@pytest.mark.parametrize("name", IDS)
def test_the_hub_gives_what_a_folder_gives_and_each_file_once(load, suite, server, publish, name):
    publish(name)
    load(name, videos=False)
    assert videos_among(server.downloads) == []
    assert list(map(content, load(name))) == list(map(content, load(name, suite / name)))
    load(name)
    assert len(server.downloads) == len(set(server.downloads))
    assert not {"subtitle.zip", "question_only.zip", "videos/Law/7.mp4"} & set(server.downloads)


@pytest.mark.parametrize(
    ("name", "what"), [("mmvu", "videos from {}:"), ("vsibench", "archives from {}: up to")]
)
def test_the_size_is_said_before_the_download(load, server, publish, monkeypatch, name, what):
    repo = publish(name)
    notes = []
    monkeypatch.setattr(
        "tricd_hf.data.dataset_card.repository.note",
        lambda text: notes.append((text, videos_among(server.downloads))),
    )
    load(name)
    size = sum(len(repo.files[file]) for file in videos_among(server.downloads))
    assert notes == [(f"Downloading {what.format(IDS[name])} {size / 1000:.1f} kB.", [])]


def test_a_limit_takes_single_videos_out_of_an_archive(load, publish, sent, capsys):
    videos = {"videos/1.mp4": os.urandom(MEGABYTE), "videos/1_reverse.mp4": os.urandom(MEGABYTE)}
    archive = zipped(videos | {"videos/2.mp4": bytes(20 * MEGABYTE)})
    publish("tempcompass").files["tempcompass_videos.zip"] = archive
    [question] = load("tempcompass", limit=1)
    assert question.video.read_bytes() == videos[question.video_id]
    assert sum(sent) < 3 * MEGABYTE
    assert re.search(r"Downloading .* from .*: 1\.0 MB", capsys.readouterr().err)
    assert {q.video_id: q.video.read_bytes() for q in load("tempcompass")} == videos
    assert re.search(r"Downloading .* from .*: 22\.0 MB", capsys.readouterr().err)


def test_a_mirror_that_ignores_ranges_still_works(load, suite, publish, monkeypatch, capsys):
    publish("tempcompass")
    download = Handler.download

    def whole(self, *arguments):
        del self.headers["Range"]
        download(self, *arguments)

    monkeypatch.setattr(Handler, "download", whole)
    expected = load("tempcompass", suite / "tempcompass", limit=1)
    assert list(map(content, load("tempcompass", limit=1))) == list(map(content, expected))
    assert "Downloading all of it" in capsys.readouterr().err


def test_only_the_archive_of_the_part_is_downloaded(load, server, publish):
    publish("mvbench")
    load("mvbench", split="scene_transition")
    assert videos_among(server.downloads) == ["video/scene_qa.zip"]


def test_a_renamed_repository_is_found(load, publish):
    publish("videomme", "lmms-eval/Video-MME")
    assert len(load("videomme", videos=False)) == 6


@pytest.mark.parametrize("limit", [None, 1])
def test_a_gated_repository_names_the_cure(load, server, publish, limit):
    publish("videommmu", gated=True)
    with pytest.raises(TriCDError, match=r"(?s)lmms-lab/VideoMMMU is gated.*hf auth login"):
        load("videommmu", limit=limit)
    server.log_in()
    assert all(question.video.exists() for question in load("videommmu", limit=limit))


def test_what_was_loaded_once_loads_without_a_network(load, server, publish):
    publish("vsibench")
    online = load("vsibench")
    server.stop()
    assert load("vsibench") == online
    with pytest.raises(TriCDError, match=r"(?s)yale-nlp/MMVU.*--data-dir"):
        load("mmvu")


def test_an_absent_repository_names_the_cure(load, server):
    with pytest.raises(TriCDError, match=r"(?s)lmms-lab/TempCompass.*--data-dir"):
        load("tempcompass")


def test_withheld_videos_can_be_put_where_the_note_says(load, publish):
    del publish("mvbench").files["video/nturgbd.zip"]
    with pytest.raises(TriCDError, match="NTU RGB") as refusal:
        load("mvbench", split="fine_grained_pose")
    [video] = [question.video for question in load("mvbench") if not question.video.exists()]
    assert str(video.parent) in str(refusal.value)
    video.parent.mkdir()
    video.write_bytes(b"obtained")
    assert load("mvbench", split="fine_grained_pose")[0].video == video
