"""Models whose reply starts with reasoning, which the prompt opens or the model itself."""

from itertools import pairwise

import pytest

from tests.decoding.rig import Rig, as_video, both_routes, rig_of
from tests.question_sets import rows_of, write_set
from tricd_hf import TriCDError
from tricd_hf.backbones.hooks import calls_of
from tricd_hf.backbones.registry import family_of
from tricd_hf.decoding import contrast
from tricd_hf.driver import local_model as local
from tricd_hf.driver.footage import Footage

SIDE = "Is the dog to the left of the man?"
CLOSED = {"options": ["this", "that"]}


def saying(name, text):
    """A model that is sure of `text` after the prompt's line break. No token of it may repeat."""
    rig = Rig.new(name)
    ids = rig.processor.tokenizer.encode("\n" + text, add_special_tokens=False)
    decoder, head = rig.model.get_decoder(), rig.model.lm_head
    # Each token writes a direction of its own into the last state, where only the next reads it.
    head.weight.data[:, : len(ids)] = 0
    decoder.embed_tokens.weight.data[:, : len(ids)] = 0
    for place, (token, following) in enumerate(pairwise(ids)):
        decoder.embed_tokens.weight.data[token, place] = 1000
        head.weight.data[following, place] = 5
    return rig


def evaluate(tricd, rig, folder, monkeypatch, *flags):
    rig.model.config.save_pretrained(folder / "model")
    monkeypatch.setattr(local, "load_model", lambda *a, **k: (rig.model, rig.processor))
    source = write_set(folder, videos=1, each=2)
    model = ("--model", folder / "model", "--method", "plain", "--frames", 2)
    return tricd("eval", source, "--out", folder / "run", *model, "--json", *flags)


@pytest.mark.parametrize(("tokens", "unparsed"), [(3, 2), (6, 0)])
def test_reasoning_that_was_cut_off_is_no_answer(tricd, tmp_path, monkeypatch, tokens, unparsed):
    rig = saying("qwen3_5_moe", "Yes</think>No")
    flags = ("--generate", "--thinking", "--max-new-tokens", tokens)
    assert evaluate(tricd, rig, tmp_path, monkeypatch, *flags).json["plain"]["unparsed"] == unparsed
    replies = {
        (row["reasoning"], row["prediction"])
        for row in rows_of(tmp_path / "run" / "plain.jsonl").values()
    }
    assert replies == {("Yes", "" if unparsed else "No")}


def test_a_template_that_always_opens_reasoning_is_refused_for_labels():
    rig = Rig.new("qwen3_5_moe")
    rig.processor.chat_template = rig.processor.chat_template.replace(
        "enable_thinking is not false", "true"
    )
    with pytest.raises(TriCDError, match=r"reasons before it answers.*--generate"):
        rig.wrapped(method="plain").ask(as_video(rig.prompt().frames), "?", **CLOSED)


@pytest.mark.parametrize(
    ("text", "refused"),
    [("<think>", True), (" <reason>", True), ("The", False), ("<b>", False), ("A", False)],
)
def test_labels_are_refused_only_where_the_model_opens_reasoning(text, refused):
    rig = saying("glm4v", text)
    wrapped, video = rig.wrapped(method="plain"), as_video(rig.prompt().frames)
    if refused:
        with pytest.raises(TriCDError, match=r"reasons before it answers.*--generate"):
            wrapped.ask(video, "?", **CLOSED)
    else:
        assert wrapped.ask(video, "?", **CLOSED).text in ("A", "B")


def test_eval_refuses_such_a_model_before_it_reads_a_video(tricd, tmp_path, monkeypatch):
    rig = saying("glm4v", "<think>")
    with monkeypatch.context() as patch:
        patch.setattr(Footage, "frames", lambda *a: pytest.fail("a video was read"))
        refused = evaluate(tricd, rig, tmp_path, patch)
    assert (refused.code, "--generate" in refused.err) == (1, True)
    cured = evaluate(tricd, rig, tmp_path, monkeypatch, "--generate", "--max-new-tokens", 1)
    assert cured.json["plain"]["unparsed"] == 2


@pytest.mark.parametrize("route", ["processor", "wrapper", "ask"])
@pytest.mark.parametrize("opened_by", ["prompt", "model"])
def test_auto_reports_plain_inside_reasoning(route, opened_by, caplog):
    rig = rig_of("qwen3_5_moe") if opened_by == "prompt" else saying("glm4v", "<think>")
    prompt = rig.prompt(question=SIDE)
    for _ in range(2):
        if route == "ask":
            told = rig.wrapped(method="auto", thinking=True).ask(
                as_video(prompt.frames), SIDE, max_new_tokens=2
            )
        else:
            (told,) = rig.run(route, rig.inputs(prompt), {"method": "auto"}, max_new_tokens=2).trace
        assert (told.rule, told.probabilities, told.questions) == ("plain", {}, {})
        assert contrast.IN_REASONING in told.notes
    (note,) = caplog.messages
    assert "enable_thinking=False" in note


@both_routes
@pytest.mark.parametrize("name", ["qwen3_5_moe", "glm46v"])
def test_auto_acts_once_thinking_is_off(name, route, caplog):
    rig = rig_of(name)
    inputs = rig.inputs(rig.prompt(question=SIDE, for_label=True))
    (trace,) = rig.run(route, inputs, {"method": "auto"}, max_new_tokens=1).trace
    assert (trace.rule, set(trace.probabilities), caplog.messages) == ("crossed", {"Yes", "No"}, [])


def test_thinking_is_off_unless_it_is_asked_for():
    rig = saying("qwen3_5_moe", "Hm</think>No")
    wrapped, video = rig.wrapped(method="auto"), as_video(rig.prompt().frames)
    answer = wrapped.ask(video, SIDE, max_new_tokens=2)
    assert (answer.rule, answer.reasoning) == ("crossed", "")
    with calls_of(family_of(rig.model, rig.processor).tower) as encodings:
        wrapped.ask(video, "Why?", thinking=True, max_new_tokens=1)
    assert not encodings
    assert wrapped.describe(video, thinking=True, max_new_tokens=5).text == "No."
    cut_off = wrapped.ask(video, "Why?", thinking=True, max_new_tokens=2)
    assert (cut_off.text, cut_off.reasoning) == ("", "Hm") and "still reasoning" in cut_off.notes[
        -1
    ]
