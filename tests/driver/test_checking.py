"""`check`, against a scripted backend and against the model's own forward pass."""

import json
import math

import pytest
import torch
from tricd_hf.decoding.checking import Checker, check, question_about

from tests.decoding.rig import Rig, as_video
from tricd_hf import TriCDError
from tricd_hf.backends.backend import Score

TEXT = "A Man plays a guitar beside a piano. No dog is visible, and the man holds a harmonica."


class Sees:
    """A backend that is 90% sure of these things, and 10% of all others."""

    def __init__(self, *things):
        self.things, self.calls = things, []

    def score(self, requests):
        self.calls.append([prompt.question for prompt, _ in requests])
        seen = [any(thing in question for thing in self.things) for question in self.calls[-1]]
        return [Score(torch.tensor([math.log(9 if yes else 1 / 9), 0.0])) for yes in seen]


def test_unseen_things_are_flagged_in_their_places():
    backend = Sees("man", "guitar")
    checked = check(backend, TEXT, frames=2)
    assert [(c.text, round(c.support, 3), c.flagged) for c in checked.claims] == [
        ("Man", 0.9, False),
        ("guitar", 0.9, False),
        ("piano", 0.1, True),
        ("man", 0.9, False),
        ("harmonica", 0.1, True),
    ]
    assert all(TEXT[claim.start : claim.end] == claim.text for claim in checked.claims)
    assert checked.marked() == TEXT.replace("piano", "[piano?]").replace(
        "harmonica", "[harmonica?]"
    )
    assert checked.summary == "Not seen in the 2 frames checked: piano, harmonica."
    assert [len(call) for call in backend.calls] == [4]
    assert json.loads(json.dumps(checked.to_dict())) == checked.to_dict()


def test_the_threshold_and_the_vocabulary_can_be_given():
    assert not check(Sees(), TEXT, 2, threshold=0.05).flagged
    (claim,) = check(Sees(), "A zorbing ball", 2, vocabulary=["zorbing ball"]).claims
    assert claim.text == "zorbing ball"
    with pytest.raises(TriCDError, match="between 0 and 1"):
        check(Sees(), TEXT, 2, threshold=50)


def test_a_text_without_things_says_so():
    checked = check(Sees(), "It is a lovely idea.", 2)
    assert checked.claims == ()
    assert "nothing was checked" in checked.summary


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ("a dog " * 2000, "12,000 characters"),
        ("Un homme joue du piano dans une salle.", "only English"),
        ("a dog \udcff", "not UTF-8"),
        (["a dog"], "must be a string"),
    ],
    ids=range(5),
)
def test_a_bad_text_is_refused_before_the_video_is_read(text, message):
    with pytest.raises(TriCDError, match=message):
        Rig.new("smolvlm").wrapped().check("missing.mp4", text)


def test_a_models_own_text_in_another_language_is_not_passed_as_checked():
    assert "only English" in Checker(Sees(), 2)("一个男人在弹吉他。").summary


@pytest.mark.parametrize(("name", "method"), [("smolvlm", "tricd"), ("qwen3_5", "blank")])
def test_support_is_the_plain_models_probability_of_yes(name, method):
    rig = Rig.new(name)
    checked = rig.wrapped(method=method).check(as_video(rig.prompt().frames), "A dog and cats.")
    assert (checked.frames, len(checked.claims)) == (4, 2)
    for claim in checked.claims:
        prompt = rig.prompt(question=question_about(claim.text).question)
        gap = " " if rig.text(prompt).endswith(":") else ""
        yes, no = (rig.inputs(prompt, reply_start=gap + word) for word in ("Yes", "No"))
        rows = (each["input_ids"][0].tolist() for each in (yes, no))
        at, pair = next((n, p) for n, p in enumerate(zip(*rows, strict=False)) if p[0] != p[1])
        with torch.no_grad():
            logits = rig.model(**yes).logits[0, at - 1, list(pair)]
        assert claim.support == pytest.approx(float(logits.softmax(-1)[0]), abs=1e-4)


def test_a_frame_that_only_fills_a_pair_is_not_counted_as_checked():
    rig = Rig.new("qwen3_vl")
    video = as_video(rig.prompt().frames[:3])
    answer = rig.wrapped(method="checked").ask(video, "Describe it.", max_new_tokens=2)
    assert answer.checked.frames == 3
