"""What is read from open questions and from options."""

import pytest

from tricd_hf.text.language import LANGUAGES
from tricd_hf.text.options import adversarial_option, special_options
from tricd_hf.text.questions import about_sound, asks_when, premises, search_queries

PREMISES = {
    "What breed is the dog in the white car?": "dog|car",
    "could you tell me what the  queen is eating": "queen",
    "What color shirt does the boy wear? Answer in one word.": "shirt|boy",
    "Which animal is on the sofa?": "sofa",
    "What color is the wide shot's left side?": "",
    "Tell me the breed of the dog.": "dog",
    "What does the dog look like?": "dog",
    "How big is the box compared to a car?": "box",
    "What is the difference between a dog and a wolf?": "",
    "What is the cameraman standing on?": "",
    "Why is the dog missing?": "",
    "What would a dog do here?": "",
    "Why is there no dog?": "",
    "What is it, a dog or a cat?": "",
    "Write a poem on what the dog does.": "",
    "Describe what the dog does.": "",
    "Is the dog on the sofa?": "",
    "Was macht der Hund im Park?": "",
}


@pytest.mark.parametrize(("question", "names"), PREMISES.items())
def test_premises(question, names):
    assert "|".join(question[each.start : each.end] for each in premises(question)) == names


def test_what_is_about_sound():
    heard = ["What does she say?", "What is he talking about?", "Is there music?", "他说了什么？"]
    seen = ["What does the sign say?", "Is the man talking?", "Is he playing a guitar?"]
    assert list(filter(about_sound, heard + seen)) == heard


EVENTS = {
    "When does the girl aim the bow?": "Does the girl aim the bow?",
    "at what point in the video is the door opened": "Is the door opened?",
    "Can you tell me when he falls? Answer briefly.": "Is it true that he falls?",
    "When is it raining?": "Is it raining?",
    "Where in the video does the dog jump?": "Does the dog jump?",
    "Find the moment when the dog jumps.": "Is it true that the dog jumps?",
    "When was the photo taken?": None,
    "When should I water this plant?": None,
    "When was this filmed?": None,
    "What time does the clock show?": None,
    "When the dog barks, what does he do?": None,
}


@pytest.mark.parametrize(("question", "event"), EVENTS.items())
def test_asks_when(question, event):
    assert asks_when(question) == event


@pytest.mark.parametrize(
    ("text", "options", "queries"),
    [
        ("Is a girl aiming a bow in the video?\nAnswer Yes or No.", (), ["a girl aiming a bow"]),
        ("Does the dog appear before the red car?", (), ["the dog", "the red car"]),
        ("Which is shown?", ("A dog", "A  cat", "None of the above"), ["a dog", "a cat"]),
        ("Where is the cup?\nA. On a desk\nB. In a sink", (), ["the cup", "a desk", "a sink"]),
        ("狗在哪里？", (), ["狗在哪里？"]),
        ("What is this video about?", ("Cooking", "Sport"), []),
        ("What's going on here?", (), []),
        ("Please describe the dog.", (), []),
    ],
)
def test_search_queries(text, options, queries):
    assert search_queries(text, options) == queries


SPECIAL = {
    "none": ["None of  the above.", "Neither of them", "All are wrong", "以下内容均不正确。"],
    "all": ["All of these", "Both of them", "其余选项都有可能", "Todas las anteriores"],
    "refers": ["Both A and B", "(A) and (C) only", "The first two", "A和B"],
    None: ["None", "Both", "All of the men", "A dog and a cat", "The first two men", "10个以上"],
}


@pytest.mark.parametrize(("kind", "options"), SPECIAL.items())
def test_special_options(kind, options):
    assert special_options(options) == (dict.fromkeys(range(len(options)), kind) if kind else {})


@pytest.mark.parametrize(
    "pair", [(each.all_correct, each.none_correct) for each in LANGUAGES.values()]
)
def test_the_options_that_we_write_are_special(pair):
    assert special_options(["x", *pair]) == {1: "all", 2: "none"}


def test_further_wordings_leave_the_stored_flag_as_it_was():
    assert adversarial_option(["Both A and B", "Neither of them", "None of these"]) == 2
