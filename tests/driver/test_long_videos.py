"""Five grey minutes with a red and a green moment, before a served model that sees colours."""

import math
import re

import pytest

from tests.chat_server import chat_server, likeliest
from tests.decoding.rig import rig_of
from tests.video.colours import COLOURS, use_colour_encoder, write_events
from tricd_hf import TriCD, TriCDError, read_video
from tricd_hf.video import index

RED = "Is there a red ball?"


def sees_colours(request):
    if not request.body.get("logprobs"):
        return "It is round."
    pixels = request.frames[:, 0, 0].astype(int)
    shown = [name for name, rgb in COLOURS.items() if (abs(pixels - rgb).max(1) < 20).any()]
    words = request.text.lower().replace("?", " ").split()
    named = [name for name in COLOURS if name in words]
    yes = 0.99 if (set(named) <= set(shown) if named else shown and "ball" in words) else 0.01
    return likeliest({"Yes": math.log(yes), "No": math.log(1 - yes)})


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "film.mp4"
    return write_events(path, 300, red=(51, 56), green=(200, 206))


@pytest.fixture(autouse=True)
def encoder(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path / "assets")
    index._recent.clear()
    return use_colour_encoder(monkeypatch)


@pytest.fixture(scope="module")
def server():
    with chat_server(sees_colours) as running:
        yield running


@pytest.fixture
def wrap(server):
    return lambda method="auto": TriCD.from_endpoint(server.url, "served", method)


@pytest.mark.parametrize(
    ("arguments", "bounds"),
    [
        ({"every": 120}, [(0, 120), (120, 240), (240, 300)]),
        ({"every": 20, "start": 40, "end": 70}, [(40, 60), (60, 70)]),
        ({"every": 0, "start": 280}, [(280, 300)]),
    ],
)
def test_each_stretch_is_described_from_its_own_frames(wrap, film, arguments, bounds):
    described = wrap().describe(film, num_frames=2, threshold=0.3, **arguments)
    assert list(described) == bounds
    for (start, end), checked in described.items():
        alone = read_video(film, num_frames=2, start=start, end=end)
        assert checked.times == pytest.approx(alone.timestamps, abs=1e-3)
        assert (checked.text, checked.threshold) == ("It is round.", 0.3)


@pytest.mark.parametrize("question", [RED, "When is there a red ball?", "What is it like?"])
def test_a_mistyped_argument_is_refused_also_where_nothing_is_generated(wrap, film, question):
    for wrapped in (wrap(), rig_of("smolvlm").wrapped(method="auto")):
        with pytest.raises(TypeError, match="Unknown argument 'start_time'"):
            wrapped.ask(film, question, start_time=60)


def test_an_endpoint_takes_a_temperature_and_a_bounded_concurrency(wrap, film, server):
    assert wrap("plain").ask(film, "What is it like?", temperature=0.5).text == "It is round."
    assert server.requests[-1].body["temperature"] == 0.5
    for count in (0, 257, "4"):
        with pytest.raises(TriCDError, match="from 1 to 256"):
            TriCD.from_endpoint(server.url, "served", concurrency=count)


def test_stretches_need_a_length_and_the_file(wrap, film):
    with pytest.raises(TriCDError, match="at least 0\\.1 seconds"):
        wrap().describe(film, every=-5)
    with pytest.raises(TriCDError, match="Give the path"):
        wrap().describe(read_video(film, num_frames=2), every=20)


def test_auto_looks_where_the_question_points_and_tells_the_server_when(wrap, film, server):
    answer = wrap().ask(film, RED)
    assert (answer.text, answer.notes, len(answer.times)) == ("Yes", (), 8)
    assert any(51 <= time < 56 for time in answer.times)
    assert server.requests[-1].times == [f"<{time:.1f} seconds>" for time in answer.times]


@pytest.mark.parametrize(
    ("method", "question", "frames"),
    [
        ("plain", RED, {}),
        ("auto", RED, {"sampling": "ends"}),
        ("auto", RED, {"fps": 0.02}),
        ("auto", "What is this video about?", {}),
    ],
)
def test_even_frames_far_apart_get_a_note(wrap, film, encoder, method, question, frames):
    answer = wrap(method).ask(film, question, **frames)
    assert (answer.times[0], answer.times[-1], encoder.frames) == (0, 299.5, 0)
    assert "nothing between them" in answer.notes[-1]


def test_a_short_part_is_not_searched_unless_that_is_asked(wrap, film, encoder):
    answer = wrap().ask(film, RED, start=40, end=60)
    assert (answer.text, answer.notes, answer.times[0], encoder.frames) == ("Yes", (), 40, 0)
    assert any(51 <= time < 56 for time in wrap("plain").ask(film, RED, sampling="search").times)
    with pytest.raises(TriCDError, match="Give the path"):
        wrap().ask(read_video(film), RED, sampling="search")


def test_a_premise_is_denied_only_after_a_search(wrap, film):
    assert wrap().ask(film, "What shape is the red ball?").text == "It is round."
    denied = wrap().ask(film, "What breed is the dog?")
    assert (denied.text, denied.missing) == ("I don't see a dog in this video.", ("dog",))
    assert wrap().ask(film, "What breed is the dog?", sampling="ends").missing == ()


def test_when_gets_the_moment_that_the_model_confirms(wrap, film):
    found = wrap().ask(film, "When does the green ball roll?")
    assert (found.rule, found.text[:-2]) == ("when", "At about 3:2")
    assert all(197 <= time <= 209 for time in found.times)
    assert wrap().ask(film, "When does the blue ball roll?").text.startswith("I don't see that")


def test_each_sentence_of_a_text_is_checked_on_frames_of_its_own(wrap, film):
    checked = wrap().check(film, "A green ball rolls. A red ball falls.")
    first, second = (claim.time for claim in checked.claims if claim.text == "ball")
    assert 200 <= first < 206 and 51 <= second < 56 and not checked.flagged
    assert {first, second} <= set(checked.times)


def test_the_commands_search_but_eval_only_when_asked(tricd, film, server, tmp_path):
    flags = ("--endpoint", server.url, "--model", "served")
    asked = tricd("ask", film, RED, *flags, "--start", 10, "--end", 250, "--json").json
    assert asked["answer"] == "Yes" and 10 <= min(asked["times"]) <= max(asked["times"]) <= 250
    (tmp_path / "q.csv").write_text(f"video,question,answer\n{film},{RED},yes\n")
    command = ("eval", tmp_path / "q.csv", *flags, "--method", "auto", "--json", "--out")
    assert tricd(*command, tmp_path / "even").json["auto"]["accuracy"] == 0
    assert tricd(*command, tmp_path / "found", "--sampling", "search").json["auto"]["accuracy"] == 1


def test_a_model_that_pairs_frames_is_told_each_found_frames_own_time(film):
    rig, seen = rig_of("qwen3_vl"), []
    record = [lambda ids, scores: seen.append(rig.processor.decode(ids[0])) or scores]
    options = {"num_frames": 3, "sampling": "search", "max_new_tokens": 1}
    answer = rig.wrapped(method="plain").ask(film, RED, logits_processor=record, **options)
    assert re.findall(r"<([\d.]+) seconds>", seen[0]) == [f"{time:.1f}" for time in answer.times]
