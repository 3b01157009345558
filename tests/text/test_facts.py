"""Which facts of place, order and number a sentence holds, however it is worded."""

import pytest

from tricd_hf.text.forms import form_of
from tricd_hf.text.spacing import with_replaced
from tricd_hf.text.things import presence_question
from tricd_hf.text.words import as_words


def facts(text, words=None):
    return as_words(words).in_auto().facts(text, form_of(text).sentence or (0, len(text)))


def opposite(text, fact):
    return with_replaced(text, {span: others[0] for span, others in fact.others.items()})


@pytest.mark.parametrize(
    ("marked", "subject", "alone"),
    [
        ("Can you tell me if the blue van is to the [right|left] of the bus?", "blue van", True),
        ("I wonder whether the cup is [left|right] of the pot.", "cup", True),
        ("hey is the lamp [above|below] the sofa", "lamp", True),
        ("The dog is [left|right] of the man, right?", "dog", True),
        ("Is the  big\xa0dog [left|right] of\nthe man?\nAnswer yes or no.", "big dog", True),
        ("Is the owl in the hat [under|above] the shelf?", "owl in the hat", True),
        ("Is the bus stop sign to the man's [left|right]?", "bus stop sign", True),
        ("Is the cheese added [after|before] the sauce?", "cheese", True),
        ("Does the boy lift the box [before|after] the girl does?", None, True),
        ("Is Anna on the [left|right]?", None, True),
        ("Is the man on the [left|right] wearing a hat?", "man", False),
        ("Is the car to the [right|left] of the tree red?", "car", False),
        ("Does a clown in a wig show up [after|before] the dog?", "clown in a wig", False),
        ("A man sings, and [afterwards|beforehand] a woman feeds a cat.", None, False),
        ("A close-up shows a shelf with books [below|above] a clock.", None, False),
    ],
)
def test_a_fact_gets_its_opposite(marked, subject, alone):
    start, rest = marked.split("[")
    words, end = rest.split("]")
    text, swapped = (start + word + end for word in words.split("|"))
    (fact,) = facts(text)
    assert (opposite(text, fact), fact.alone) == (swapped, alone)
    assert fact.presence == (subject and presence_question(subject))


@pytest.mark.parametrize(
    "text",
    [
        "Does the driver have the right of way?",
        "Is the knight seen kneeling before the throne?",
        "Is the milk below the freezing point?",
        "Is the team under a lot of pressure?",
        "Is the bridge under construction?",
        "Is she wearing a top under her coat?",
        "Is he holding a cup in his left hand?",
        "Is the cat on top of the fridge?",
        "Is the man at the end of the road?",
        "Has the train left?",
        "Is the dog not left of the man?",
        'Does the sign read "keep left of the gate"?',
        "Is the boy two years old?",
        "Are there at least two dogs?",
    ],
)
def test_another_sense_is_no_fact(text):
    assert facts(text) == []


def test_each_rule_gives_its_own_fact():
    found = facts("Is the red dog left of the man and above the cat?")
    assert [(fact.kind, fact.flip, fact.presence, fact.alone) for fact in found] == [
        ("position", "mirror_horizontal", "Is there a red dog in the video?", False),
        ("position", "mirror_vertical", "Is there a red dog in the video?", False),
    ]


@pytest.mark.parametrize(
    ("text", "rivals", "alone"),
    [
        ("Do you see three dogs?", "one two four five", True),
        ("Are there six dogs?", "four five seven eight", True),
        ("tell me if there are 15 cats", "13 14 16 17", True),
        ("Two men wrestle in a ring.", "One Three Four Five", False),
    ],
)
def test_a_number_gets_its_neighbours(text, rivals, alone):
    (fact,) = facts(text)
    assert (fact.kind, *fact.others.values(), fact.alone) == ("count", tuple(rivals.split()), alone)


def test_a_user_s_phrases_roles_and_question_on_presence():
    words = {
        "side": {"words": [{"pairs": [["port", "starboard"]], "phrases": ["on the {word}{end}"]}]},
        "vertical": {"words": [{"pairs": [["over", "under"]], "roles": ["preposition"]}]},
        "presence": {"questions": [["^is the {subject}", r"is a \g<subject> visible"]]},
    }
    assert facts("Is the buoy on the port?", words)[0].presence == "Is there a buoy in the video?"
    assert facts("Is the buoy on the left?", words)[0].presence == "Is a buoy visible?"
    assert facts("Is the lamp over the table?", words)[0].flip == "mirror_vertical"
    assert facts("Is the car over the limit?", words) == []


def test_opposite_options():
    opposites = as_words(None).opposite_options
    options = ["On the  left", "gone", "on the right", "above", "below"]
    assert opposites("Where?", options) == [
        ("mirror_horizontal", ((0, 2),)),
        ("mirror_vertical", ((3, 4),)),
    ]
    assert opposites("Where does the left dog go?", ["left", "right"]) == []


@pytest.mark.parametrize(
    "text",
    [
        "What colour is the car, do you know?",
        "Can you see what he holds?",
        "Can you tell me where the dog is?",
        "Let me know if you need more frames.",
        "Tell me if it is a dog or a cat.",
        "Do not guess.",
    ],
)
def test_an_open_question_gets_no_labels(text):
    assert form_of(text).labels == ()
