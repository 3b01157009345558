"""The words that `crossed`, `rivals` and `auto` look for. words.toml says how they are written."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from os import PathLike
from typing import Any

from tricd_hf.files import digest, user_path
from tricd_hf.text.forms import Form, form_of
from tricd_hf.text.grammar import tokens_of
from tricd_hf.text.senses import Sense, is_alone, sense_of, subject_of
from tricd_hf.text.spacing import Spaced, Span, with_replaced
from tricd_hf.text.things import presence_question
from tricd_hf.text.word_rules import Group, Presence, Rule, read_rules, read_toml

LONGEST_SENTENCE = 300  # characters; this bounds the time that any pattern can take
Others = tuple[str, ...]
"""A word's opposite, or its rivals."""


@dataclass(frozen=True)
class Fact:
    """What a sentence says of place, order or number, in words that have opposites or rivals.

    Args:
        kind: "position", "order", "count", or the name of another rule.
        flip: The tool that makes the opposite true. None where the words have rivals.
        others: For the place of each word in the text, its opposite or its rivals.
        alone: Whether the sentence claims nothing but this fact about the things that it names.
        presence: The question whether its subject is there: "Is there a white car in the video?".
    """

    kind: str
    flip: str | None
    others: dict[Span, Others]
    alone: bool
    presence: str | None


@dataclass(frozen=True, eq=False)
class Words:
    """Rules by name, and the questions on presence that they share."""

    rules: Mapping[str, Rule]
    presence: Presence

    def in_auto(self) -> "Words":
        return replace(self, rules={name: rule for name, rule in self.rules.items() if rule.auto})

    def is_request(self, text: str) -> bool:
        """Whether `text` asks for a description."""
        text = Spaced(text).text
        return any(_holds_any(text, rule.requests) for rule in self.rules.values())

    def form_of(self, text: str, labels: tuple[str, ...] = ()) -> Form:
        """A request to describe stays open, also where a question follows it or wraps it."""
        form = form_of(text, labels)
        if labels or not form.labels:
            return form
        end = form.sentence[1] if form.sentence else form.options[0][0]
        wants_several = re.search(r"(?i)\ball\s+that\s+apply", text)
        return Form() if wants_several or self.is_request(text[:end]) else form

    def facts(self, text: str, span: Span) -> list[Fact]:
        """One fact for each rule that applies to the yes/no question or the statement at `span`."""
        spaced = Spaced(text, span)
        sentence = spaced.text
        found = {name: own for name, rule in self.rules.items() if (own := _senses(rule, sentence))}
        if not found:
            return []
        tokens, facts = tokens_of(sentence), []
        flipped = [found[name] for name in found if self.rules[name].flip]
        named = subject_of(tokens, {at: each[at][0] for each in flipped for at in each})
        presence = self._presence_question(sentence, named)
        for name, senses in found.items():
            kind, flip = self.rules[name].kind or name, self.rules[name].flip
            others = {spaced.original(*at): senses[at][1] for at in sorted(senses)}
            alone = len(found) == 1 and is_alone(tokens, [use for use, _ in senses.values()], flip)
            facts.append(Fact(kind, flip, others, alone, flip and presence))
        return facts

    def _presence_question(self, sentence: str, subject: Span | None) -> str | None:
        """Whether the subject of `sentence` is there, in a user's words if a pattern matches."""
        for pattern, template in self.presence.questions:
            if match := re.search(pattern, sentence, re.IGNORECASE):
                question = match.expand(template).rstrip("?？") + "?"
                return question[0].upper() + question[1:]
        return subject and presence_question(sentence[slice(*subject)])

    def opposite_options(
        self, stem: str, options: Sequence[str]
    ) -> list[tuple[str, tuple[tuple[int, int], ...]]]:
        """For each flip, the pairs of options that differ only in opposite words."""
        texts = [Spaced(option).text.strip().lower() for option in options]
        found = []
        for rule in self.rules.values():
            # Such a word in the question itself would mean something else in the flipped video.
            if not rule.flip or _opposites(rule, stem):
                continue
            opposites = [with_replaced(text, _opposites(rule, text)) for text in texts]
            pairs: list[tuple[int, int]] = []
            for a, b in combinations(range(len(texts)), 2):
                is_free = texts[a] != texts[b] and not any({a, b} & set(pair) for pair in pairs)
                if is_free and (opposites[a] == texts[b] or opposites[b] == texts[a]):
                    pairs.append((a, b))
            found += [(rule.flip, tuple(pairs))] if pairs else []
        return list(dict.fromkeys(found))

    def fingerprint(self) -> str:
        """Equal for equal words, so that a run is not resumed with others."""
        return digest(repr([*sorted(self.rules.items()), self.presence]))


WordsLike = Words | Mapping[str, Any] | str | PathLike[str] | None


def as_words(words: WordsLike) -> Words:
    """The built-in rules, extended by a TOML file or by a dict of the same form."""
    if isinstance(words, Words):
        return words
    if words is None:
        return _built_in()
    if isinstance(words, Mapping):
        return Words(*read_rules(words, "words"))
    return Words(*read_rules(read_toml(user_path(words)), str(words)))


@cache
def _built_in() -> Words:
    return as_words({})


def _senses(rule: Rule, sentence: str) -> dict[Span, tuple[Sense | None, Others]]:
    """The words that have the rule's sense: how each is used, and its opposite or rivals."""
    if len(sentence) > LONGEST_SENTENCE:
        return {}
    found: dict[Span, tuple[Sense | None, Others]] = {}
    for group in reversed(rule.words):  # The earlier group wins, as it comes last.
        for span, others in _find(group, sentence) if group.roles else ():
            if sense := sense_of(tokens_of(sentence), span, group.roles, rule.flip):
                found[span] = sense, others
        anywhere = () if group.roles else ("{word}",)
        for phrase in anywhere if group.phrases is None else group.phrases:
            found |= {span: (None, others) for span, others in _find(group, sentence, phrase)}
    return {} if found and _holds_any(sentence, rule.unless) else found


def _opposites(rule: Rule, text: str) -> dict[Span, str]:
    """Each word's opposite in a part of multiple choice, where the options settle the sense."""
    groups = [group for group in reversed(rule.words) if rule.options and group.options]
    return {span: others[0] for group in groups for span, others in _find(group, text)}


def _find(group: Group, text: str, phrase: str = "{word}") -> Iterator[tuple[Span, Others]]:
    """Each place where one of the words stands in `phrase`, with its opposite or rivals."""
    for match in re.finditer(phrase.replace("{word}", group.pattern), text, re.IGNORECASE):
        word = match["word"]
        if others := group.others.get(word.lower()):
            is_shouted = word.isupper() and len(word) > 1
            cased = str.upper if is_shouted else str.capitalize if word[0].isupper() else str
            yield match.span("word"), tuple(map(cased, others))


def _holds_any(text: str, patterns: Sequence[str]) -> bool:
    return any(re.search(pattern, text, re.IGNORECASE) for pattern in patterns)
