"""Properties that hold for any text: no error, linear work, and no effect of whitespace."""

import random
import time
import timeit

import pytest

from tricd_hf.text.clauses import whole_sentences, without_clauses, without_word
from tricd_hf.text.language import is_english
from tricd_hf.text.options import special_options
from tricd_hf.text.questions import about_sound, asks_when, premises, search_queries
from tricd_hf.text.reasoning import split_reasoning
from tricd_hf.text.sentences import claim_words, sentences
from tricd_hf.text.things import asked_presence, find_things
from tricd_hf.text.words import as_words

WORDS = [
    "is",
    "does",
    "what",
    "when",
    "please",
    "if",
    "a",
    "the",
    "no",
    "not",
    "dog",
    "man",
    "table",
    "hot",
    "red",
    "two",
    "left",
    "of",
    "on",
    "in",
    "with",
    "above",
    "before",
    "then",
    "first",
    "and",
    "holds",
    "sitting",
    "there",
    "who",
    "next",
    "to",
    ",",
    ".",
    "?",
    ":",
    '"',
    "'s",
    "-",
    "A.",
    "B.",
    "是否",
    "é",
]
GAPS = ["  ", "\xa0", " \t", "\u2009"]


def read(text):
    """What each function finds, as words and not as places."""
    words, spans = as_words(None), sentences(text)
    form = words.form_of(text)
    claims = [each for span in spans for each in claim_words(text, span)]
    facts = [fact for span in spans for fact in words.facts(text, span)]
    found = [
        *(text[slice(*span)] for span in [*spans, *claims, *form.options]),
        *(text[slice(*span)] for fact in facts for span in fact.others),
        *(each.text for each in [*find_things(text), *premises(text)]),
        *(whole_sentences(text), without_clauses(text, claims[::3]), split_reasoning(text)[1]),
        *(without_word(text, spans[0], span) for span in claims[:1]),
        *search_queries(text, [text]),
    ]
    return (
        [" ".join(each.split()) for each in found],
        [(fact.kind, fact.presence, fact.alone) for fact in facts],
        (form.labels, form.sentence and asked_presence(text, form.sentence), asks_when(text)),
        (is_english(text), about_sound(text), special_options([text])),
        words.opposite_options(text, [text, "left"]),
    )


def test_whitespace_changes_nothing():
    rng = random.Random(0)
    for _ in range(150):
        words = rng.choices(WORDS, k=rng.randint(0, 12))
        spaced = "".join(word + rng.choice(GAPS) for word in words)
        assert read(spaced) == read(" ".join(words)), words


def work(text):
    """This process's own time, without garbage collection, so that no other work counts."""
    return timeit.timeit(lambda: read(text), timer=time.process_time, number=1)


RNG = random.Random(1)
UNITS = [" ", "\n", "a", ".", "\u0301\u0316", "no dog, ", "red "]
UNITS += [" ".join(RNG.choices(WORDS, k=size)) + " " for size in (2, 3, 5)]


@pytest.mark.parametrize("unit", UNITS)
def test_work_grows_no_faster_than_the_text(unit):
    """Quadratic work on 16 times the text takes 256 times as long, so 64 is generous."""
    short, long = (f"Is the dog{unit * (size // len(unit))}x?" for size in (400, 6400))
    read(short)
    assert work(long) < 64 * work(short) + 0.25
