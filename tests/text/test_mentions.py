"""Things in a text, and the vocabulary that names them."""

import pytest

from tricd_hf.errors import TriCDError
from tricd_hf.text.mentions import find_mentions, invented_mentions, is_claimed
from tricd_hf.text.vocabulary import load_vocabulary

CLAIMS = {
    "Two Puppies chase the children's ball.": "Puppies|children|ball",
    "A man eats a hot dog beside a teddy bear.": "man|hot dog|teddy bear",
    "It is hot. Dogs pant.": "Dogs",
    "Knives, strawberries, buses and tomatoes.": "Knives|strawberries|buses|tomatoes",
    "A carpet in a catalogue.": "carpet",
    "No people are visible.": "",
    "There are no visible people, cars, or other animals on the road.": "road",
    "There is no sign of a dog, but a cat sleeps.": "cat",
    "There are no other objects or people.": "",
    "She isn’t wearing a hat or a scarf.": "",
    "A man with no hat holds a cup.": "man|cup",
    "A boy without shoes rides horses.": "boy|horses",
    "With no cars, people walk on the road.": "people|road",
    "There is no dog and a cat sleeps.": "cat",
    "The man does not look at the dog.": "man|dog",
    "Not only a dog but a cat.": "dog|cat",
    "People are not visible.": "",
    "The camera pans to a woman who holds a camera.": "woman|camera",
    "Text appears on the screen.": "",
    "A woman in an orange shirt peels an orange.": "woman|shirt|orange",
    "The cat is orange. An orange and white bus passes.": "cat|bus",
    "A glass door, a glass of water and a man with glasses.": "door|glass|water|man|glasses",
    "He watches. A man watches a dog. People watch. She sits and watches.": "man|dog|People",
    "She wears a gold watch and ties her shoes.": "watch|shoes",
    "A girl waters plants, and wants to fish.": "girl|plants",
    "A tree-lined street near a train station.": "street",
    "Men play basketball on a basketball court. One holds a basketball.": "Men|basketball",
    "The man cannot be seen clearly.": "man",
    "A cake shaped like a car.": "cake",
    "A baby elephant and a baby.": "elephant|baby",
    "İ 🙂 a **dog** in a T-shirt": "dog|T-shirt",
    "A girl from the Dragon Ball series is in the driver's seat of a car.": "girl|car",
    "It shows the logo of the 2013 Men's Outdoor Qualifiers to a boy.": "boy",
    'The text "BIG HELICOPTER" is on a van that reads, "Dog Food" near a tree.': "van|tree",
    "Young Man Plays Guitar in the Old Church": "Man|Guitar|Church",
    '"A dog runs."': "dog",
    "": "",
}


@pytest.mark.parametrize(("text", "claims"), CLAIMS.items())
def test_only_claims_are_found(text, claims):
    mentions = find_mentions(text)
    assert "|".join(mention.text for mention in mentions) == claims
    assert all(text[m.start : m.end] == m.text for m in mentions)


def test_a_noun_outside_the_vocabulary_may_be_denied_too():
    assert not is_claimed("There is no gazebo.", 12, 18)
    assert is_claimed("There is my gazebo.", 12, 18)


@pytest.mark.parametrize(
    ("objects", "text", "invented"),
    [
        (["man"], "A person and a woman.", ["woman"]),
        (["person"], "A man.", []),
        (["person", "woman"], "A man.", ["man"]),
        (["Sofas", "leather jacket"], "A couch, a coat, clothes, a hat.", ["hat"]),
        (["hot dog"], "Food for a dog.", ["dog"]),
        (["seat belt"], "A belt.", ["belt"]),
        (["hand"], "A person.", []),
        ([], "A cat.", ["cat"]),
    ],
)
def test_broader_and_narrower_things(objects, text, invented):
    assert [m.thing for m in invented_mentions(find_mentions(text), objects)] == invented


def test_the_built_in_vocabulary_is_large():
    assert len(load_vocabulary().broader) >= 250


@pytest.mark.parametrize(
    "content",
    [
        b"# mine\nforklift, lift truck\n\npallet\n",
        "Forklift;Lift Truck\r\nPallet;\r\n".encode("utf-16"),
        b'\xef\xbb\xbf"forklift"\t"lift truck"\npallet',
        b'{"forklift": ["lift truck"], "pallet": []}',
        b'[["forklift", "lift truck"], "pallet"]',
        "forklift，lift truck\npallet、skid".encode(),
    ],
)
def test_a_users_vocabulary_replaces_it(tmp_path, content):
    (tmp_path / "v").write_bytes(content)
    found = find_mentions("A man's lift trucks carry pallets.", tmp_path / "v")
    assert [mention.thing for mention in found] == ["forklift", "pallet"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "no things"),
        ("dog, pup\nseal, pup", "row 2: 'pup' is already"),
        ("dog < animal", "'animal', which has no line"),
        ('{"dog": 1}', "not JSON of the form"),
        ('[{"dog": ["puppy"]}]', "not JSON of the form"),
        ('{"dog": ["puppy"],\n}', "line 2"),
        ('{"dog": ["puppy"], "dog": ["hound"]}', "'dog' is used twice"),
        ('```json\n{"dog": ["puppy"], "cat": []}\n```', "row 1: .* another format"),
        ('// mine\n{"dog": ["puppy"], "cat": []}', "row 1: .* another format"),
        ('# mine\n{"dog": ["puppy"], "cat": []}', "row 2: .* another format"),
        ('dog = ["puppy"]', "row 1: .* another format"),
        ("dog:\n  - puppy\ncat:\n  - kitten", "row 2: .* another format"),
        ("1. dog\n2. cat", "numbers its things"),
        ("0 person\n1 bicycle", "numbers its things"),
        ("id,name\n1,dog\n2,cat", "numbers its things"),
    ],
)
def test_a_faulty_vocabulary_is_refused(tmp_path, content, message):
    (tmp_path / "v").write_text(content)
    with pytest.raises(TriCDError, match=message):
        load_vocabulary(tmp_path / "v")


@pytest.mark.parametrize("dash", ["- ", "-", "– "])
def test_any_dash_marks_a_phrase_that_claims_nothing(dash):
    known = load_vocabulary(["dog", "8 ball", f"{dash}hot dog"])
    assert set(known.broader) == {"dog", "8 ball"} and known.names["hot", "dog"] is None
