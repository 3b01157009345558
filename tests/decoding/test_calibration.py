import json
import math

import pytest

from tests.question_sets import write_noise
from tricd_hf import Answer, Method, Prompt, TriCD, TriCDError
from tricd_hf.decoding.calibration import Calibration
from tricd_hf.methods.prompt import free_question

YES_NO = ("Yes", "No")


def calibration(**more):
    corrections = {"plain": {"offsets": {"yes": -2.0}}, "crossed": {"scale": 4.0}}
    given = {"model": "lab/model", "frames": 4, "method": "auto", "threshold": 0.8}
    return Calibration(**given | {"max_error": 0.1, "corrections": corrections} | more)


def answer(margin, rule, mixed=None):
    logits, shares = [margin, 0.0], dict.fromkeys(YES_NO, 0.5)
    found = {"logits": {"original": logits}, "mixed": mixed or logits, "rule": rule}
    return Answer("Yes", Method("m"), probabilities=shares, **found)


@pytest.mark.parametrize(
    ("given", "text", "log_odds"),
    [
        (answer(0.5, "plain"), "No", -1.5),
        (answer(2.5, "plain"), "Not sure", 0.5),
        (answer(0.5, "crossed"), "Yes", 2.0),
        (answer(0.5, "rivals"), "Not sure", 0.5),
        (answer(2.5, "plain", mixed=[2.5, -math.inf]), "Not sure", 0.5),
    ],
)
def test_each_rule_has_its_own_correction(given, text, log_odds):
    result = calibration().apply(given, {}, {})
    assert (result.text, result.abstained) == (text, text == "Not sure")
    assert result.probabilities["Yes"] == pytest.approx(1 / (1 + math.exp(-log_odds)))


@pytest.mark.parametrize(
    ("prompt", "asked"),
    [
        (Prompt("Is it red?"), Prompt("Q: Is it red?\nAnswer Yes or No.", YES_NO)),
        (Prompt("Is it red? answer yes or no"), Prompt("Q: Is it red?\nAnswer Yes or No.", YES_NO)),
        *(
            (each, Prompt("Q: Who?\nA. he\nB. she\nReply with the letter only.", ("A", "B")))
            for each in (Prompt("Who? (A) he (B) she"), free_question("Who?", ["he", "she"]))
        ),
        (Prompt("Is it red or blue?"), Prompt("Is it red or blue?")),
    ],
)
def test_closed_questions_are_asked_as_in_the_runs(prompt, asked):
    own = calibration(prompt="Q: {question}\n{options}\n{instruction}")
    assert own.prompt_for(prompt) == asked


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"threshold": 80}, "threshold"),
        ({"prompt": "?"}, "prompt"),
    ],
)
def test_a_file_is_checked(tmp_path, change, named):
    path = tmp_path / "c.json"
    calibration().save(path)
    assert Calibration.load(path) == calibration()
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(TriCDError, match=named):
        Calibration.load(path)


def test_ask_abstains_on_closed_questions_alone(tricd, tiny, tmp_path, caplog):
    clip, path = write_noise(tmp_path / "clip.mp4", 0), tmp_path / "c.json"
    calibration(
        model=str(tiny.model), threshold=1.0, frames=2, method_settings={"method_revision": 2}
    ).save(path)
    wrapped = TriCD.from_pretrained(tiny.model, "auto", dtype="float32", calibration=path)
    closed, free = wrapped.ask(clip, ["Is it red?", "What is it?"], num_frames=2, max_new_tokens=2)
    assert (closed.abstained, free.abstained, free.generated) == (True, False, True)
    assert "calibration" not in caplog.text
    other = wrapped.ask(clip, "Is it red?", calibration=calibration(threshold=0.0), num_frames=3)
    assert other.text == "No" and "'lab/model'" in caplog.text and "frames 4 (now 3)" in caplog.text
    by_rate = calibration(frames=None, fps=2, sampling="middle")
    notes = " ".join(
        wrapped.ask(clip, "Are there two dogs?", calibration=by_rate, num_frames=2).notes
    )
    for warning in (
        "fps 2.0 (now None)",
        "sampling 'middle' (now 'ends')",
        "the rule rivals",
        "method_revision 1 (now 2)",
    ):
        assert warning in caplog.text and warning in notes
    with pytest.raises(TriCDError, match="only to the method auto"):
        TriCD(wrapped.model, wrapped.processor, "plain", calibration=path)

    flags = ("--method", "auto", "--calibration", path, "--frames", 2, "--max-new-tokens", 2)
    outcome = tricd("ask", clip, "Is it red?", *tiny.flags, *flags, "--json")
    assert outcome.json["probabilities"] == pytest.approx(closed.probabilities)
    assert outcome.json["abstained"] and not outcome.json["methods"]["plain"]["abstained"]
    assert "calibration" not in outcome.err


@pytest.mark.parametrize(
    ("edit", "told"), [("", r"line \d column"), ('"threshold": 0.9', "'threshold' is used twice")]
)
def test_a_slip_in_an_edited_file_is_named(tmp_path, edit, told):
    start = '{"format_version": 1, "model": "m", "method": "a", "max_error": 0.1, "threshold": 0.5,'
    (tmp_path / "c.json").write_text(f"{start}\n{edit}}}")
    with pytest.raises(TriCDError, match=told):
        Calibration.load(tmp_path / "c.json")
