"""`tricd describe`"""

import json
import subprocess
import sys
from unittest import mock

import pytest

from tests.question_sets import write_noise
from tricd_hf import TriCD
from tricd_hf.driver.driver import Driver


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "clips" / "below").mkdir(parents=True)
    write_noise(tmp_path / "clips" / "a.mp4", 0)
    write_noise(tmp_path / "clips" / "below" / "b.mp4", 1).rename(tmp_path / "clips/below/B.MP4")
    for name in ("broken.mp4", "notes.txt", "._a.mp4"):
        (tmp_path / "clips" / name).write_text("no video")
    return tmp_path / "clips"


@pytest.fixture
def arguments(tiny, clips, tmp_path):
    small = ("--frames", 2, "--max-new-tokens", 4)
    return ["describe", clips, "--out", tmp_path / "out", *tiny.flags, *small, "--json"]


def rows_of(out):
    return [json.loads(line) for line in (out / "descriptions.jsonl").read_text().splitlines()]


def test_a_folder_is_described_and_only_what_is_new_is_done_again(tricd, tiny, clips, arguments):
    out, first = clips.parent / "out", tricd(*arguments)
    assert (first.json["videos"], first.json["failed"]) == (3, 1)
    assert "broken.mp4 failed" in first.err
    assert "left out: .txt" in first.err
    a, b, broken = rows_of(out)
    assert (b["video"], "error" in broken) == ("../clips/below/B.MP4", True)
    wrapped = TriCD.from_pretrained(tiny.model, "plain", dtype="float32")
    own = wrapped.describe(clips / "a.mp4", num_frames=2, max_new_tokens=4)
    assert own.to_dict().items() <= a.items()

    write_noise(clips / "broken.mp4", 2)
    write_noise(clips / "new.mp4", 3)
    with (out / "descriptions.jsonl").open("a") as file:
        file.write('{"video": "cut by a cra')
    with mock.patch.object(Driver, "describe", autospec=True, side_effect=Driver.describe) as done:
        again = tricd(*arguments).json
    assert (again["videos"], again["failed"], done.call_count) == (4, 0, 2)
    assert rows_of(out)[:2] == [a, b]
    assert (out / "report.html").read_text().count("data:image/jpeg") == 4 * 2

    assert "other settings: threshold" in tricd(*arguments, "--threshold", 0.9).err
    (out / "describe.json").write_text('{"format_version": 3, "settings": {}}')
    assert "Upgrade tricd_hf" in tricd(*arguments).err


def test_bad_paths_are_refused_and_nothing_is_overwritten(tricd, tiny, clips, tmp_path):
    (tmp_path / "empty").mkdir()
    for videos, out, message in [
        (tmp_path / "absent.mp4", tmp_path / "out", "does not exist"),
        ("https://videos.invalid/a.mp4", tmp_path / "out", "is a URL. Download it"),
        (tmp_path / "empty", tmp_path / "out", "holds no video"),
        (clips, clips, "holds other files"),
        (clips / "broken.mp4", tmp_path / "out", "broken.mp4 failed"),
    ]:
        result = tricd("describe", videos, "--out", out, *tiny.flags)
        assert (result.code, message in result.err) == (1, True)


def test_two_processes_share_the_videos(clips, arguments):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*launcher, "--nproc-per-node", "2", "-m", "tricd_hf", *map(str, arguments)]
    both = subprocess.run([sys.executable, *command], capture_output=True, text=True, timeout=600)
    assert both.returncode == 0, both.stderr
    assert (json.loads(both.stdout)["videos"], json.loads(both.stdout)["failed"]) == (3, 1)
    assert not list((clips.parent / "out").glob(".*shard*"))
