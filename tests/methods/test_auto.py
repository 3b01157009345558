"""`auto` on closed questions, against uncached passes of prompts made anew."""

from dataclasses import replace

import pytest
import torch
from PIL import Image

from tests.decoding import oracle
from tests.decoding.rig import as_video, both_routes, counting, every_family, rig_of, tower_of
from tests.question_sets import rows_of, write_noise, write_set
from tricd_hf import Crossed, Prompt, Rivals
from tricd_hf.decoding import first_word
from tricd_hf.evaluation.stacks import stacks

SIDE = "Is the dog left of the man?"
AUTO = {"method": "auto"}


def spellings(rig, letter):
    return rig.processor.tokenizer.encode(letter + letter.lower())


def margin(rig, logits):
    yes, no = (logits[spellings(rig, letter)].max() for letter in "YN")
    return float(yes - no)


def side_margins(rig, prompt):
    def m(question, edit=lambda frames: frames):
        asked = replace(prompt, question=question)
        return margin(rig, oracle.negative(rig, asked, torch.tensor([0]), edit)[0])

    def flip(frames):
        return frames[:, :, ::-1]

    swapped = "Is the dog right of the man?"
    return {
        "original": m(SIDE),
        "flipped": m(SIDE, flip),
        "swapped": m(swapped),
        "flipped_swapped": m(swapped, flip),
        "presence": m("Is there a dog in the video?"),
    }


def crossed(m):
    return min(
        4 * (m["original"] - m["flipped"] - m["swapped"] + m["flipped_swapped"]), m["presence"]
    )


@every_family
@both_routes
def test_only_the_choice_of_the_first_word_changes_in_a_padded_batch(name, route):
    rig = rig_of(name)
    prompts = [rig.prompt(1, "Why?"), rig.prompt(2, SIDE)]
    letters = [*spellings(rig, "Y"), *spellings(rig, "N")]
    options = {"max_new_tokens": 2, "prefix_allowed_tokens_fn": lambda *_: [*letters, 70]}
    result = rig.run(route, rig.inputs(*prompts), AUTO, **options)
    assert [trace.rule for trace in result.trace] == ["plain", "crossed"]
    expected = side_margins(rig, prompts[1])
    assert result.trace[1].margins == pytest.approx(expected, abs=1e-4)
    assert result.trace[1].questions["swapped"] == "Is the dog right of the man?"
    assert margin(rig, result.scores[1, 0]) == pytest.approx(crossed(expected), abs=1e-3)
    assert result.trace[1].probabilities["Yes"] == pytest.approx(
        float(torch.tensor(crossed(expected)).sigmoid()), abs=1e-3
    )
    plain = oracle.logits(rig, rig.inputs(prompts[1]), result.tokens[1])
    lead = [float(each[letters].max() - each[70]) for each in (result.scores[1, 0], plain[0])]
    assert lead[0] == pytest.approx(lead[1], abs=1e-4)
    torch.testing.assert_close(result.scores[1, 1, letters], plain[1, letters], atol=1e-4, rtol=0)


@both_routes
def test_each_beam_is_mixed_where_its_first_word_comes(route):
    rig = rig_of("qwen3_vl")
    prompt = rig.prompt(2, SIDE)
    inputs, (space, star) = rig.inputs(prompt), rig.processor.tokenizer.encode(" *")

    def allow(row, ids):
        return [space, star] if len(ids) == inputs["input_ids"].shape[1] else list(range(256))

    options = {"num_beams": 2, "max_new_tokens": 2, "prefix_allowed_tokens_fn": allow}
    result = rig.run(route, inputs, AUTO, **options)
    later = [
        rig.run("processor", rig.inputs(prompt, reply_start=said), AUTO, max_new_tokens=1)
        for said in " *"
    ]
    found = sorted(margin(rig, row) for row in result.scores[:, 1])
    assert found == pytest.approx(sorted(margin(rig, one.scores[0, 0]) for one in later), abs=1e-3)


@both_routes
@pytest.mark.parametrize(
    ("question", "prefixes", "encodings"),
    [("Is it raining?", 1, 1), ("Why?", 1, 1), (SIDE, 2, 2), ("Is the dog seen at the end?", 2, 1)],
)
def test_no_pass_is_wasted(route, question, prefixes, encodings):
    rig = rig_of("smolvlm")
    inputs = rig.inputs(rig.prompt(question=question))
    with counting(rig.model) as passes, counting(tower_of(rig.model)) as encoded:
        result = rig.run(route, inputs, AUTO, max_new_tokens=1)
    assert (sum(length > 200 for _, length in passes), len(encoded)) == (prefixes, encodings)
    if prefixes == 1:
        assert len(passes) == 1
        assert torch.equal(result.tokens, rig.run("plain", inputs, max_new_tokens=1).tokens)


@pytest.mark.parametrize(("word", "noted"), [("No", False), ("dog", True)])
def test_a_reply_that_opens_with_no_label_is_noted(word, noted, caplog):
    first_word._note_no_label.cache_clear()
    rig = rig_of("qwen3_vl")
    wrapped = rig.wrapped(**AUTO)
    token = rig.processor.tokenizer.encode(word, add_special_tokens=False)[0]
    forced = {"prefix_allowed_tokens_fn": lambda row, ids: [token], "max_new_tokens": 2}
    wrapped.ask(as_video(rig.prompt(2, SIDE).frames), SIDE, **forced)
    assert ('End the question with "Answer Yes or No."' in caplog.text) == noted


def test_a_bare_question_has_probabilities_only_with_the_new_methods():
    rig = rig_of("qwen3_vl")
    prompt = rig.prompt(2, SIDE)
    video = as_video(prompt.frames)
    options = {"max_new_tokens": 1}
    answer = rig.wrapped(**AUTO, plausibility=1).ask(video, SIDE, **options)
    assert answer.margins == pytest.approx(side_margins(rig, prompt), abs=1e-4)
    assert set(rig.wrapped(**AUTO).ask(video, "Is it day?", **options).probabilities) == {
        "Yes",
        "No",
    }
    assert rig.wrapped().ask(video, SIDE, **options).probabilities == {}


def mixed(method, text, **margins):
    """The mix of branches whose first two labels differ by these margins."""
    decided = method.for_question(Prompt(text))
    logits = {name: torch.tensor(values).double() for name, values in margins.items()}
    assert logits.keys() == {"original", *decided.variants(Prompt(text))}
    return decided.mix(logits).tolist()


@pytest.mark.parametrize(("presence", "expected"), [(3, [5, 3]), (-1, [4, 5])])
def test_crossed_says_yes_only_of_a_thing_that_is_there(presence, expected):
    four = {"original": [2, 5], "flipped": [1, 5], "swapped": [0, 0], "flipped_swapped": [0, 0.5]}
    assert mixed(Crossed(), SIDE, **four, presence=[presence, 0]) == expected


def test_crossed_decides_between_two_options_and_leaves_the_third():
    same = [0, 9, 0]
    four = {"original": [3, 1, 2], "flipped": [2, 9, 0], "swapped": same, "flipped_swapped": same}
    assert mixed(Crossed(), "Where? A. left B. gone C. right", **four) == [-1, 1, 3]


def test_rivals_keep_a_yes_only_for_the_best_number():
    rivals = {f"rival_{number}": [0, 1] for number in ("one", "three", "four")}
    for five, expected in (([2, 0], [3, 1]), ([4, 0], [1, 3])):
        found = mixed(Rivals(), "Are there two dogs?", original=[3, 0], rival_five=five, **rivals)
        assert found == expected


def test_rivals_cancel_a_liking_for_a_letter():
    # The model adds 5 to the letter A, and 1 to the option "2" wherever it stands.
    turns = {"original": [5, 1, 0], "rotated_1": [6, 0, 0], "rotated_2": [5, 0, 1]}
    one, two, three = mixed(Rivals(), "How many? A. 1 B. 2 C. 3", **turns)
    assert (two - one, three - one) == pytest.approx((1, 0))


def test_ask_runs_three_methods_and_explains_auto(tricd, tiny, tmp_path):
    command = ("ask", write_noise(tmp_path / "clip.mp4", 0), SIDE, *tiny.flags, "--frames", 3)
    command += ("--max-new-tokens", 1)
    result = tricd(*command, "--json").json
    assert list(result["methods"]) == ["plain", "tricd", "auto"]
    assert (result["tools"], result["methods"]["auto"]["rule"]) == (["reverse"], "crossed")
    shown = tricd(*command, "--method", "auto", "--picture", tmp_path / "seen.png").out
    assert "also asked: Is the dog right of the man?" in shown and "flipped_swapped" in shown
    assert Image.open(tmp_path / "seen.png").height == 2 * (149 + 22) + 4


def test_a_new_run_has_auto_and_an_earlier_one_goes_on_without(tricd, tiny, tmp_path):
    source = write_set(tmp_path, videos=2)
    source.write_text(source.read_text().replace("Is thing 0 red?", SIDE))
    command = ("eval", source, *tiny.flags, "--frames", 2, "--json", "--out")
    assert list(tricd(*command, tmp_path / "new").json) == ["plain", "tricd", "auto"]
    plain, auto = (rows_of(tmp_path / "new" / f"{name}.jsonl") for name in ("plain", "auto"))
    row = auto.pop("v0-0")
    [[yes, no]] = stacks({"": row})[0].mixed()
    assert (row["rule"], yes - no) == ("crossed", pytest.approx(crossed(row["margins"])))
    assert row["prediction"] == ("Yes" if yes > no else "No")
    assert all(each["mixed"] == plain[name]["logits"]["original"] for name, each in auto.items())

    assert tricd(*command, tmp_path / "old", "--method", "plain", "--method", "tricd").code == 0
    assert list(tricd(*command, tmp_path / "old").json) == ["plain", "tricd"]
    (tmp_path / "mine.toml").write_text("[side]\nauto = false")
    assert (
        "other settings: words"
        in tricd(*command, tmp_path / "new", "--words", tmp_path / "mine.toml").err
    )
