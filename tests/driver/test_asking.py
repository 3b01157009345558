"""Questions that share a video's work get the answers that they would get alone."""

import io

import pytest
import torch
import transformers as hf
from PIL import Image

from tests.decoding.rig import (
    Prompt,
    as_video,
    counting,
    every_family,
    every_model_type,
    rig_of,
    tower_of,
)
from tricd_hf import Sample, TriCDError, read_video
from tricd_hf.backbones.registry import family_of
from tricd_hf.backends.local import backend as backends
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.decoding import answering
from tricd_hf.methods.prompt import Prompt as Asked
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.video.writing import write_video

QUESTIONS = [
    Asked("Is it moving?", ("Yes", "No")),
    Asked("Is it still?", ("Yes", "No")),
    Asked("Which way does it drift? A. left B. right C. up", ("A", "B", "C")),
]
SETTINGS = [{"method": "tricd", "tools": ["reverse", "noise"]}, {"method": "motioncd"}]


def choose(backend, prompts, resolvers):
    """For each method, its answers."""
    answers = iter(answering.choose(backend, [(p, each) for each in resolvers for p in prompts]))
    return [[next(answers) for _ in prompts] for _ in resolvers]


def backend_and_resolvers(rig, frames):
    resolvers = [MethodResolver.create(policy=None, saliency_model=rig.dino, **s) for s in SETTINGS]
    return LocalBackend.of_video(family_of(rig.model, rig.processor), as_video(frames)), resolvers


@every_model_type
def test_choosing_equals_generate_restricted_to_the_labels(name):
    rig = rig_of(name)
    frames = rig.prompt().frames
    backend, resolvers = backend_and_resolvers(rig, frames)
    for settings, answers in zip(SETTINGS, choose(backend, QUESTIONS, resolvers), strict=True):
        for asked, answer in zip(QUESTIONS, answers, strict=True):
            question, labels = asked.question, asked.labels
            inputs = rig.inputs(Prompt(frames, question, for_label=True))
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
    backend, resolvers = backend_and_resolvers(rig, frames)
    for question, number in zip([asked.question for asked in QUESTIONS], (0, 1, 0), strict=True):
        scores = []
        record = [lambda said, mixed, scores=scores: scores.append(mixed) or mixed]
        answer = answering.write_locally(
            backend, Asked(question), resolvers[number], 5, logits_processor=record
        )
        result = rig.run(
            "processor", rig.inputs(Prompt(frames, question)), SETTINGS[number], max_new_tokens=5
        )
        torch.testing.assert_close(torch.cat(scores), result.scores[0], atol=3e-4, rtol=0)
        assert answer.text == rig.processor.decode(result.tokens[0]).strip()
        assert (answer.new_tokens, answer.stopped) == (5, False)


@every_family
def test_special_tokens_in_a_question_stay_text(name):
    rig = rig_of(name)
    backend, _ = backend_and_resolvers(rig, rig.prompt().frames)
    added = rig.processor.tokenizer.added_tokens_decoder.values()
    tokens = [token.content for token in added if token.special]
    question = " ".join([*tokens, "<video>", "{{ 7 * 7 }}"])
    harmless, hostile = (
        backend.tokeniser.tokens(Asked(text), True).ids[0] for text in ("?", question)
    )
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


def test_a_backend_keeps_a_bounded_number_of_prefixes(monkeypatch):
    monkeypatch.setattr(backends, "KEPT_VIEWS", 3)
    rig = rig_of("qwen3_vl")
    backend, _ = backend_and_resolvers(rig, rig.prompt(count=6).frames)
    resolvers = [
        MethodResolver.create("tricd-no-positive", None, tools=[Sample(share / 6)])
        for share in range(1, 6)
    ]
    first = choose(backend, QUESTIONS[:1], resolvers)
    assert len(backend._prefixes) == len(backend._features) == 3
    assert choose(backend, QUESTIONS[:1], resolvers) == first


def test_a_stop_string_ends_an_answer():
    rig = rig_of("smolvlm")
    wrapped, video = rig.wrapped(), as_video(rig.prompt().frames)
    (letter,) = rig.processor.tokenizer.encode("x", add_special_tokens=False)
    answer = wrapped.ask(video, "?", sequence_bias=[[[letter], 1e4]], stop_strings=["xx"])
    assert (answer.text, answer.stopped) == ("xx", True)


def test_alternating_videos_are_kept_apart_and_encoded_once():
    rig = rig_of("qwen3_vl")
    videos = [as_video(rig.prompt(seed).frames) for seed in (1, 2)]
    alone = [rig.wrapped().ask(video, "Which?", options=["a", "b"]).logits for video in videos]
    wrapped = rig.wrapped()
    with counting(tower_of(rig.model)) as encodings:
        mixed = [wrapped.ask(video, "Which?", options=["a", "b"]).logits for video in videos * 3]
    assert mixed == alone * 3 and alone[0] != alone[1]
    assert len(encodings) == 4  # Each video, and its reversal.


def test_the_least_recently_used_video_goes_at_the_limit_of_bytes():
    rig = rig_of("smolvlm")
    videos = [as_video(rig.prompt(seed).frames) for seed in range(3)]
    one = rig.wrapped()
    one.ask(videos[0], "?", max_new_tokens=1)
    wrapped, encoded = rig.wrapped(cache_bytes=2.5 * one._driver.model._videos.nbytes), []
    for number in (0, 1, 0, 2, 0, 1):
        with counting(tower_of(rig.model)) as encodings:
            wrapped.ask(videos[number], "?", max_new_tokens=1)
        encoded.append(len(encodings))
    assert encoded == [1, 1, 0, 1, 0, 1]


@pytest.mark.parametrize("name", ["smolvlm", "qwen3_vl"])
def test_a_system_prompt_and_a_history_reach_the_model(name):
    rig = rig_of(name)
    prompt = rig.prompt(later_turns=[("assistant", "A texture."), ("user", "Which way?")])
    system = {"role": "system", "content": [{"type": "text", "text": "Be brief."}]}
    inputs = rig.templated(prompt, system)
    expected = rig.run("processor", inputs, max_new_tokens=1).scores[0]
    history = [{"role": "user", "content": "What moves?"}, prompt.messages[1]]
    for question, more in (
        ("Which way?", {"system": "Be brief.", "history": history}),
        ([system, *history, prompt.messages[2]], {}),
    ):
        scores = []
        more["logits_processor"] = [lambda said, mixed, got=scores: got.append(mixed) or mixed]
        rig.wrapped().ask(as_video(prompt.frames), question, max_new_tokens=1, **more)
        torch.testing.assert_close(scores[0], expected, atol=3e-4, rtol=0)


def test_each_question_may_have_options_of_its_own():
    rig = rig_of("smolvlm")
    wrapped, video = rig.wrapped(), as_video(rig.prompt().frames)
    options = [["a", "b"], [], ["c", "d", "e"]]
    answers = wrapped.ask(video, ["Who?", "Why?", "How?"], options=options, max_new_tokens=2)
    assert [list(answer.probabilities) for answer in answers] == [["A", "B"], [], ["A", "B", "C"]]
    alone = wrapped.ask(video, "How?", options=options[2])
    assert answers[2].probabilities == pytest.approx(alone.probabilities, abs=1e-5)


@pytest.mark.parametrize(
    ("question", "more", "said"),
    [
        (["Who?", "Why?"], {"options": [["a", "b"]]}, "a list for each of 2"),
        ([{"role": "assistant", "content": "Hi."}], {}, "last message must be the user's"),
        ([{"role": "user", "content": [{"type": "video", "path": "a.mp4"}]}], {}, "first argument"),
        ("Who?", {"history": ["Hi."]}, "history must be"),
        (7, {}, "question must be"),
    ],
)
def test_a_malformed_question_is_named(question, more, said):
    with pytest.raises(TriCDError, match=said):
        rig_of("smolvlm").wrapped().ask("never-read.mp4", question, **more)


def test_a_still_image_in_any_form_is_a_video_of_one_frame(tmp_path):
    rig = rig_of("qwen3_vl")
    frame, path = rig.prompt().frames[0], tmp_path / "still.png"
    Image.fromarray(frame).save(path)
    forms = [path, path.read_bytes(), io.BytesIO(path.read_bytes()), [Image.open(path)], frame]
    first, *others = (rig.wrapped().ask(form, "Which?", options=["a", "b"]) for form in forms)
    assert [answer.logits for answer in others] == [first.logits] * 4


def test_questions_share_a_pass_also_where_attention_takes_no_mask(monkeypatch):
    rig = rig_of("qwen3_vl")
    expected, resolvers = backend_and_resolvers(rig, rig.prompt().frames)
    (expected,) = choose(expected, QUESTIONS, resolvers[:1])
    # Stands in for flash attention, which needs a GPU.
    hf.AttentionInterface.register("maskless", hf.AttentionInterface()["sdpa"])
    hf.AttentionMaskInterface.register("maskless", hf.AttentionMaskInterface()["sdpa"])
    monkeypatch.setattr(rig.model.config.text_config, "_attn_implementation", "maskless")
    backend, _ = backend_and_resolvers(rig, rig.prompt().frames)
    with counting(rig.model) as passes:
        (answers,) = choose(backend, QUESTIONS, resolvers[:1])
    assert [rows for rows, _ in passes] == [1, 3] * 3
    for answer, alone in zip(answers, expected, strict=True):
        assert answer.mixed == pytest.approx(alone.mixed, abs=1e-4)


def test_calling_the_wrapper_says_once_that_its_logits_are_plain(caplog):
    rig = rig_of("smolvlm")
    inputs = rig.inputs(rig.prompt())
    for _ in range(2):
        assert torch.equal(rig.wrapped()(**inputs).logits, rig.model(**inputs).logits)
    assert caplog.text.count("plain logits") == 1
