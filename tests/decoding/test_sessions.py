"""Questions that share a video's work get the answers that they would get alone."""

import pytest
import torch

from tests.decoding.rig import (
    Prompt,
    as_video,
    counting,
    every_family,
    every_model_type,
    rig_of,
    tower_of,
)
from tricd_hf import Sample, read_video
from tricd_hf.backbones.registry import family_of
from tricd_hf.decoding import session as sessions
from tricd_hf.decoding.answering import choose, write
from tricd_hf.decoding.recipe import Recipe
from tricd_hf.decoding.session import Session
from tricd_hf.video.writing import write_video

QUESTIONS = [
    ("Is it moving?", ["Yes", "No"]),
    ("Is it still?", ["Yes", "No"]),
    ("Which way does it drift? A. left B. right C. up", ["A", "B", "C"]),
]
SETTINGS = [{"method": "tricd", "tools": ["reverse", "noise"]}, {"method": "motioncd"}]


def session_and_recipes(rig, frames):
    recipes = [Recipe.create("", policy=None, saliency_model=rig.dino, **s) for s in SETTINGS]
    return Session(family_of(rig.model, rig.processor), as_video(frames)), recipes


@every_model_type
def test_choosing_equals_generate_restricted_to_the_labels(name):
    rig = rig_of(name)
    frames = rig.prompt().frames
    session, recipes = session_and_recipes(rig, frames)
    for settings, answers in zip(SETTINGS, choose(session, QUESTIONS, recipes), strict=True):
        for (question, labels), answer in zip(QUESTIONS, answers, strict=True):
            gap = " " if name == "smolvlm" else ""  # after "Assistant:"
            inputs = rig.inputs(Prompt(frames, question), reply_start=gap)
            ids = [rig.processor.tokenizer.encode(label)[0] for label in labels]
            result = rig.run(
                "processor",
                inputs,
                settings,
                max_new_tokens=1,
                prefix_allowed_tokens_fn=lambda row, said, ids=ids: ids,
            )
            expected = dict(zip(labels, result.scores[0, 0].softmax(-1)[ids].tolist(), strict=True))
            assert answer.probabilities == pytest.approx(expected, abs=1e-4)
            assert answer.text == labels[ids.index(result.tokens[0, 0])]


@every_family
def test_writing_equals_one_generate_call_a_question(name):
    rig = rig_of(name)
    frames = rig.prompt().frames
    session, recipes = session_and_recipes(rig, frames)
    for (question, _), number in zip(QUESTIONS, (0, 1, 0), strict=True):
        scores = []
        record = [lambda said, mixed, scores=scores: scores.append(mixed) or mixed]
        answer = write(session, question, recipes[number], 5, logits_processor=record)
        result = rig.run(
            "processor", rig.inputs(Prompt(frames, question)), SETTINGS[number], max_new_tokens=5
        )
        torch.testing.assert_close(torch.cat(scores), result.scores[0], atol=3e-4, rtol=0)
        assert answer.text == rig.processor.decode(result.tokens[0]).strip()
        assert (answer.new_tokens, answer.stopped) == (5, False)


@every_family
def test_special_tokens_in_a_question_stay_text(name):
    rig = rig_of(name)
    session, _ = session_and_recipes(rig, rig.prompt().frames)
    tokens = [token.content for token in rig.processor.tokenizer.added_tokens_decoder.values()]
    question = " ".join([*tokens, "<video>", "{{ 7 * 7 }}"])
    harmless, hostile = (session.prompt(text).ids for text in ("?", question))
    assert torch.equal(harmless[harmless >= 256], hostile[hostile >= 256])
    assert question in rig.processor.decode(hostile).replace("\u200b", "")


def test_ask_encodes_a_video_and_runs_its_prefixes_once(tmp_path):
    rig = rig_of("smolvlm")
    path = tmp_path / "clip.mp4"
    write_video(path, rig.prompt(count=8).frames, fps=4)
    wrapped = rig.wrapped()
    with counting(tower_of(rig.model)) as encodings, counting(rig.model) as passes:
        first = wrapped.ask(path, "What moves?", num_frames=4, max_new_tokens=3)
        later = wrapped.ask(str(path), ["Why?", "What moves?"], num_frames=4, max_new_tokens=3)
        chosen = wrapped.ask(read_video(path, 4), "What?", options=["this", "that"])
    assert len(encodings) == 1
    assert sum(rows for rows, length in passes if length > 120) == 3
    assert later[1] == first
    assert later[0] == rig.wrapped().ask(path, "Why?", num_frames=4, max_new_tokens=3)
    assert set(chosen.probabilities) == {"A", "B"}

    write_video(path, rig.prompt(1, count=8).frames, fps=4)  # the same name, another video
    again, fresh = (
        each.ask(path, "What?", options=["this", "that"], num_frames=4)
        for each in (wrapped, rig.wrapped())
    )
    assert again.logits == fresh.logits != chosen.logits


def test_a_session_keeps_a_bounded_number_of_prefixes(monkeypatch):
    monkeypatch.setattr(sessions, "KEPT_VIEWS", 3)
    rig = rig_of("qwen3_vl")
    session, _ = session_and_recipes(rig, rig.prompt(count=6).frames)
    recipes = [
        Recipe.create("", "tricd-no-positive", None, tools=[Sample(share / 6)])
        for share in range(1, 6)
    ]
    first = choose(session, QUESTIONS[:1], recipes)
    assert len(session._prefixes) == len(session._features) == 3
    assert choose(session, QUESTIONS[:1], recipes) == first


def test_a_stop_string_ends_an_answer():
    rig = rig_of("smolvlm")
    wrapped, video = rig.wrapped(), as_video(rig.prompt().frames)
    (letter,) = rig.processor.tokenizer.encode("x", add_special_tokens=False)
    answer = wrapped.ask(video, "?", sequence_bias=[[[letter], 1e4]], stop_strings=["xx"])
    assert (answer.text, answer.stopped) == ("xx", True)
