"""Concrete things outside the vocabulary, and telling English from other languages."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tricd_hf.text.forms import form_of
from tricd_hf.text.grammar import tokens_of
from tricd_hf.text.language import is_english
from tricd_hf.text.things import asked_presence, find_things, presence_question, with_article

THINGS = {
    "A man plays a harmonica beside two Staplers' box and a gazebo.": "man|harmonica|box|gazebo",
    "Forklifts carry pallets.": "Forklifts|pallets",
    "The atmosphere of the scene suggests joy and an interview.": "",
    "The video shows text in the corner, and the camera pans.": "",
    "There is no gazebo, and no people are visible.": "",
    "A fire extinguisher hangs on a brick wall.": "fire extinguisher|wall",
    "A dog barks. She smiles and wants to nail it.": "dog",
    "A hand is on the task at hand, near a silver ring.": "hand|ring",
    "A woman talks to Jack.": "woman",
    "A Woman Plays The Harmonica.": "Woman|Harmonica",
    "A red circle rises beside a blue square.": "circle|square",
    "People dance in a circle.": "People",
    "There is no\ncat. A man eats a hot\r\ndog.": "man|hot\r\ndog",
    "Things:\ndog\ncat": "dog|cat",
    "İ 🙂 a **harmonica**": "harmonica",
}


@pytest.mark.parametrize(("text", "names"), THINGS.items())
def test_only_concrete_claims_are_found(text, names):
    found = find_things(text)
    assert "|".join(thing.text for thing in found) == names
    assert all(text[thing.start : thing.end] == thing.text for thing in found)


@pytest.mark.parametrize(
    "text",
    [
        "harmonica",
        "Pikachu fights Charizard.",
        "A MAN SINGS",
        "A café sign reads 欢迎.",
        "A corgi chases a quadcopter.",
        "A vlogger unboxes a smartphone.",
        "A TikToker lipsyncs.",
        "An emoji and a hashtag.",
    ],
)
def test_english_is_recognised(text):
    assert is_english(text)


@pytest.mark.parametrize(
    "text",
    [
        "Ein Mann spielt Gitarre neben einem Hund.",
        "Mann spielt Gitarre",
        "Die Band spielt Rock.",
        "Hund im Park",
        "Un homme joue de la guitare à côté d'un piano.",
        "Un hombre toca la guitarra junto a un piano.",
        "A menina toca a guitarra.",
        "Een man speelt gitaar in de tuin.",
        "Мужчина играет на гитаре.",
        "一个男人在弹吉他。",
    ],
)
def test_other_languages_are_not(text):
    assert not is_english(text)


@pytest.mark.parametrize(
    ("name", "opening", "denied"),
    [
        ("Owl", "Is there an owl", "an owl"),
        ("unicorn", "Is there a unicorn", "a unicorn"),
        ("SUV", "Is there an SUV", "an SUV"),
        ("hot\ndogs", "Are there hot dogs", "any hot dogs"),
        ("water", "Is there water", "any water"),
        ("man in glasses", "Is there a man in glasses", "a man in glasses"),
    ],
)
def test_a_name_gets_its_article(name, opening, denied):
    assert (presence_question(name), with_article(name)) == (f"{opening} in the video?", denied)


@pytest.mark.parametrize(
    ("question", "name"),
    [
        ("Is there a dog?", "dog"),
        ("Do you see any dogs in the clip?", "dogs"),
        ("Is a fire truck visible?", "fire truck"),
        ("Tell me if there is a red car.", "red car"),
        ("Is there a dog on the sofa?", None),
        ("Are there two dogs?", None),
        ("Is there no dog?", None),
        ("Is there a problem?", None),
        ("Is there music?", None),
    ],
)
def test_a_question_on_presence_alone(question, name):
    assert asked_presence(question, form_of(question).sentence) == name


def test_first_calls_at_once_give_the_same_tags(monkeypatch):
    from textblob import _text, en

    def read_slowly(path, read=_text._read):
        for number, line in enumerate(read(path)):
            if number == 1000:
                time.sleep(0.3)  # The other threads now meet a lexicon that is partly filled.
            yield line

    text = "A man will yawn beside a wooden gazebo, which was quite white."
    find_things(text)
    monkeypatch.setattr(_text, "_read", read_slowly)
    dict.clear(en.lexicon)
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda _: [token.tag for token in tokens_of(text)], range(8))
        assert list(found) == [[token.tag for token in tokens_of(text)]] * 8
