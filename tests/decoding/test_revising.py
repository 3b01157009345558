"""The method `checked`: the loop against a scripted writer, and its tokens against `blank`'s."""

import re
from unittest import mock

import pytest
import torch
from tricd_hf.decoding.revising import revise

from tests.decoding.rig import Rig, as_video
from tests.decoding.test_checking import Sees
from tricd_hf import Checked, TriCDError
from tricd_hf.decoding import checking
from tricd_hf.text.mentions import Mention


class Writer:
    """A tokenizer of whole words, and a model that writes the first text that it is allowed to."""

    def __init__(self, *texts):
        self.words = sorted({word for text in texts for word in self.split(text)})
        self.texts = [self.encode(text) for text in texts]
        self.written = []

    def split(self, text):
        return re.findall(r" ?\w+|\.", text)

    def encode(self, text, **unused):
        words = self.split(text)
        return [self.words.index(w) for w in words] if set(words) <= set(self.words) else []

    def decode(self, tokens, **unused):
        return "".join(self.words[token] for token in tokens)

    def __call__(self, said, stopping_criteria, suppress_tokens=(), begin_suppress_tokens=()):
        text = next(
            text
            for text in self.texts
            if text[: len(said)] == said
            and text[len(said)] not in begin_suppress_tokens
            and not set(text[len(said) :]) & set(suppress_tokens)
        )
        for end in range(len(said) + 1, len(text) + 1):
            if stopping_criteria(torch.tensor([[0, *text[:end]]]), None).all():
                break
        self.written.append(self.decode(text[len(said) : end]))
        return text[:end]

    def revise(self, *seen, rewrites=3, **options):
        checker = checking.Checker(Sees(*seen), 2)
        return revise(self, checker, self, torch.tensor([0]), rewrites, **options)[1]


def test_only_the_flagged_thing_and_what_follows_are_written_again():
    writer = Writer(
        " A man sings. He holds an umbrella high. It rains.",
        " A man sings. He holds a guitar. The umbrella is red.",
        " A man sings. He holds a guitar. A dog listens.",
    )
    checked = writer.revise("man", "guitar", "dog")
    assert writer.written == [
        " A man sings. He holds an umbrella high.",
        " a guitar. A dog listens.",
    ]
    assert checked.marked() == "A man sings. He holds a guitar. A dog listens."


@pytest.mark.parametrize(("rewrites", "thing"), [(0, "[cat?]"), (1, "[dog?]"), (2, "cow")])
def test_rewrites_are_bounded_and_what_stays_is_flagged(rewrites, thing):
    writer = Writer(*(f" A {name} runs. It stops." for name in ("cat", "dog", "cow")))
    assert writer.revise("cow", rewrites=rewrites).marked() == f"A {thing} runs. It stops."


def test_a_streamer_never_gets_words_that_are_taken_back():
    writer, streamer = Writer(" A cat runs.", " A cow runs."), mock.Mock()
    writer.revise("cow", streamer=streamer)
    _prompt, *tokens = (call.args[0] for call in streamer.put.call_args_list)
    assert writer.decode(torch.cat(tokens).tolist()) == " A cow runs."
    streamer.end.assert_called_once()


@pytest.mark.parametrize(("name", "seed"), [("smolvlm", 0), ("qwen3_5", 1)])
def test_a_rewritten_text_is_blanks_own_with_that_token_ruled_out(name, seed, monkeypatch):
    rig = Rig.new(name)
    prompt, tokenizer = rig.prompt(seed), rig.processor.tokenizer
    inputs, settings = rig.inputs(prompt), {"method": "blank", "plausibility": 0.0}

    def decode(tokens):
        return tokenizer.decode(tokens, skip_special_tokens=True).strip()

    draft = rig.run("processor", inputs, settings).tokens[0].tolist()
    # Random weights name no things, so a piece of the draft stands in for one.
    at = next(n for n in range(3, 8) if re.fullmatch(r"[!-~]+", decode(draft[n : n + 1])))
    start, end = (
        len(decode(draft[: at + 1])) - len(decode([draft[at]])),
        len(decode(draft[: at + 1])),
    )
    thing = Mention(decode([draft[at]]), start, end, "")
    monkeypatch.setattr(checking, "is_english", lambda text: True)
    monkeypatch.setattr(checking, "find_things", lambda text, _: [thing] * (text == decode(draft)))
    monkeypatch.setattr("tricd_hf.decoding.revising._own_tokens", lambda *_: [])

    def as_the_draft_until_the_thing(ids, scores):
        if ids.shape[1] - inputs["input_ids"].shape[1] == at:
            scores[:, draft[at]] = -torch.inf
        return scores

    expected = rig.run(
        "processor", inputs, settings, logits_processor=[as_the_draft_until_the_thing]
    )
    wrapped = rig.wrapped(method=Checked(threshold=1, plausibility=0.0))
    checked = wrapped.describe(as_video(prompt.frames), prompt.question, max_new_tokens=8)
    assert checked.text == decode(expected.tokens[0]) != decode(draft)


def test_describe_writes_with_blank_whatever_the_wrappers_method():
    rig = Rig.new("smolvlm")
    video, options = as_video(rig.prompt().frames), {"max_new_tokens": 8}
    texts = {
        method: rig.wrapped(method=method).ask(video, "What moves?", **options)
        for method in ("plain", "blank", "checked")
    }
    described = rig.wrapped(method="plain").describe(video, "What moves?", **options)
    assert described == texts["checked"].checked
    assert described.text == texts["blank"].text != texts["plain"].text


@pytest.mark.parametrize("route", ["processor", "wrapper"])
def test_generate_says_that_it_cannot_rewrite(route):
    rig = Rig.new("smolvlm")
    with pytest.raises(TriCDError, match="takes words back"):
        rig.run(route, rig.inputs(rig.prompt()), {"method": "checked"})


@pytest.mark.parametrize("setting", [{"rewrites": -1}, {"rewrites": 1.5}, {"threshold": 2}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(TriCDError, match=next(iter(setting))):
        Checked(**setting)
