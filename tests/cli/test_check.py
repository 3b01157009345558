"""`tricd check`"""

import io
import json
import threading

import pytest

from tests.chat_server import chat_server, failure, likeliest
from tests.question_sets import rows_of, write_noise
from tests.tiny_models import save_tiny_siglip
from tricd_hf.data.probes import demo_clip


@pytest.fixture(scope="module")
def check(tricd, tiny, tmp_path_factory):
    clip = tmp_path_factory.mktemp("check") / "clip.mp4"
    demo_clip(clip)
    return lambda *more: tricd("check", clip, *more, "--model", tiny.model, "--frames", 2)


def test_json_has_each_claim(check):
    result = check("A dog and a harmonica.", "--threshold", 0, "--json").json
    assert (result["text"], result["frames"]) == ("A dog and a harmonica.", 2)
    claims = [(c["text"], c["start"], c["end"], c["flagged"]) for c in result["claims"]]
    assert claims == [("dog", 2, 5, False), ("harmonica", 12, 21, False)]


def test_flagged_words_are_marked_and_the_text_stays_text(check):
    out = check("A [/]dog.", "--threshold", 1).out
    assert "A [/][dog?]." in out
    assert "Not seen in the 2 frames checked: dog." in out


def test_a_text_comes_from_standard_input_and_a_file_name_is_no_text(check, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.stdin", io.StringIO("A dog.\n"))
    assert check("-", "--json").json["text"] == "A dog."
    (tmp_path / "dog.txt").write_text("A dog.")
    assert "is a file" in check(tmp_path / "dog.txt").err


def test_an_empty_text_is_refused(check):
    result = check("")
    assert (result.code, result.out) == (1, "")
    assert "The text is empty" in result.err


def test_concurrency_is_said_to_need_an_endpoint(check):
    assert "--concurrency has no effect" in check("A dog.", "--concurrency", 2).err


@pytest.mark.parametrize("cure", ["--search-model", "--sampling"])
def test_a_folder_takes_the_cure_for_a_missing_search_model(tricd, tiny, tmp_path, cure):
    write_noise(tmp_path / "short.mp4", 0)
    write_noise(tmp_path / "long.mp4", 1, frames=40, fps=1)
    (table := tmp_path / "texts.csv").write_text("video,text\nshort.mp4,A dog.\nlong.mp4,A dog.")
    command = ("check", table, "--model", tiny.model, "--frames", 2, "--out", tmp_path / "out")
    missing = ("--search-model", tmp_path / "missing")
    assert tricd(*command, *missing, "--json").json["failed"] == 1
    value = "ends" if cure == "--sampling" else save_tiny_siglip(tmp_path / "siglip")
    assert tricd(*command, cure, value, "--json").json["failed"] == 0
    # Now a row rests on the way in which the long video's frames were chosen.
    assert "other settings" in tricd(*command, *missing).err


def test_a_served_model_checks_and_describes(tricd, tmp_path):
    def respond(request):
        if "Describe" in request.text:
            return "A dog beside a piano."
        likely, unlikely = ("No", "Yes") if "piano in" in request.text else ("Yes", "No")
        return likeliest({likely: -0.01, unlikely: -6})

    demo_clip(clip := tmp_path / "clip.mp4")
    with chat_server(respond) as server:
        served = ("--endpoint", server.url, "--model", "served", "--frames", 2, "--json")
        checked = tricd("check", clip, "A dog beside a piano.", *served).json
        plain = ("--method", "plain", "--out", tmp_path / "out")
        assert tricd("describe", clip, *plain, *served).json["flagged"] == 1
    assert [claim["text"] for claim in checked["claims"] if claim["flagged"]] == ["piano"]
    row = json.loads((tmp_path / "out" / "descriptions.jsonl").read_text())
    assert checked.items() <= row.items()


def test_checked_is_a_method_of_ask_and_eval(tricd, tiny, tmp_path):
    demo_clip(clip := tmp_path / "clip.mp4")
    flags = (*tiny.flags, "--method", "checked", "--frames", 2, "--max-new-tokens", 3, "--json")
    asked = tricd("ask", clip, "Describe it.", *flags).json
    row = {"video": "clip.mp4", "question": "Describe it.", "answer": "sky", "kind": "text"}
    (tmp_path / "q.jsonl").write_text(json.dumps(row))
    as_asked = ("--prompt", "{question}")
    outcome = tricd("eval", tmp_path / "q.jsonl", "--out", tmp_path / "run", *flags, *as_asked)
    assert outcome.code == 0, outcome.err
    stored = json.loads((tmp_path / "run" / "checked.jsonl").read_text())
    assert (stored["prediction"], stored["claims"]) == (asked["answer"], asked["claims"])


def test_a_server_describes_several_videos_at_once_and_a_stop_loses_none(tricd, tmp_path):
    clips, out = tmp_path / "clips", tmp_path / "out"
    for number in range(6):
        write_noise(clips / f"{number}.mp4", number)
    together, credit = threading.Barrier(3), threading.Semaphore(3)

    def respond(request):
        if not credit.acquire(blocking=False):
            return failure(402, "No credit")
        together.wait(60)
        return "Nothing."  # It claims nothing, so no request checks it.

    with chat_server(respond) as server:
        served = ("--endpoint", server.url, "--model", "served", "--frames", 1)
        command = ("describe", clips, "--out", out, *served, "--concurrency", 3, "--json")
        assert "Add credit" in tricd(*command).err
        assert [row["text"] for row in rows_of(out / "descriptions.jsonl").values()] == [
            "Nothing."
        ] * 3

        server.respond, server.requests[:] = lambda request: "Nothing.", []
        assert (tricd(*command).json["texts"], len(server.requests)) == (6, 3)
