"""The folder and page of `describe` and `check FILE`, with a model that sees no cat or piano."""

import csv
import json
import os
from pathlib import Path
from unittest import mock

import av
import numpy as np
import pytest
from PIL import Image

from tests.chat_server import chat_server, likeliest
from tests.question_sets import write_noise
from tests.video.colours import use_colour_encoder, write_events
from tricd_hf.evaluation import describing, description_folder
from tricd_hf.video.stretches import stretches

DESCRIPTION = "A dog <b>runs</b>.\n\nA dog --> sits."


@pytest.fixture
def server():
    def respond(request):
        if "Describe" in request.text:
            respond.described += 1
            return DESCRIPTION
        unseen = {"piano in": -6, "cat in": -2}
        margin = next((value for name, value in unseen.items() if name in request.text), 6)
        return likeliest({"Yes": -np.logaddexp(0, -margin), "No": -np.logaddexp(0, margin)})

    respond.described = 0
    with chat_server(respond) as running:
        respond.url = running.url
        yield respond


@pytest.fixture
def run(tricd, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("clips").mkdir()
    for seed, name in enumerate("ab"):
        write_noise(Path(f"clips/{name}.mp4"), seed)

    def run(*arguments, frames=2):
        served = ("--endpoint", server.url, "--model", "served", "--frames", frames)
        served += ("--method", "plain") * (arguments[0] == "describe")
        return tricd(*arguments, "--out", "out", *served, "--json")

    return run


def rows(name="descriptions"):
    return [json.loads(line) for line in Path(f"out/{name}.jsonl").read_text().splitlines()]


def write_table(*table):
    Path("captions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in table))


def write_film(path, seconds):
    """VP8, which every build of Chromium plays, at one frame a second."""
    with av.open(path, "w") as file:
        stream = file.add_stream("libvpx", rate=1, width=160, height=90)
        for second in range(seconds):
            picture = np.full((90, 160, 3), 3 * second, np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        file.mux(stream.encode())


def test_changed_moved_and_deleted_videos_are_noticed(run, server):
    def again():
        assert run("describe", "clips").code == 0
        return [row["video"].removeprefix("../clips/") for row in rows()], server.described

    video = Path("clips/a.mp4")
    video.write_bytes(video.read_bytes() + (16).to_bytes(4) + b"free" + bytes(8))
    assert again() == (["a.mp4", "b.mp4"], 2)
    with (
        mock.patch("hashlib.file_digest", side_effect=AssertionError),
        mock.patch.object(describing, "video_length", side_effect=AssertionError),
    ):
        assert again() == (["a.mp4", "b.mp4"], 2)
    before = video.stat()
    video.write_bytes(video.read_bytes()[:-1] + b"x")
    os.utime(video, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert again() == (["a.mp4", "b.mp4"], 3)
    video.rename("clips/c.mp4")
    assert again() == (["b.mp4", "c.mp4"], 3)
    Path("clips/b.mp4").rename("b.mp4")
    assert again() == (["c.mp4"], 3)
    assert [row["text"] for row in rows("removed")] == [DESCRIPTION] * 2
    assert run("describe", "b.mp4").json["videos"] == 2
    assert server.described == 3


def test_links_are_followed_and_a_name_that_is_not_utf8_fails_alone(run):
    Path("more").mkdir()
    Path("clips/b.mp4").rename("more/b.mp4")
    Path("clips/linked").symlink_to("../more")
    Path("more/loop").symlink_to("../clips")
    write_noise(Path("c.mp4"), 2).rename(os.fsdecode(b"clips/caf\xe9.mp4"))
    for _ in range(2):
        assert run("describe", "clips").json["failed"] == 1
        a, odd, b = rows()
        assert (a["text"], b["video"]) == (DESCRIPTION, "../clips/linked/b.mp4")
        assert (odd["video"], odd["text"]) == ("../clips/caf\\xe9.mp4", None)
        assert "Rename it" in odd["error"]


def test_no_file_spells_out_the_home_folder(run, tmp_path, monkeypatch):
    home = Path("clips").rename(tmp_path / "ann")
    (home / "broken.mp4").write_text("no video")
    monkeypatch.setenv("HOME", str(home))
    assert run("describe", home / "a.mp4", home / "broken.mp4").code == 0
    assert run("describe", home / "b.mp4").code == 0
    assert [row["video"] for row in rows()] == ["~/a.mp4", "~/b.mp4", "~/broken.mp4"]
    for file in Path("out").glob("*.*"):
        assert "ann/" not in file.read_text() and str(tmp_path) not in file.read_text()


def test_a_table_of_captions_is_checked_and_can_be_handed_on(run, tmp_path):
    from datasets import load_dataset

    table = [
        {"video": "clips/a.mp4", "caption": ["A dog.", "=A piano and a dog."]},
        {"video": "clips/gone.mp4", "caption": "A dog."},
        {"video": "clips/b", "caption": ""},
        {"video": "clips/a.mp4", "caption": "A cat."},
    ]
    write_table(*table)
    with mock.patch.object(describing, "preview", wraps=describing.preview) as drawn:
        result = run("check", "captions.jsonl").json
    assert [result[key] for key in ("texts", "flagged", "failed")] == [5, 2, 2]
    assert drawn.call_count == 1
    loaded = load_dataset("json", data_files="out/descriptions.jsonl", cache_dir="cache")["train"]
    assert list(loaded["id"]) == ["1#1", "1#2", "2", "3", "4"]
    assert list(loaded["flagged"]) == [False, True, None, None, True]
    support = list(loaded["support"])
    assert support[1] < support[4] < 0.5 < support[0] and support[2] is None
    with Path("out/descriptions.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = list(csv.DictReader(file))
    assert cells[1]["text"] == "'=A piano and a dog." and "piano" in cells[1]["flagged_words"]
    assert "gone.mp4 does not exist" in cells[2]["error"] and str(tmp_path) not in cells[2]["error"]

    write_table(table[3] | {"caption": "A dog sits."}, table[0])
    with mock.patch.object(describing, "result", wraps=describing.result) as checked:
        assert run("check", "captions.jsonl").json["flagged"] == checked.call_count == 1
    assert [row["id"] for row in rows()] == ["1", "2#1", "2#2"]
    assert "cannot share" in run("describe", "clips").err


def test_unread_columns_and_displaced_rows_are_named(run):
    write_table({"file_name": "clips/a.mp4", "sentence": "A dog.", "start_time": 1})
    assert "Columns not read: start_time." in run("check", "captions.jsonl").err
    write_table({"video": "clips/b.mp4", "text": "A dog."})
    assert "Moved 1 earlier row" in run("check", "captions.jsonl", "--end", "0:00.5").err
    assert [row["end"] for row in rows()] == [0.5]
    assert "is not a time" in run("describe", "clips", "--start", "soon").err


def test_a_large_file_shows_each_type_early(run, monkeypatch):
    from datasets import load_dataset

    monkeypatch.setattr(description_folder, "_SCHEMA_BYTES", 4000)
    table = [{"video": "clips/a.mp4", "text": "A dog."}] * 12
    write_table(*table, {"video": "gone.mp4", "text": "A dog."}, table[0] | {"start": 1})
    assert run("check", "captions.jsonl").code == 0
    file = "out/descriptions.jsonl"
    assert len(load_dataset("json", data_files=file, cache_dir="c", chunksize=4000)["train"]) == 14


def test_an_interrupted_run_is_reported(run, tricd):
    add = description_folder.DescriptionFolder.add

    def add_and_stop(folder, result, shard):
        add(folder, result, 1)
        raise OSError("No space left")

    with mock.patch.object(description_folder.DescriptionFolder, "add", add_and_stop):
        assert run("describe", "clips").code == 1
    assert tricd("report", "out", "--json").json["not_reached"] == 1
    assert "The run is unfinished" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("end", "every", "frames", "expected"),
    [
        (64, None, 8, []),
        (90, None, 8, [(0, 30), (30, 60), (60, 90)]),
        (90, None, None, []),
        (90, 0, 8, []),
        (20.04, 10, 8, [(0, 10), (10, 20.04)]),
        (25, 10, None, [(0, 10), (10, 20), (20, 25)]),
        (3, 10, 8, [(0, 3)]),
    ],
)
def test_stretches(end, every, frames, expected):
    assert stretches(0, end, every, frames) == expected


def test_a_long_video_gets_a_track_that_a_browser_plays(run, tab):
    write_film("clips/a #1.webm", 24)
    outcome = run("describe", "clips/a #1.webm", "clips/b.mp4")
    assert "stretches: 3 for 1 video" in outcome.err
    assert [(r["start"], r["end"]) for r in rows()] == [(0, 8), (8, 16), (16, 24), (None, None)]
    assert all(row["start"] <= time <= row["end"] for row in rows()[:3] for time in row["times"])
    tab.goto(Path("out/report.html").absolute().as_uri())
    tab.click(".player summary")
    shown = tab.locator("video").evaluate("""async (video) => {
        const track = video.textTracks[0];
        video.muted = true;
        video.currentTime = 10;
        await video.play();
        while (!track.activeCues?.length) await new Promise((go) => requestAnimationFrame(go));
        const cue = track.activeCues[0];
        return [track.cues.length, cue.startTime, cue.endTime, cue.getCueAsHTML().textContent];
    }""")
    assert shown == [3, 8, 16, "A dog <b>runs</b>. A dog --> sits."]
    assert "00:00:08.000 --> 00:00:16.000" in Path("out/subtitles/a #1.vtt").read_text()
    assert run("describe", "clips/a #1.webm", "--every", 0).json["texts"] == 2
    assert not any(Path("out/subtitles").iterdir())


def test_a_flag_can_be_judged_on_a_phone(run, tab):
    write_film("clips/film.webm", 16)
    texts = ["There is a dog in the <b>park</b>.", "A cat.", "A piano."]
    write_table({"video": "clips/film.webm", "captions": texts})
    assert run("check", "captions.jsonl", frames=16).code == 0
    _, cat, piano = (row["support"] for row in rows())
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(Path("out/report.html").absolute().as_uri())
    assert tab.locator(".text").all_inner_texts() == [
        f"A piano{piano:.2f}.",
        f"A cat{cat:.2f}.",
        texts[0],
    ]
    first = tab.locator("article").first
    assert first.locator("figcaption").all_inner_texts() == [f"0:{n:02}.0" for n in range(16)]
    greys = first.locator("img").evaluate_all("""(all) => all.map((image) => {
        const pen = new OffscreenCanvas(160, 90).getContext("2d");
        pen.drawImage(image, 0, 0);
        return pen.getImageData(80, 45, 1, 1).data[1];
    })""")
    assert greys == pytest.approx(range(0, 48, 3), abs=2.5)
    assert first.locator("img").last.bounding_box()["width"] > 160
    first.locator("img").last.click()
    assert first.locator("img").last.bounding_box()["width"] > 330
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    link = first.locator("a").evaluate("(link) => link.href")
    assert link == Path("clips/film.webm").absolute().as_uri()


def test_a_searched_caption_is_shown_with_the_frames_that_were_found(run, monkeypatch):
    use_colour_encoder(monkeypatch)
    write_events(Path("clips/long.mp4"), 120, red=(31, 36), blue=(91, 96))
    write_table({"video": "clips/long.mp4", "text": "There is a red dog. There is a blue dog."})
    assert run("check", "captions.jsonl", frames=4).json["failed"] == 0
    (row,) = rows()
    assert [c["time"] // 30 for c in row["claims"] if c["text"] == "dog"] == [1, 3]
    with Image.open(Path("out", row["preview"])) as picture:
        assert json.loads(picture.info["comment"])["times"] == pytest.approx(row["times"], abs=0.01)
