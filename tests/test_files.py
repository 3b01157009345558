"""Scratch files, a full disk, names, links, digests and versions."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import tricd_hf
from tricd_hf.errors import TriCDError
from tricd_hf.files import content_digest, read_text, replacing, user_path, walk, write_text
from tricd_hf.records import read_record, shareable


def test_only_abandoned_scratch_files_are_removed(tmp_path):
    script = (
        "import os, pathlib, sys; from tricd_hf.files import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as scratch:\n"
        "    scratch.write_text('half'); os._exit(0)"
    )
    with replacing(tmp_path / "slow.txt") as live:
        live.write_text("still being written")
        subprocess.run([sys.executable, "-c", script, tmp_path / "killed.txt"], check=True)
        assert len(list(tmp_path.iterdir())) == 2
        old, recent = (tmp_path / f".{digit * 32}.partial.txt" for digit in "01")
        users_own = tmp_path / ".notes.partial.txt"
        for file in (old, recent, users_own):
            file.touch()
        for file in (old, users_own):
            os.utime(file, (0, 0))
        write_text(tmp_path / "next.txt", "whole")
        assert set(tmp_path.iterdir()) == {live, recent, users_own, tmp_path / "next.txt"}


def test_errors_name_the_file_that_was_asked_for(tmp_path):
    (path := tmp_path / "a.txt").mkdir()
    with pytest.raises(OSError, match=r"a\.txt'$") as caught:
        write_text(path, "text")
    assert ".partial" not in str(caught.value)
    with pytest.raises(TriCDError, match=r"a\.txt is wrong"), replacing(path) as scratch:
        raise TriCDError(f"{scratch} is wrong")
    assert list(tmp_path.iterdir()) == [path]


def test_tensors_that_do_not_fit_leave_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    import torch
    from safetensors import safe_open

    from tricd_hf.policy.storage import write_tensors

    write_tensors(path := tmp_path / "a.safetensors", {"a": torch.ones(2)}, {"epoch": "1"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"a\.safetensors") as caught:
            write_tensors(path, {"a": torch.ones(1000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert caught.value.errno == errno.EFBIG
    assert list(tmp_path.iterdir()) == [path]
    with safe_open(path, "pt") as kept:
        assert kept.metadata() == {"epoch": "1"}


def test_text_can_come_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, "é".encode("utf-16"))
    os.close(writing)
    assert read_text(Path(f"/dev/fd/{reading}")) == "é"
    os.close(reading)


def test_a_tilde_that_names_no_user():
    assert user_path("~/x") == Path.home() / "x"
    with pytest.raises(TriCDError, match="~no-such-user"):
        tricd_hf.load_questions("~no-such-user/questions.jsonl")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("Qwen/Qwen3-VL-2B", "Qwen/Qwen3-VL-2B"),
        ("models/llava", "models/llava"),
        ("http://localhost:8000/v1", "http://localhost:8000/v1"),
        ("/home/ann/models/llava/", "llava"),
        (Path("~ann/llava"), "llava"),
        ("../../home/ann/llava", "llava"),
        ("C:\\Users\\ann\\llava", "llava"),
    ],
)
def test_a_shareable_name_tells_nothing_of_the_machine(given, expected):
    assert shareable(given) == expected


def test_links_are_followed_and_each_file_is_found_once(tmp_path):
    for name in ("top/z/1", "top/.hidden/2", "top/.3", "elsewhere/4", "beside"):
        write_text(tmp_path / name, "")
    links = {"top/a": "top/z", "top/b": "elsewhere", "elsewhere/back": "top", "top/z/up": "."}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert list(walk(tmp_path / "top")) == [tmp_path / "top/z/1", tmp_path / "top/b/4"]


def test_any_change_moves_a_digest_and_an_unchanged_file_is_not_read_again(tmp_path):
    (file := tmp_path / "1.png").write_bytes(bytes(5_000_000))
    known, before = {}, file.stat()
    first = [content_digest(path, known) for path in (file, tmp_path)]
    with mock.patch.object(Path, "open", side_effect=AssertionError):
        assert [content_digest(path, known) for path in (file, tmp_path)] == first
    file.write_bytes(bytes(4_999_999) + b"x")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not {content_digest(path, known) for path in (file, tmp_path)} & set(first)
    file.write_bytes(bytes(5_000_000))
    renamed = file.rename(tmp_path / "2.png")
    assert content_digest(renamed, known) == first[0]
    assert content_digest(tmp_path, known) != first[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format_version": 3}', "has format 3, and this tricd_hf reads up to 2"),
        *[(text, "damaged.* Mend it") for text in ("[]", "{", '{"format_version": 1, "a": 1}')],
    ],
)
def test_a_record_that_cannot_be_read_is_refused(tmp_path, text, message):
    write_text(tmp_path / "a.json", text)
    with pytest.raises(TriCDError, match=message):
        read_record(tmp_path / "a.json", 2, "Mend it.", "a")
