"""Sentences, the words that claim something, and texts with a claim taken out."""

import re

import pytest

from tricd_hf.text.clauses import whole_sentences, without_clauses, without_word
from tricd_hf.text.grammar import tokens_of
from tricd_hf.text.sentences import claim_words, only_named, sentences


def pieces(text, spans):
    return [text[start:end] for start, end in spans]


def test_a_wrapped_line_ends_no_sentence():
    text = "Mr. Lee has 2.5  cups and no\ncat.  Why?\n\nThings:\n- a dog\n- a cup"
    expected = ["Mr. Lee has 2.5  cups and no\ncat.", "Why?", "Things:", "- a dog", "- a cup"]
    assert pieces(text, sentences(text)) == expected


CLAIMS = {
    "The video shows a man without a hat riding a red bike.": "man riding red bike",
    "Two men box, with no referee or judge, while a crowd cheers.": "Two men box crowd cheers",
}


@pytest.mark.parametrize(("text", "words"), CLAIMS.items())
def test_claim_words(text, words):
    assert pieces(text, claim_words(text, (0, len(text)))) == words.split()


def test_without_a_word_the_article_is_mended():
    text = "It rains. A big owl eats an orange fish."
    assert without_word(text, (10, 40), (12, 15)) == "An owl eats an orange fish."
    assert without_word(text, (10, 40), (28, 34)) == "A big owl eats a fish."


WHOLE = {
    "A man sits. He holds a": "A man sits.",
    "A man sits.\n\n1.": "A man sits.",
    "A man sits on a bench, holding a red": "A man sits on a bench.",
    "The video shows a man in a": "The video shows a man.",
    'He says "Hi."': 'He says "Hi."',
    " ": "",
}


@pytest.mark.parametrize(("text", "whole"), WHOLE.items())
def test_whole_sentences(text, whole):
    assert whole_sentences(text) == whole


NAMED = {
    "A man waits for a red bus in the rain.": "a red bus",
    "A girl pretends to play a guitar.": "to play a guitar",
    "A cloud looks like a dog or a cat.": "a dog or a cat",
    "About five people talk about it on a stage.": "it",
    "The kite flies higher than the lamp.": "",
}


@pytest.mark.parametrize(("text", "named"), NAMED.items())
def test_what_is_only_named(text, named):
    tokens = tokens_of(text)
    assert " ".join(token.word for token in tokens if token.start in only_named(tokens)) == named


DROPPED = {
    "An [orange] cat sleeps.": "A cat sleeps.",
    "A man in a [red] and white shirt sits.": "A man in a white shirt sits.",
    "A man plays a guitar beside a [piano].": "A man plays a guitar.",
    "He talks with a [clock] on the wall behind him.": "He talks.",
    "A man stands in front of a [car].": "A man stands.",
    "In the [kitchen], a man cooks.": "A man cooks.",
    "It is a room with a bed, a desk, and a [lamp].": "It is a room with a bed and a desk.",
    "It is a room with a [bed] and a [lamp].": "It is a room.",
    "A girl with a [bun] and a white top sits.": "A girl with a white top sits.",
    "A man, wearing a [hat], sits on a bench.": "A man sits on a bench.",
    "A man sits at a desk, holding a [pen] in his hand.": "A man sits at a desk.",
    "A man holds a [cup] and smiles.": "A man smiles.",
    "A man cooks while a [dog] watches.": "A man cooks.",
    "The room has a table and [chairs], which are red.": "The room has a table.",
    "A man sits. There is a [lamp] behind him.\n\nA dog barks.": "A man sits.\n\nA dog barks.",
    "He is not at home but with a [dog].": "He is not at home.",
    "A man walks while a [dog], tied to a post, barks.": "A man walks.",
    "A [dog] is on the mat. It is brown. A man sits.": "A man sits.",
    "A man sits beside a [dog]. It is brown.": "A man sits.",
    "A man sits beside a [dog]. He smiles.": "A man sits. He smiles.",
    "A [woman] sings. A man [dances].": "",
}


@pytest.mark.parametrize(("marked", "left"), DROPPED.items())
def test_without_clauses(marked, left):
    marks = enumerate(re.finditer(r"\[.*?\]", marked))
    spans = [(mark.start() - 2 * n, mark.end() - 2 * n - 2) for n, mark in marks]
    assert without_clauses(re.sub(r"[][]", "", marked), spans) == left
