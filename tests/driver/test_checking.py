"""`check` and `checked`, against a scripted server and against the model's own forward pass."""

import json
import math
import re

import numpy as np
import pytest

from tests.chat_server import chat_server, completion, likeliest
from tests.decoding.rig import Rig, as_video, rig_of
from tricd_hf import Checked, TriCD, TriCDError

LIT_LEFT = np.zeros((32, 32, 3), np.uint8)
LIT_LEFT[:, :16] = 255
FALSE = r"\b(piano|harmonica|blue|sleeps|toothbrush|umbrella|candle)\b"


def sees(request):
    """A model that likes a text less for each false word, and knows of two dogs on the left."""
    text = request.text
    if not request.body.get("logprobs"):
        return completion(text.removeprefix("Say: "), "length")
    is_mirrored = request.frames[0, 0, 0, 0] < 128
    margin = 3 - 7 * len(re.findall(FALSE, text)) + 2 * ("two" in text)
    margin -= ("right" in text or "left" in text) and ("right" in text) != is_mirrored
    margin -= 4 * bool(re.search("Is there.*(piano|harmonica)", text))
    return likeliest({"Yes": -math.log1p(math.exp(-margin)), "No": -math.log1p(math.exp(margin))})


@pytest.fixture(scope="module")
def wrapped():
    with chat_server(sees) as server:
        yield TriCD.from_endpoint(server.url, "served")


@pytest.mark.parametrize(
    ("marked", "kinds"),
    [
        ("A Man plays a guitar beside a [piano?]. No harmonica is visible.", ["thing"]),
        ("A man in a [blue?] shirt plays a guitar.", ["word"]),
        ("A man [sleeps?] on a chair.", ["word"]),
        ("Someone [sleeps?].", ["word"]),
        ("A dog sits to the [right?] of a chair.", ["position"]),
        ("A dog sits to the left of a chair.", []),
        ("There are [three?] dogs.", ["count"]),
        ("There are two dogs.", []),
        ("A man waits for a piano.", []),
    ],
)
def test_the_wrong_word_is_marked_whatever_its_kind(wrapped, marked, kinds):
    checked = wrapped.check(LIT_LEFT, text := re.sub(r"\[|\?]", "", marked))
    assert (checked.marked(), [claim.kind for claim in checked.flagged]) == (marked, kinds)
    assert all(text[claim.start : claim.end] == claim.text for claim in checked.claims)
    assert checked.support == min(claim.support for claim in checked.claims)
    assert json.loads(json.dumps(checked.to_dict())) == checked.to_dict()


def test_whitespace_changes_no_claim(wrapped):
    text = "There is no piano, and a man in a blue shirt eats a hot dog."
    wrapped_text = text.replace("no ", "no\n").replace("hot ", "hot\u00a0").replace("a b", "a  b")
    first, second = (wrapped.check(LIT_LEFT, each).claims for each in (text, wrapped_text))
    assert [(c.text.split(), c.support) for c in first] == [
        (c.text.split(), c.support) for c in second
    ]


def test_the_threshold_and_the_vocabulary_can_be_given(wrapped):
    assert not wrapped.check(LIT_LEFT, "A piano.", threshold=0).flagged
    (claim,) = wrapped.check(LIT_LEFT, "A zorbing ball", vocabulary=["zorbing ball"]).claims
    assert claim.text == "zorbing ball"
    with pytest.raises(TriCDError, match="between 0 and 1"):
        wrapped.check(LIT_LEFT, "A piano.", threshold=50)


def test_the_result_says_what_was_not_checked(wrapped):
    checked = wrapped.check(LIT_LEFT, "A man sings about a guitar.")
    assert "speech" in checked.notes[0] and "sings" not in [claim.text for claim in checked.claims]
    assert "nothing was checked" in wrapped.check(LIT_LEFT, "This is a video.").summary
    assert "only English" in wrapped.describe(LIT_LEFT, "Say: 一个男人在弹吉他。").summary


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
def test_a_bad_text_is_refused_before_the_video_is_read(wrapped, text, message):
    with pytest.raises(TriCDError, match=message):
        wrapped.check("missing.mp4", text)


@pytest.mark.parametrize(
    ("draft", "final"),
    [
        (
            "A man plays a guitar beside a piano. A dog sits. He is",
            "A man plays a guitar. A dog sits.",
        ),
        ("A dog sits. A harmonica lies on a chair.", "A dog sits."),
        ("<think>A piano?</think><|begin_of_box|>A dog sits.<|end_of_box|>", "A dog sits."),
        ("A piano.", "A [piano?]."),
    ],
)
def test_a_description_loses_its_flagged_clauses_and_ends_with_a_sentence(wrapped, draft, final):
    assert wrapped.describe(LIT_LEFT, f"Say: {draft}").marked() == final


def test_the_draft_is_kept_in_a_note(wrapped):
    (note,) = wrapped.describe(LIT_LEFT, "Say: A man sits beside a piano.").notes
    assert note.endswith("A man sits beside a [piano?].")


@pytest.mark.parametrize("name", ["smolvlm", "qwen3_5"])
def test_a_things_support_is_autos_probability_that_it_is_there(name):
    rig = rig_of(name)
    video = as_video(rig.prompt().frames[:3])
    checked = rig.wrapped(method="tricd").check(video, "A dog.")
    answer = rig.wrapped(method="auto").ask(video, "Do you see a dog?", max_new_tokens=1)
    assert (checked.frames, checked.support) == (
        3,
        pytest.approx(answer.probabilities["Yes"], abs=1e-4),
    )


def test_describe_writes_with_blank_whatever_the_wrappers_method():
    rig = Rig.new("smolvlm")
    video, tokens = as_video(rig.prompt().frames), {}
    for method in ("plain", "blank", Checked(threshold=0)):
        own = tokens[getattr(method, "name", method)] = []
        record = [lambda ids, scores, own=own: own.append(int(scores.argmax())) or scores]
        options = {"max_new_tokens": 8, "logits_processor": record}
        answer = rig.wrapped(method=method).ask(video, "What moves?", **options)
    assert tokens["checked"] == tokens["blank"] != tokens["plain"]
    described = rig.wrapped(method="plain").describe(video, "What moves?", max_new_tokens=8)
    assert described.text == answer.text


@pytest.mark.parametrize("route", ["processor", "wrapper"])
def test_generate_says_that_it_cannot_take_words_back(route):
    rig = rig_of("smolvlm")
    with pytest.raises(TriCDError, match="takes words back"):
        rig.run(route, rig.inputs(rig.prompt()), {"method": "checked"})


@pytest.mark.parametrize(
    ("argument", "cure"),
    [({"frames": 4}, "takes num_frames"), ({"method": "auto"}, "Choose it once")],
)
def test_a_mistaken_argument_names_the_cure(wrapped, argument, cure):
    with pytest.raises(TypeError, match=cure):
        wrapped.ask(LIT_LEFT, "Is it day?", **argument)
