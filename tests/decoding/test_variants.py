"""Variants with another question or no video, against uncached passes of prompts made anew."""

import logging
from dataclasses import dataclass, replace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from tests.decoding import oracle
from tests.decoding.rig import (
    Rig,
    as_video,
    assert_same_scores,
    both_routes,
    counting,
    every_family,
    rig_of,
    unlike_families,
)
from tricd_hf import Method, TriCDError, Variant, View
from tricd_hf.methods.views import Perturbed
from tricd_hf.video.tools import as_tools

MIRRORED = Perturbed(as_tools("mirror_horizontal"), 0)


def other(question):
    return f"Ignoring that: {question[::-1]}"


class FourMore(Method):
    def variants(self, prompt):
        return {
            "mirrored": Variant(MIRRORED),
            "asked": Variant(question=other(prompt.question)),
            "both": Variant(MIRRORED, "So?"),
            "blind": Variant(view=None),
        }

    def mix(self, logits):
        best = torch.maximum(logits["mirrored"], logits["both"])
        return logits["original"] + best - 0.5 * logits["asked"] - 0.25 * logits["blind"]


class Reworded(Method):
    def variants(self, prompt):
        return {"negative": Variant(question=other(prompt.question))}


FOUR_MORE, REWORDED = FourMore("four-more"), Reworded("reworded", alpha_negative=1)


def four_more(rig, prompt, tokens):
    def plain(**changes):
        return oracle.logits(rig, rig.inputs(replace(prompt, **changes)), tokens)

    def mirrored(**changes):
        return oracle.negative(rig, replace(prompt, **changes), tokens, lambda f: f[:, :, ::-1])

    if prompt.frames is None:
        return plain()
    best = torch.maximum(mirrored(), mirrored(question="So?"))
    return plain() + best - 0.5 * plain(question=other(prompt.question)) - 0.25 * plain(frames=None)


def run(rig, route, prompts, method, inputs=None, **options):
    """With the prompts' own conversations as `messages`."""
    given = {"messages": [prompt.messages for prompt in prompts]}
    settings = {"method": method} | (given if route == "processor" else {})
    options |= given if route == "wrapper" else {}
    return rig.run(route, inputs or rig.inputs(*prompts), settings, max_new_tokens=3, **options)


@pytest.fixture
def notes(caplog):
    with caplog.at_level(logging.WARNING, "tricd_hf"):
        yield caplog


@every_family
@both_routes
def test_a_padded_batch_equals_uncached_passes(name, route):
    rig = rig_of(name)
    prompts = [rig.prompt(1, "Who?"), rig.prompt(2, "Which way does the texture drift?")]
    result = run(rig, route, prompts, FOUR_MORE)
    for row, prompt in enumerate(prompts):
        assert_same_scores(result.scores[row], four_more(rig, prompt, result.tokens[row]))
        assert result.trace[row].questions == {"asked": other(prompt.question), "both": "So?"}


@unlike_families
@both_routes
def test_each_beam_keeps_its_own_variants(name, route):
    rig = rig_of(name)
    prompts = [rig.prompt(1, "Who?"), rig.prompt(2, "Which way?")]
    options = {"num_beams": 2, "num_return_sequences": 2, "length_penalty": 0.0}
    result = run(rig, route, prompts, FOUR_MORE, **options)
    for row, tokens in enumerate(result.tokens):
        steps = four_more(rig, prompts[row // 2], tokens).log_softmax(-1)
        total = steps.gather(1, tokens[:, None]).sum()
        assert float(result.output.sequences_scores[row]) == pytest.approx(float(total), abs=1e-4)


@every_family
def test_ask_equals_uncached_passes(name):
    rig = rig_of(name)
    prompt, scores = rig.prompt(), []
    record = [lambda said, mixed: scores.append(mixed) or mixed]
    wrapped = rig.wrapped(method=FOUR_MORE)
    wrapped.ask(as_video(prompt.frames), prompt.question, max_new_tokens=3, logits_processor=record)
    scores = torch.cat(scores)
    assert_same_scores(scores, four_more(rig, prompt, scores.argmax(-1)))
    answer = wrapped.ask(as_video(prompt.frames), "Which?", options=["a", "b"])
    question = "Which?\nA. a\nB. b\nReply with the letter only."
    asked = replace(prompt, question=question, for_label=True)
    expected = four_more(rig, asked, torch.tensor([0]))[0, rig.processor.tokenizer.encode("AB")]
    assert answer.mixed == pytest.approx(expected.tolist(), abs=1e-4)


@every_family
@pytest.mark.parametrize("turns", [[], [("assistant", "A texture."), ("user", "Which way?")]])
def test_the_last_question_is_found_from_the_token_ids_alone(name, turns):
    rig = rig_of(name)
    prompt = rig.prompt(later_turns=turns)
    if turns:
        edited = replace(prompt, later_turns=[turns[0], ("user", other("Which way?"))])
    else:
        edited = replace(prompt, question=other(prompt.question))
    inputs = [rig.inputs(each, reply_start="So") for each in (prompt, edited)]
    result = rig.run("processor", inputs[0], {"method": REWORDED}, max_new_tokens=2)
    original, negative = (oracle.logits(rig, each, result.tokens[0]) for each in inputs)
    assert_same_scores(result.scores[0], 2 * original - negative)


def test_another_question_starts_from_the_original_s_video():
    rig = rig_of("qwen3_vl")
    inputs = rig.inputs(rig.prompt())
    with counting(rig.model) as passes:
        rig.run("processor", inputs, {"method": REWORDED}, max_new_tokens=1)
    after_video = inputs["input_ids"].shape[1] - int(oracle.video_places(rig, rig.prompt())[-1]) - 1
    assert passes[1:] == [(1, after_video + len("Ignoring that: "))]


@both_routes
def test_a_question_before_the_video_needs_messages(route, notes):
    rig = rig_of("qwen3_vl")

    @dataclass(frozen=True, eq=False)
    class TextFirst(type(rig.prompt())):
        @property
        def messages(self):
            return [{"role": "user", "content": super().messages[0]["content"][::-1]}]

    prompt = TextFirst(rig.prompt().frames)
    inputs = rig.inputs(prompt)
    for _ in range(2):
        result = rig.run(route, inputs, {"method": REWORDED})
    assert torch.equal(result.tokens, rig.run("plain", inputs).tokens)
    assert (notes.text.count("messages="), result.trace[0].rule) == (1, "plain")

    result = run(rig, route, [prompt], REWORDED)
    edited = rig.inputs(replace(prompt, question=other(prompt.question)))
    original, negative = (oracle.logits(rig, each, result.tokens[0]) for each in (inputs, edited))
    assert_same_scores(result.scores[0], 2 * original - negative)


@pytest.mark.parametrize(
    ("fault", "said"),
    [("no messages", "timestamps"), ("own ending", "does not end as"), ("bytes", "encode back")],
)
def test_a_prompt_that_cannot_be_rewritten_is_decoded_plainly(fault, said, notes):
    rig = rig_of("qwen3_vl")
    inputs = rig.inputs(rig.prompt(question="Café?"))
    ids = inputs["input_ids"].clone()
    if fault == "own ending":
        ids[0, -3:] = 5
    if fault == "bytes":  # Half a character has no text.
        ids[ids == rig.processor.tokenizer.encode("é")[1]] = 5
    inputs["input_ids"] = ids
    result = rig.run("processor", inputs, {"method": FOUR_MORE})
    assert torch.equal(result.scores, rig.run("plain", inputs).scores)
    assert said in notes.text


@dataclass(frozen=True)
class Faulty(View):
    fault: str

    def features(self, video):
        features = video.features
        return {"shape": features[0], "nan": features * torch.nan, "none": None}[self.fault]


@dataclass(frozen=True)
class Against(Method):
    view: View = None

    def negative_view(self):
        return self.view


@pytest.mark.parametrize(
    ("fault", "said"), [("shape", "shaped like"), ("none", "NoneType"), ("nan", "NaN")]
)
def test_a_faulty_view_is_named(fault, said):
    rig, method = rig_of("smolvlm"), Against("against", Faulty(fault))
    prompt = rig.prompt()
    with pytest.raises(TriCDError, match=f"The view Faulty .*{said}"):
        rig.run("processor", rig.inputs(prompt), {"method": method})
    with pytest.raises(TriCDError, match=f"The view Faulty .*{said}"):
        rig.wrapped(method=method).ask(as_video(prompt.frames), "?", options=["a", "b"])


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ({"mix": lambda self, logits: logits["original"][..., :1]}, "shaped like"),
        ({"mix": lambda self, logits: logits["original"] * torch.nan}, "NaN"),
        ({"variants": lambda self, prompt: {"mine": Variant(MIRRORED)}}, "needs a `mix`"),
        ({"variants": lambda self, prompt: [Variant()]}, "dict of Variant"),
    ],
)
def test_a_faulty_method_is_named(overrides, said):
    rig, method = rig_of("smolvlm"), type("Mine", (Method,), overrides)("mine")
    with pytest.raises(TriCDError, match=f"mine.*{said}"):
        rig.run("processor", rig.inputs(rig.prompt()), {"method": method})


@both_routes
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_an_overflow_in_a_branch_alone_is_noticed(route, value):
    rig = Rig.new("smolvlm")

    def overflow(module, arguments, logits):
        logits[1:, :, 7] = value

    rig.model.lm_head.register_forward_hook(overflow)
    with pytest.raises(TriCDError, match="overflowed"):
        rig.run(route, rig.inputs(rig.prompt()))


class HostReads(TorchFunctionMode):
    """Counts the calls at which a program would wait for a GPU."""

    count = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        waits = ("__bool__", "__int__", "__float__", "item", "tolist", "equal", "nonzero", "cpu")
        self.count += getattr(func, "__name__", "") in waits
        return func(*args, **(kwargs or {}))


@both_routes
@pytest.mark.parametrize("plausibility", [0, 0.01])
def test_contrast_waits_for_the_device_once_more_a_token_than_plain_decoding(route, plausibility):
    rig = rig_of("smolvlm")
    inputs = rig.inputs(rig.prompt())

    def waits_a_token(route):
        counts = []
        for tokens in (3, 7):
            with HostReads() as reads:
                rig.run(route, inputs, {"plausibility": plausibility}, max_new_tokens=tokens)
            counts.append(reads.count)
        return (counts[1] - counts[0]) / 4

    assert waits_a_token(route) <= waits_a_token("plain") + 1
