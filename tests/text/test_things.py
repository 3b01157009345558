"""Concrete things outside the vocabulary, and telling English from other languages."""

import pytest

from tricd_hf.text.language import is_english
from tricd_hf.text.things import find_things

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
        "An emoji and a hashtag.",
    ],
)
def test_english_is_recognised(text):
    assert is_english(text)


@pytest.mark.parametrize(
    "text",
    [
        "Ein Mann spielt Gitarre neben einem Hund.",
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
