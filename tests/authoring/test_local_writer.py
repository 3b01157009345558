import json

import numpy as np
import pytest
import torch

from tests.authoring.footage import captioned
from tests.tiny_models import frame_size, tiny_model
from tricd_hf.authoring.drafts import DraftRequest, RejectedError
from tricd_hf.authoring.local_writer import LocalWriter
from tricd_hf.authoring.steering import SentenceConstraint
from tricd_hf.backbones.frames_as_images import SmolVLM
from tricd_hf.backbones.registry import family_of
from tricd_hf.data.question import Question
from tricd_hf.driver.local_model import LoadedModel
from tricd_hf.text.language import ENGLISH
from tricd_hf.video.reading import Video


@pytest.fixture(scope="module")
def tokenizer():
    return tiny_model("smolvlm")[1].tokenizer


def steered(tokenizer, wish, prompt="Assistant:", **rules):
    """What a model writes that wants to write `wish`, a byte a token, and else likes "x"."""
    ids, wanted = tokenizer.encode(prompt), tokenizer.encode(wish)
    steer, reply = SentenceConstraint(tokenizer, tokenizer.eos_token_id, **rules), []
    for token in wanted:
        scores = torch.zeros(1, len(tokenizer))
        scores[0, tokenizer.encode("x")], scores[0, token] = 1, 2
        reply.append(int(steer(torch.tensor([ids + reply]), scores).argmax()))
        if reply[-1] == tokenizer.eos_token_id:
            break
    return tokenizer.decode(reply, skip_special_tokens=True)


def test_steering(tokenizer):
    assert steered(tokenizer, " It is 3.5 m. More") == " It is 3.5 m."
    assert steered(tokenizer, " One\nTwo") == " One\n"
    assert steered(tokenizer, " Do we? No", openings=["Is", "Do"]) == " Do we?"
    assert steered(tokenizer, " Oh it?", openings=["Is"]) == " Is it?"
    assert steered(tokenizer, "Oh it?", "assistant\n", openings=["Is"]) == "Is it?"
    assert steered(tokenizer, " a red car", unlike=["A red car."]) == " a red xar"
    assert steered(tokenizer, " a big car", unlike=["A red car."]) == " a big car"
    reasoning = steered(tokenizer, "Let me see" + "Red. Or", "<think>\n")
    assert reasoning == "</think>\n\nRed."


def scripted(task, answer, *replies):
    planned = Question("id", "", answer, task=task, types=("attribute",))
    writer = LocalWriter(None, None, DraftRequest(planned, "A red car.", ENGLISH))
    remaining = list(replies)
    writer._sentence = lambda *unused, **options: (remaining.pop(0), True)
    return writer.draft()


def test_fields_make_a_draft():
    assert scripted("s_ynqa", "no", "The car is red.", "The car is blue.", "Is the car blue?") == {
        "question": "Is the car blue?",
        "rationale": "The car is red.",
    }
    replies = ["What color is it?", "red.", "Blue", "Wrong answer: green.", "It is red.", "Dark"]
    draft = scripted("s_mcqa", "B", *replies)
    assert (draft["right"], draft["wrong"], draft["also_right"]) == (
        "Red",
        ["Blue", "Green"],
        "Dark",
    )


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("s_ynqa", "no", "A man walks.", "A man runs.", "Is a man walking?"), "rationale affirms"),
        (("s_mcqa", "A", "What a day."), "is not one question"),
        (("s_mcqa", "A", "What color is it?", "Red", "red."), "say the same"),
    ],
)
def test_a_draft_ends_at_its_first_fault(arguments, reason):
    with pytest.raises(RejectedError, match=reason):
        scripted(*arguments)


def test_a_clip_is_encoded_once_and_noise_passes_no_check(tricd, tiny, tmp_path, monkeypatch):
    encodings, encode = [], SmolVLM.encode
    monkeypatch.setattr(SmolVLM, "encode", lambda *given: encodings.append(1) or encode(*given))
    captions, journals = captioned(tmp_path, 2), []
    for name in ("first", "second"):
        flags = ["--model", tiny.model, "--frames", 1, "--per-video", 2, "--max-new-tokens", 12]
        out = tmp_path / f"{name}.jsonl"
        outcome = tricd(
            "build", "generate", captions, "--out", out, *flags, "--retries", 1, "--json"
        )
        assert outcome.code == 1 and "larger --model" in outcome.err
        assert sum(json.loads(outcome.out)["rejected_drafts"].values()) == 8
        journals.append((tmp_path / f"{name}.work" / "attempts.jsonl").read_text())
    assert len(encodings) == 2, "once a run, since both clips have the same frames"
    assert journals[0] == journals[1], "sampled retries follow the seed"


@pytest.mark.parametrize("name", ["qwen3_5", "llava_onevision"])
def test_other_families_start_with_the_given_words(name):
    video = Video(np.zeros((2, *frame_size(name), 3), np.uint8), (0, 1), 2, 1, 2)
    model = LoadedModel(family_of(*tiny_model(name)))
    model.settings = model.settings.choosing(max_new_tokens=24)
    request = DraftRequest(Question("id", "", "A", types=("camera",)), "A car.", ENGLISH)
    with model.open(video) as backend, pytest.raises(RejectedError) as raised:
        LocalWriter(model, backend, request).draft()
    assert raised.value.evidence.startswith("How does the camera")
