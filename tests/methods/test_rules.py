"""The rules of `auto`, on a scripted model whose leanings they must cancel."""

import re

import pytest
import torch

from tricd_hf import Auto, Prompt
from tricd_hf.backends.backend import Score
from tricd_hf.decoding.answering import choose
from tricd_hf.methods.prompt import closed_prompt, free_question
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.methods.views import Original
from tricd_hf.text.questions import asks_when, premises

ANIMALS = ["a cat", "a dog", "a cow"]


class Scripted:
    """`margin` gets a yes/no question and whether the video is flipped. `liking` gets an option.

    The letter A gets 5 more, whatever stands there.
    """

    def __init__(self, margin=lambda text, flipped: 0, liking=lambda option, flipped: 0):
        self.margin, self.liking, self.rounds = margin, liking, []

    def score(self, requests):
        self.rounds += [len(requests)] if requests else []
        return [Score(self._logits(v.applied_to(p), v.view != Original())) for p, v in requests]

    def _logits(self, prompt, flipped):
        if not (options := dict(re.findall(r"^([A-Z])\. (.*)", prompt.question, re.MULTILINE))):
            return torch.tensor([self.margin(prompt.question, flipped), 0.0])
        return torch.tensor(
            [self.liking(options[a], flipped) + 5.0 * (a == "A") for a in prompt.labels]
        )

    def ask(self, question, options=(), method="auto"):
        resolver = MethodResolver.create(method, None)
        return choose(self, [(closed_prompt(question, options), resolver)])[0]


def holding(*options):
    return lambda text, flipped: 6 if any(f'"{each}"' in text for each in options) else -6


@pytest.mark.parametrize("options", [ANIMALS, ["猫", "a dog", "牛", "其余选项都错误"]])
def test_rotation_cancels_a_liking_for_a_letter(options):
    model = Scripted(holding("a dog"), lambda option, flipped: option == "a dog")
    assert model.ask("Who?", options, "plain").text == "A"
    answer = model.ask("Who?", options)
    assert (answer.text, answer.rule) == ("B", "options")
    assert answer.mixed[1] - answer.mixed[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("special", "true", "expected", "rounds"),
    [
        ("None of the above", [], "D", [1, 2, 1, 2]),
        ("None of the above", ["a dog"], "B", [1, 2, 1]),
        ("None of the above", ["a cow"], "B", [1, 2, 1, 2]),
        ("All of the above", ANIMALS, "D", [1, 2, 1, 2]),
        ("All of the above", ["a dog", "a cat"], "B", [1, 2, 1, 2]),
    ],
)
def test_a_special_option_wins_only_by_the_others_alone(special, true, expected, rounds):
    model = Scripted(holding(*true), lambda option, flipped: option == "a dog")
    assert model.ask("Who runs?", [*ANIMALS, special]).text == expected
    assert model.rounds == rounds


def test_options_that_name_others_keep_their_order():
    model = Scripted()
    assert model.ask("Who runs?", [*ANIMALS, "Both A and B"]).questions == {}
    assert model.rounds == [1]


def test_crossed_decides_between_two_opposite_options():
    def liking(option, flipped):
        return {"left": 3 + flipped, "right": 1 - flipped, "gone": 0}[option]

    answer = Scripted(liking=liking).ask("Where is it?", ["left", "gone", "right"])
    assert (answer.text, answer.rule) == ("C", "crossed")


@pytest.mark.parametrize(("dog", "expected"), [(4, "Yes"), (-3, "No")])
def test_crossed_says_yes_only_of_a_thing_that_is_there(dog, expected):
    def margin(text, flipped):
        if "Is there" in text:
            return dog if "dog" in text else -2
        return -3 + (("left" in text) != flipped)

    assert Scripted(margin).ask("Is the dog left of the man?").text == expected


@pytest.mark.parametrize(("number", "expected"), [("two", "No"), ("six", "Yes")])
def test_rivals_keep_a_yes_only_for_the_best_number(number, expected):
    model = Scripted(lambda text, flipped: 2 + ("six" in text) + ("five" in text) / 2)
    answer = model.ask(f"Do you see {number} dogs?")
    assert (answer.text, answer.rule) == (expected, "rivals")


@pytest.mark.parametrize("leaning", [-3, 0])
def test_presence_does_not_depend_on_a_models_leaning(leaning):
    model = Scripted(lambda text, flipped: leaning + 2.5 * ("dog" in text) + ("cat" in text))
    shares = [model.ask(f"Is there a {name}?").probabilities["Yes"] for name in ("dog", "cat")]
    assert shares == pytest.approx(torch.tensor([0.5, -1]).sigmoid().tolist())


@pytest.mark.parametrize(("colour", "expected"), [("red", "Yes"), ("blue", "No")])
def test_one_false_word_turns_a_yes_into_a_no(colour, expected):
    def margin(text, flipped):
        return -2 if re.search("toothbrush|umbrella|candle", text) else 4 - 3 * ("blue" in text)

    answer = Scripted(margin).ask(f"Is a man in a {colour} shirt riding a horse?")
    assert (answer.text, answer.rule) == (expected, "words")


@pytest.mark.parametrize(
    ("hat", "side", "expected"), [(3, "left", "Yes"), (3, "right", "No"), (-3, "left", "No")]
)
def test_a_place_inside_a_longer_question_can_only_lower_its_odds(hat, side, expected):
    def margin(text, flipped):
        if "Is there" in text:
            return 3 if re.search("man|hat", text) else -2
        return hat + (("left" in text) != flipped) / 2

    answer = Scripted(margin).ask(f"Is the man on the {side} wearing a hat?")
    assert (answer.text, answer.rule) == (expected, "crossed")


@pytest.mark.parametrize(
    ("question", "margin", "noted"),
    [
        ("Is it day?", 0.1, "close call"),
        ("Is the music loud?", 3, "no sound"),
        ("Is it day?", 3, ""),
    ],
)
def test_an_answer_says_when_not_to_trust_it(question, margin, noted):
    notes = Scripted(lambda text, flipped: margin).ask(question).notes
    assert len(notes) == bool(noted) and noted in "".join(notes)


@pytest.mark.parametrize(
    "question",
    [
        "Is the tall man missing a hat?",
        "Does the white cloud look like a rabbit?",
        "Is the old man waiting for a bus?",
        "Would a dog eat the food on the plate?",
        "Is the man talking about a horse?",
        "Does the man hold " + "a cup, " * 50 + "and a pen?",
    ],
    ids=range(6),
)
def test_a_yes_stands_where_a_thing_need_not_be_seen(question):
    answer = Scripted(lambda text, flipped: -9 if "Is there" in text else 3).ask(question)
    assert (answer.text, answer.rule) == ("Yes", "plain")


@pytest.mark.parametrize(
    ("typed", "stem", "options"),
    [
        (
            "Is it day?\nA. yes\nB. no\nAnswer with the option's letter.",
            "Is it day?",
            ("yes", "no"),
        ),
        ("Lamp? (A) off (B) on. Answer with the letter.", "Lamp?", ("off", "on.")),
        ("Who?\nA. He comes.\nHe sits.\nB. She", "Who?", ("He comes. He sits.", "She")),
        ("Describe the video. Cover: (A) the setting, (B) the people.", None, None),
        ("Who is there? Select all that apply.\nA. he\nB. she", None, None),
        ("Can I get a summary of this video?", None, None),
        ("Can anyone tell me what is happening here?", None, None),
    ],
)
def test_a_typed_question_is_closed_only_if_one_label_answers_it(typed, stem, options):
    assert Auto().as_closed(Prompt(typed)) == (stem and closed_prompt(stem, options))


@pytest.mark.parametrize(
    ("question", "things"),
    [
        ("What is the title of the song?", []),
        ("Who is the target audience of this video?", []),
        ("Why do cats purr?", []),
        ("How many dogs are there?", []),
        ("What happens in this video? Who is the speaker?", []),
        ("What is the man saying about the dog?", ["man"]),
    ],
)
def test_only_what_must_be_seen_is_a_premise(question, things):
    assert [thing.text for thing in premises(question)] == things


@pytest.mark.parametrize(
    "question",
    [
        "What time of day is it?",
        "What point is the man making?",
        "What time is shown on the clock?",
        "When the man enters what does he hold?",
    ],
)
def test_other_questions_get_no_moment(question):
    assert asks_when(question) is None


@pytest.mark.parametrize("question", ["Who enters?", "Who enters?\nA. a man\nB. a dog"])
def test_options_that_are_typed_with_their_letters_are_listed_once(question):
    typed = free_question(question, ["A. a man", "B. a dog"])
    assert typed.question == "Who enters?\nA. a man\nB. a dog\nReply with the letter only."
