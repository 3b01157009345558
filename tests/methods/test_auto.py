"""`auto` in `generate` and in the commands, against uncached passes of prompts made anew."""

from dataclasses import replace
from statistics import mean

import pytest
import torch
from PIL import Image

from tests.decoding import oracle
from tests.decoding.rig import (
    Rig,
    as_video,
    both_routes,
    counting,
    every_family,
    rig_of,
    tower_of,
    unlike_families,
)
from tests.question_sets import rows_of, write_noise, write_set

SIDE = "Is the dog left of the man?"
AUTO = {"method": "auto"}


def side_margins(rig, prompt):
    def m(question, edit=lambda frames: frames):
        asked = replace(prompt, question=f"{question}\nAnswer Yes or No.", for_label=True)
        logits = oracle.negative(rig, asked, torch.tensor([0]), edit)[0]
        yes, no = logits[rig.processor.tokenizer.encode("YN")]
        return float(yes - no)

    def flip(frames):
        return frames[:, :, ::-1]

    swapped = "Is the dog right of the man?"
    return {
        "original": m(SIDE),
        "flipped": m(SIDE, flip),
        "swapped": m(swapped),
        "flipped_swapped": m(swapped, flip),
        "presence": m("Is there a dog in the video?"),
        "unrelated": m("Is there a toothbrush in the video?"),
        "unrelated_2": m("Is there an umbrella in the video?"),
        "unrelated_3": m("Is there a candle in the video?"),
    }


def crossed(m):
    zero = min(max(mean(m[name] for name in m if "unrelated" in name), -3), 0)
    difference = m["original"] - m["flipped"] - m["swapped"] + m["flipped_swapped"]
    return min(4 * difference, m["presence"] - zero - 1.25)


@every_family
@both_routes
def test_a_reply_opens_with_the_choice_and_is_plain_after_it(name, route):
    rig = rig_of(name)
    prompts = [rig.prompt(1, "Why?"), rig.prompt(2, SIDE)]
    result = rig.run(route, rig.inputs(*prompts), AUTO, max_new_tokens=5)
    assert [trace.rule for trace in result.trace] == ["plain", "crossed"]
    expected = side_margins(rig, prompts[1])
    assert result.trace[1].margins == pytest.approx(expected, abs=1e-4)
    assert result.trace[1].questions["swapped"].startswith("Is the dog right of the man?")
    yes = float(torch.tensor(crossed(expected)).sigmoid())
    assert result.trace[1].probabilities["Yes"] == pytest.approx(yes, abs=1e-3)
    assert rig.processor.decode(result.tokens[1]).strip().startswith("Yes" if yes > 0.5 else "No")
    for row, plain_from in ((0, 0), (1, 4)):
        plain = oracle.logits(rig, rig.inputs(prompts[row]), result.tokens[row])
        torch.testing.assert_close(
            result.scores[row, plain_from:], plain[plain_from:], atol=1e-4, rtol=0
        )


@both_routes
def test_a_callers_ban_wins_over_the_opening(route):
    rig = rig_of("qwen3_vl")
    inputs, only = rig.inputs(rig.prompt(2, SIDE)), rig.processor.tokenizer.encode("{}")
    options = {"max_new_tokens": 3, "prefix_allowed_tokens_fn": lambda *_: only}
    tokens = [rig.run(way, inputs, AUTO, **options).tokens for way in (route, "plain")]
    assert torch.equal(*tokens)


@both_routes
def test_further_instructions_are_followed_where_no_rule_ran(route):
    rig = rig_of("qwen3_vl")
    inputs = rig.inputs(rig.prompt(question="Is it raining? Reply in JSON."))
    result = rig.run(route, inputs, AUTO)
    assert torch.equal(result.tokens, rig.run("plain", inputs).tokens)
    assert result.trace[0].probabilities == {}


@pytest.mark.parametrize("route", ["processor", "wrapper", "ask"])
def test_a_false_premise_is_denied_and_the_reply_ends_there(route):
    rig, question = Rig.new("qwen3_vl"), "What breed is the dog?"
    head = rig.model.get_output_embeddings()
    head.bias = torch.nn.Parameter(torch.zeros(len(head.weight)))
    head.bias.data[rig.processor.tokenizer.encode("N")] = 50
    prompt = rig.prompt(question=question)
    if route == "ask":
        told = rig.wrapped(**AUTO).ask(as_video(prompt.frames), question)
        text = told.text
    else:
        result = rig.run(route, rig.inputs(prompt), AUTO, max_new_tokens=60)
        (told,), text = (
            result.trace,
            rig.processor.decode(result.tokens[0], skip_special_tokens=True),
        )
    assert (text, told.rule, told.missing) == (
        "I don't see a dog in this video.",
        "premise",
        ("dog",),
    )


@both_routes
@pytest.mark.parametrize(
    ("question", "prefixes", "encodings", "rounds"),
    [
        ("Why?", 1, 1, 0),
        ("Is it raining?", 1, 1, 1),
        (SIDE, 2, 2, 3),
        ("Is the dog seen at the end?", 2, 1, 3),
    ],
)
def test_no_pass_is_wasted(route, question, prefixes, encodings, rounds):
    rig = rig_of("smolvlm")
    inputs = rig.inputs(rig.prompt(question=question))
    with counting(rig.model) as passes, counting(tower_of(rig.model)) as encoded:
        rig.run(route, inputs, AUTO, max_new_tokens=1)
    assert (len(passes), len(encoded)) == (prefixes + rounds, encodings)


@unlike_families
@both_routes
def test_a_prompt_in_evals_wording_is_not_run_twice(name, route):
    rig, question = rig_of(name), "Is it raining?\nAnswer Yes or No."
    prompt = rig.prompt(question=question, for_label=True)
    with counting(rig.model) as passes:
        told = rig.run(route, rig.inputs(prompt), AUTO, max_new_tokens=1).trace[0]
    asked = rig.wrapped(method="auto").ask(as_video(prompt.frames), question, max_new_tokens=1)
    assert len(passes) == 1
    assert told.probabilities == pytest.approx(asked.probabilities, abs=1e-4)


def test_only_our_methods_give_a_bare_question_probabilities():
    rig = rig_of("qwen3_vl")
    prompt = rig.prompt(2, SIDE)
    video = as_video(prompt.frames)
    answer = rig.wrapped(**AUTO, plausibility=1).ask(video, SIDE, max_new_tokens=1)
    assert answer.margins == pytest.approx(side_margins(rig, prompt), abs=1e-4)
    assert rig.wrapped().ask(video, SIDE, max_new_tokens=1).probabilities == {}


def test_ask_runs_plain_and_auto_and_explains_auto(tricd, tiny, tmp_path):
    command = ("ask", write_noise(tmp_path / "clip.mp4", 0), SIDE, *tiny.flags, "--frames", 3)
    command += ("--max-new-tokens", 1)
    result = tricd(*command, "--json").json
    assert list(result["methods"]) == ["plain", "auto"]
    assert (result["rule"], len(result["times"]), result["missing"]) == ("crossed", 3, [])
    shown = tricd(*command, "--picture", tmp_path / "seen.png").out
    assert "also asked: Is the dog right of the man?" in shown and "frames at" in shown
    assert Image.open(tmp_path / "seen.png").height == 2 * (149 + 22) + 4


def test_a_new_run_has_auto_and_an_earlier_one_goes_on_without(tricd, tiny, tmp_path):
    source = write_set(tmp_path, videos=2)
    source.write_text(
        source.read_text().replace("Is thing 0 red?", SIDE).replace("thing 2 ", "it ")
    )
    command = ("eval", source, *tiny.flags, "--frames", 2, "--json", "--out")
    assert list(tricd(*command, tmp_path / "new").json) == ["plain", "tricd", "auto"]
    plain, auto = (rows_of(tmp_path / "new" / f"{name}.jsonl") for name in ("plain", "auto"))
    row = auto["v0-0"]
    yes, no = row["mixed"]
    assert (row["rule"], yes - no) == ("crossed", pytest.approx(crossed(row["margins"])))
    assert row["prediction"] == ("Yes" if yes > no else "No")
    left_alone = [name for name, each in auto.items() if each["rule"] == "plain"]
    assert left_alone and all(
        auto[n]["mixed"] == plain[n]["logits"]["original"] for n in left_alone
    )

    assert tricd(*command, tmp_path / "old", "--method", "plain", "--method", "tricd").code == 0
    assert list(tricd(*command, tmp_path / "old").json) == ["plain", "tricd"]
    (tmp_path / "mine.toml").write_text("[side]\nauto = false")
    changed = tricd(*command, tmp_path / "new", "--words", tmp_path / "mine.toml")
    assert "other settings: words" in changed.err
