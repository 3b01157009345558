"""Which questions the rules take up, and what they ask in their place."""

import pytest

from tricd_hf.errors import TriCDError
from tricd_hf.text.forms import form_of
from tricd_hf.text.spacing import with_replaced
from tricd_hf.text.words import as_words

AUTO = as_words(None).in_auto()
CHINESE = {f"{rule}-zh": {"auto": True} for rule in ("side", "vertical", "order", "count")}


def facts(words, text):
    sentence = words.form_of(text).sentence
    return words.facts(text, sentence) if sentence else []


def others(words, text):
    """The question with each opposite or rival, if it asks about nothing but one fact."""
    return [
        with_replaced(text, dict(zip(fact.others, each, strict=True)))
        for fact in facts(words, text)
        if fact.alone
        for each in zip(*fact.others.values(), strict=True)
    ]


@pytest.mark.parametrize(
    ("question", "swapped", "flip"),
    [
        ("Is the dog left of the man?", "Is the dog right of the man?", "mirror_horizontal"),
        ("is the cup on the RIGHT", "is the cup on the LEFT", "mirror_horizontal"),
        (
            "Look well. In the kitchen, is the pot to the left of the sink? Answer Yes or No.",
            "Look well. In the kitchen, is the pot to the right of the sink? Answer Yes or No.",
            "mirror_horizontal",
        ),
        (
            "Is the girl in the white top above the boy?",
            "Is the girl in the white top below the boy?",
            "mirror_vertical",
        ),
        (
            "Is the kite lower than the roof?",
            "Is the kite higher than the roof?",
            "mirror_vertical",
        ),
        ("Is the clock in the lower half?", "Is the clock in the upper half?", "mirror_vertical"),
        ("Does he wave before he sits down?", "Does he wave after he sits down?", "reverse"),
        ("Does the clip end with a goal?", "Does the clip begin with a goal?", "reverse"),
        ("Does he wave before sitting down?", "Does he wave after sitting down?", "reverse"),
        ("Did it ring before the door opened?", "Did it ring after the door opened?", "reverse"),
        (
            "Is Mr. Smith on the left, yes or no?",
            "Is Mr. Smith on the right, yes or no?",
            "mirror_horizontal",
        ),
    ],
)
def test_a_question_on_place_or_time_gets_its_opposite(question, swapped, flip):
    assert (others(AUTO, question), facts(AUTO, question)[0].flip) == ([swapped], flip)


@pytest.mark.parametrize(
    "question",
    [
        "Is the woman wearing a white top?",
        "Do they sing before an audience?",
        "Does the car end up in a ditch?",
        "Is any cake left on the plate?",
        "Is that the right answer?",
        "Is the cat on top of the fridge?",
        "Is he holding a cup in his left hand?",
        "Is this a first-person game?",
        "Is the man on the left wearing a hat?",
        "Is the man left of the door wearing a hat?",
        "Is the car to the right of the tree red?",
        "Is the thing above the sofa a mirror?",
        "Does the man to the left of the door wave?",
        "After the goal, does the crowd cheer?",
        "Isn't the dog left of the man?",
        "Is the dog not on the left?",
        "Is the dog on the left or on the right?",
        "Is the dog on the left at the start, and are there two cats?",
        "Is the dog on the left? Is the cat on the right?",
        "What is on the left?",
        "Is the price lower than 5 dollars?",
        "Is the temperature higher than the limit?",
        "Is her voice higher than the man's?",
        "Is the old man's score higher than hers?",
        "Is a woman shown looking after a baby?",
        "Does the dog come running after the ball?",
        "Does it happen after sunset?",
        "Do they play before the cheering fans?",
        "Is there anything left of the cake?",
        "Are there two hundred people?",
        "Are there five minutes left?",
        "Are two men wrestling in a ring?",
        "Are there at least two dogs?",
        "Is one of the men bald?",
        "Is this true of the video: two men walk to the left of a car?",
        "Is the dog " + "very " * 80 + "far to the left of the man?",
        "狗在人的左边吗？",
    ],
)
def test_a_word_that_is_not_asked_about_is_left_alone(question):
    assert others(AUTO, question) == []


@pytest.mark.parametrize(
    ("question", "presence"),
    [
        (
            "Is the owl in the hat left of the man? Be brief.",
            "Is there an owl in the hat in the video?",
        ),
        ("Indoors, do the cats appear before the dog?", "Are there cats in the video?"),
        ("Does the clip end with a goal?", None),
        ("Does the man pick up the cup before he sits down?", None),
        ("Does the dog sit to the left of the man?", "Is there a dog in the video?"),
        ("Is the man's right hand above the table?", "Is there a man's right hand in the video?"),
        ("Is the lamp located above the sofa?", "Is there a lamp in the video?"),
    ],
)
def test_whether_the_subject_is_there(question, presence):
    assert [fact.presence for fact in facts(AUTO, question)] == [presence]


def test_a_count_is_asked_with_every_other_number():
    expected = [f"Are there {number} dogs?" for number in ("1", "2", "4", "5")]
    assert others(AUTO, "Are there 3 dogs?") == expected


def test_options_that_say_yes_and_no_make_a_yes_no_question():
    form = form_of("Is the dog on the left?\nA. No\nB. Yes")
    assert (form.sentence, form.yes) == ((0, 22), 1)


@pytest.mark.parametrize(
    ("question", "first"),
    [
        ("狗在人的左边吗？", "狗在人的右边吗？"),
        ("杯子是否位于书的上方？", "杯子是否位于书的下方？"),
        ("摔倒发生在起跑之后吗？", "摔倒发生在起跑之前吗？"),
        ("桌上一共有三个苹果吗？", "桌上一共有一个苹果吗？"),
        ("左边的人戴帽子吗？", None),
        ("视频里有一个人吗？", None),
    ],
)
def test_chinese_once_it_is_turned_on(question, first):
    assert next(iter(others(as_words(CHINESE).in_auto(), question)), None) == first


@pytest.mark.parametrize(
    ("text", "is_request"),
    [
        ("Describe this video in detail.", True),
        ("Can you describe the clip?", True),
        ("What is happening in this video?", True),
        ("Write a short caption.", True),
        ("Have a look at the video and describe it", True),
        ("Could someone describe this video?", True),
        ("Describe this video. Is there anything unusual?", True),
        ("Is the dog left of the man? Describe why.", False),
        ("Does he hold the phone and describe it?", False),
        ("What's in this video?", True),
        ("Tell me about this video.", True),
        ("Explain what happens in the clip.", True),
        ("What's in the box?", False),
        ("Give me the caption shown on screen.", False),
        ("What does the caption say?", False),
        ("Which words describe it? A. calm B. wild", False),
        ("Does the speaker describe a recipe?", False),
        ("看完后，请用一句话概括这段视频。", True),
        ("以下哪项描述最准确？", False),
        ("哪个词最能描述天气？", False),
    ],
)
def test_a_request_to_describe(text, is_request):
    words = as_words(None)
    assert (words.is_request(text) and not words.form_of(text).labels) == is_request


def test_a_request_to_describe_stays_open_and_is_off_in_auto():
    assert not AUTO.is_request("Describe it.")
    assert as_words(None).form_of("Describe it. Is the dog left of the man?").labels == ()


def test_a_user_s_labels_may_come_in_any_order():
    assert form_of("Is it on the left?", ("no", "yes")).yes == 1
    assert form_of("Is it on the left?", ("Maybe", "Surely")).sentence is None


def test_a_file_adds_words_and_turns_rules_off(tmp_path):
    file = tmp_path / "mine.toml"
    text = '[[side.words]]\r\npairs = [["Port", "starboard"]]\r\n[order]\r\nauto = false\r\n'
    file.write_text(text, encoding="utf-8-sig")
    auto = as_words(file).in_auto()
    assert others(auto, "Is the buoy to port?") == ["Is the buoy to starboard?"]
    assert others(auto, "Is the buoy on the left?")
    assert not others(auto, "Is it seen at the end?")
    assert others(as_words(file), "Is it seen at the end?")
    assert as_words(file).fingerprint() != as_words(None).fingerprint()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ({"sid": {"auto": True}}, r"\[sid\]: .* built-in rules: side, vertical"),
        ({"side": {"unless": ["\bport"]}}, "single quotes"),
        ({"side": {"words": [{"pairs": ["port", "starboard"]}]}}, r"Write pairs = \[\["),
        ({"side": {"automatic": True}}, "automatic"),
        ({"side": False}, "must be a table"),
        ({"side": {"flip": "spin"}}, "Unknown tool 'spin'"),
        ({"side": {"unless": ["("]}}, "faulty regular expression"),
        ({"side": {"unless": ["{nothing}"]}}, "no fragment defines"),
        ({"side": {"words": [{"pairs": [["a", "b"]], "phrases": ["a"]}]}}, "{word} once"),
        ({"side": {"words": [{"pairs": [["a", ""]]}]}}, "pairs"),
        ({"mine": {"words": [{"pairs": [["a", "b"]]}]}}, "with a `flip`"),
        ({"side": {"words": [{"pairs": [["a", "A"]]}]}}, "'a' needs another word"),
        ({"count": {"words": [{"rivals": ["eleven"]}]}}, "'eleven' needs another word"),
        ("nowhere.toml", "no file nowhere.toml"),
    ],
)
def test_faulty_words_are_named(words, said):
    with pytest.raises(TriCDError, match=said):
        as_words(words)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("What does John A. Smith give to Mary B. Jones?", ()),
        ("Have a good look at it", ()),
        ("do the dogs bark", ("Yes", "No")),
        ("Is there a circle, and if so what colour?", ()),
        ("Does anyone know what shape this is?", ()),
        ("Do these:\na) count the people\nb) name the colours", ()),
        ("Do the following. Count the people.", ()),
        ("Look.\nA. Who is it?\nB. Where is it?", ()),
        ("The dog is (A) big (B) small", ("A", "B")),
        ("Is the dog left of the man? Answer True or False.", ("True", "False")),
    ],
)
def test_only_a_closed_question_has_labels(text, labels):
    assert form_of(text).labels == labels


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Who enters? a) a man b) a dog", "a man|a dog"),
        ("Who enters?\nA.a man\nB.a dog", "a man|a dog"),
        ("谁进来了？A、男人 B、狗", "男人|狗"),
        ("Which? A. Vitamin B. B. Vitamin C. C. Vitamin D.", "Vitamin B.|Vitamin C.|Vitamin D."),
    ],
)
def test_options_as_people_type_them(text, options):
    assert "|".join(text[slice(*span)] for span in form_of(text).options) == options


@pytest.mark.parametrize(
    ("pair", "said", "opposite"),
    [
        (["до", "после"], "до", "после"),
        (["до", "после"], "дом", None),
        (["droit", "gauche"], "droité", None),
        (["fru\u0308her", "nachher"], "früher", "nachher"),
        (["früher", "nachher"], "fru\u0308her", "nachher"),
    ],
)
def test_a_user_s_word_is_found_whole_in_any_spelling(pair, said, opposite):
    words = as_words({"mine": {"flip": "reverse", "words": [{"pairs": [pair]}]}})
    assert others(words, f"Is it {said}?") == ([f"Is it {opposite}?"] if opposite else [])
