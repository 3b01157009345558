from dataclasses import replace

import pytest

from tricd_hf.authoring.drafts import DraftRequest, RejectedError, check_draft, validated
from tricd_hf.data.question import Question
from tricd_hf.text.language import language_named

CAPTION = (
    "a man in a long blue coat walks his small brown dog along a wet street and then opens the "
    "door of a red car"
)


def fault(question, right=None, *wrong, kind="object", language="en"):
    slot = Question("id", "", "A" if right else "yes", types=(kind,))
    request = DraftRequest(slot, CAPTION, language_named(language))
    fields = {"question": question, "rationale": "Seen.", "right": right, "wrong": list(wrong)}
    try:
        check_draft(validated(slot.answer, fields), replace(request, asked=["Is the dog brown?"]))
    except RejectedError as error:
        return error.reason
    return None


@pytest.mark.parametrize(
    ("draft", "reason"),
    [
        (["Is the car red?"], None),
        (["When the man stops, does the dog sit?"], None),
        (["Where is the dog?", "In the car", "On the car", "Under the car"], None),
        (["Is the car red, blue or green?", "Red", "Blue", "Green"], None),
        (["How many dogs are there?", 1, 2, 3], None),
        (["What is the request?", "Walk, then open", "Open, then walk", "Sit, then walk"], None),
        (["The car is red."], "is not one question"),
        (["Is it red? Is it wet?"], "is not one question"),
        (["???"], "is not one question"),
        (["Is the car red? Yes."], "gives away its answer"),
        (["What color is the red car?", "Red", "Blue", "Green"], "gives away its answer"),
        (["Does the caption mention a dog?"], "copies the prompt"),
        (["Which things are present?", "Dog", "Cat", "Cow"], "copies the prompt"),
        ([f"Is {CAPTION}?"], "copies the prompt"),
        (["What is seen?", "Dog", "Wrong answer: cat", "Cow"], "copies the prompt"),
        (["What color is the car?"], "is not a yes/no question"),
        (["Is it day or night?"], "is not a yes/no question"),
        (["Is the car red?", "Red", "Blue", "Green"], "is a yes/no question"),
        (["Isn't the car red?"], "is not a yes/no question"),
        (["Is the car not red?"], "is worded in the negative"),
        (["is a DOG brown ?"], "repeats a question"),
        (
            ["What walks by?", "A small dog", "The small wet dog", "A cat"],
            "has options that say the same",
        ),
        (["What walks by?", "Dog", "Cat", "None of the above"], "has an option that is no answer"),
        (["What walks by?", "A small brown wet dog", "Cat", "Cow"], "stands out by length"),
        (["What walks by?", "Dog", "Cat"], "does not fit the schema"),
    ],
)
def test_faults(draft, reason):
    found = fault(*draft)
    assert found is None if reason is None else found.endswith(reason)


def test_a_question_must_be_about_its_type():
    assert fault("Is the car red?", kind="camera") == "is not about its type"
    assert fault("Is the car red?", kind="temporal") == "is not about its type"
    assert fault("Does the camera pan?", kind="camera") is None
    assert fault("Does he walk before he drives?", kind="temporal") is None


@pytest.mark.parametrize(
    ("language", "question"),
    [
        ("zh", "视频中的 SUV 是红色的吗？"),
        ("German", "Ist das Auto rot?"),
        ("ja", "車は赤いですか。"),
        ("Arabic", "هل السيارة حمراء؟"),
    ],
)
def test_other_languages(language, question):
    assert fault(question, kind="camera", language=language) is None
    assert fault("Is the car red?", language=language) == "is in another language"
