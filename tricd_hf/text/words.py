"""The words that `crossed`, `rivals` and `auto` look for. words.toml says how they are written."""

import hashlib
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, PositiveInt, StringConstraints, ValidationError

from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.files import user_path
from tricd_hf.text.forms import Form, form_of
from tricd_hf.text.grammar import tokens_of
from tricd_hf.text.senses import Role, Sense, is_alone, sense_of, subject_of
from tricd_hf.text.spacing import Spaced, Span, with_replaced
from tricd_hf.text.things import presence_question

LONGEST_SENTENCE = 300  # characters; this bounds the time that any pattern can take
_FRAGMENT = re.compile(r"\{([a-z_]+)\}")
# Latin, Greek and Cyrillic letters, with their accents.
_LETTER = "[a-z0-9À-ÖØ-öø-\u052f\u1e00-\u1fff]"
Word = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Group(_Strict):
    """Words of one grammatical kind, and the phrases in which they have the rule's sense."""

    pairs: tuple[tuple[Word, Word], ...] = ()
    rivals: tuple[Word, ...] = ()
    options: bool = True
    nearest: PositiveInt | None = None
    roles: tuple[Role, ...] = ()
    phrases: tuple[str, ...] | None = None

    @cached_property
    def others(self) -> dict[str, tuple[str, ...]]:
        """For each word, its opposite or its rivals. Where it is in two pairs, the first counts."""
        both_ways = [each for a, b in self.pairs for each in ((a, b), (b, a))]
        found: dict[str, tuple[str, ...]] = {a: (b,) for a, b in reversed(both_ways)}
        for at, word in enumerate(self.rivals):
            near = sorted(range(len(self.rivals)), key=lambda other: abs(other - at))[1:]
            found[word] = tuple(self.rivals[other] for other in sorted(near[: self.nearest]))
        # An accent may be stored with its letter or after it.
        joined = {unicodedata.normalize("NFC", a): found[a] for a in found}
        return joined | {unicodedata.normalize("NFD", a): found[a] for a in found} | found

    @cached_property
    def pattern(self) -> str:
        """Any of the words, whole. Chinese has no spaces, so its characters may touch a word."""
        words = "|".join(map(re.escape, sorted(self.others, key=len, reverse=True)))
        return f"(?<!{_LETTER})(?P<word>{words})(?!{_LETTER})"

    def find(self, text: str, phrase: str = "{word}") -> Iterator[tuple[Span, tuple[str, ...]]]:
        """Each place where one of the words stands in `phrase`, with its opposite or rivals."""
        for match in _find(phrase.replace("{word}", self.pattern), text):
            if others := self.others.get(match["word"].lower()):
                yield match.span("word"), tuple(_cased_like(match["word"], each) for each in others)


class Rule(_Strict):
    kind: str | None = None
    flip: str | None = None
    auto: bool = True
    options: bool = True
    words: tuple[Group, ...] = ()
    unless: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()

    def senses(self, sentence: str) -> dict[Span, tuple[Sense | None, tuple[str, ...]]]:
        """The words that have the rule's sense: how each is used, and its opposite or rivals."""
        found: dict[Span, tuple[Sense | None, tuple[str, ...]]] = {}
        if len(sentence) > LONGEST_SENTENCE:
            return found
        for group in reversed(self.words):  # The earlier group wins, as it comes last.
            for span, others in group.find(sentence) if group.roles else ():
                if sense := sense_of(tokens_of(sentence), span, group.roles, self.flip):
                    found[span] = sense, others
            anywhere = () if group.roles else ("{word}",)
            for phrase in anywhere if group.phrases is None else group.phrases:
                found |= {span: (None, others) for span, others in group.find(sentence, phrase)}
        return {} if found and any(_find(each, sentence) for each in self.unless) else found

    def in_choice(self, text: str) -> dict[Span, tuple[str, ...]]:
        """The rule's words in a part of multiple choice, where the options settle the sense."""
        groups = [group for group in reversed(self.words) if self.options and group.options]
        return {span: others for group in groups for span, others in group.find(text)}


class Presence(_Strict):
    questions: tuple[tuple[str, str], ...] = ()

    def question_for(self, sentence: str) -> str | None:
        """A user's question whether the subject of `sentence` is there, if a pattern matches."""
        for pattern, template in self.questions:
            for match in _find(pattern, sentence):
                question = match.expand(template).rstrip("?？") + "?"
                return question[0].upper() + question[1:]
        return None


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
    others: dict[Span, tuple[str, ...]]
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
        return any(_find(each, text) for rule in self.rules.values() for each in rule.requests)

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
        found = {name: rule.senses(sentence) for name, rule in self.rules.items()}
        found = {name: senses for name, senses in found.items() if senses}
        if not found:
            return []
        tokens, facts = tokens_of(sentence), []
        flipped = [found[name] for name in found if self.rules[name].flip]
        named = subject_of(tokens, {at: each[at][0] for each in flipped for at in each})
        subject = named and sentence[slice(*named)]
        presence = self.presence.question_for(sentence) or (subject and presence_question(subject))
        for name, senses in found.items():
            kind, flip = self.rules[name].kind or name, self.rules[name].flip
            others = {spaced.original(*at): senses[at][1] for at in sorted(senses)}
            alone = len(found) == 1 and is_alone(tokens, [use for use, _ in senses.values()], flip)
            facts.append(Fact(kind, flip, others, alone, flip and presence))
        return facts

    def opposite_options(
        self, stem: str, options: Sequence[str]
    ) -> list[tuple[str, tuple[tuple[int, int], ...]]]:
        """For each flip, the pairs of options that differ only in opposite words."""
        texts = [Spaced(option).text.strip().lower() for option in options]
        found = []
        for rule in self.rules.values():
            # Such a word in the question itself would mean something else in the flipped video.
            if not rule.flip or rule.in_choice(stem):
                continue
            swapped = [{at: new[0] for at, new in rule.in_choice(each).items()} for each in texts]
            opposites = list(map(with_replaced, texts, swapped))
            pairs: list[tuple[int, int]] = []
            for a, b in combinations(range(len(texts)), 2):
                is_free = texts[a] != texts[b] and not any({a, b} & set(pair) for pair in pairs)
                if is_free and (opposites[a] == texts[b] or opposites[b] == texts[a]):
                    pairs.append((a, b))
            found += [(rule.flip, tuple(pairs))] if pairs else []
        return list(dict.fromkeys(found))

    def fingerprint(self) -> str:
        """Equal for equal words, so that a run is not resumed with others."""
        content = repr([*sorted(self.rules.items()), self.presence])
        return hashlib.sha256(content.encode()).hexdigest()[:16]


WordsLike = Words | Mapping[str, Any] | str | PathLike[str] | None


def as_words(words: WordsLike) -> Words:
    """The built-in rules, extended by a TOML file or by a dict of the same form."""
    if isinstance(words, Words):
        return words
    if words is None:
        return _built_in()
    if isinstance(words, Mapping):
        return _extended(words, "words")
    return _extended(_read(user_path(words)), str(words))


@cache
def _built_in() -> Words:
    return _extended({}, "words.toml")


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise MissingFileError(f"The words file {path} does not exist. Check the path.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise TriCDError(f"{path} is not a TOML file in UTF-8: {error}") from None


def _extended(own: Mapping[str, Any], source: str) -> Words:
    """A user's lists are added to ours, and their other values replace ours."""
    tables = _read(Path(__file__).with_name("words.toml"))
    for name, table in own.items():
        if not isinstance(table, Mapping):
            raise TriCDError(f"In {source}, {name} must be a table, such as [{name}].")
        known = tables.setdefault(name, {})
        for key, value in table.items():
            adds = isinstance(value, list | tuple) and isinstance(known.get(key), list)
            known[key] = [*known[key], *value] if adds else value
    fragments = tables.pop("fragments")
    with _explained(f"In {source}, [presence]"):
        presence = Presence.model_validate(tables.pop("presence", {}))
        questions = tuple(
            (_expand(pattern, fragments), text) for pattern, text in presence.questions
        )
        for pattern, template in questions:
            re.sub(pattern, template, "")  # This checks the template's groups.
    rules = {}
    for name, table in tables.items():
        with _explained(f"In {source}, [{name}]"):
            rules[name] = _rule(table, fragments)
    return Words(rules, Presence(questions=questions))


def _rule(table: Mapping[str, Any], fragments: Mapping[str, str]) -> Rule:
    # The tools load OpenCV, which a report that imports this file does not need.
    from tricd_hf.video.tools import as_tools

    def expanded(model: Any, *names: str) -> Any:
        patterns = {n: tuple(_expand(each, fragments) for each in getattr(model, n)) for n in names}
        return model.model_copy(update=patterns)

    rule = expanded(Rule.model_validate(table), "unless", "requests")
    groups = tuple(expanded(group, "phrases") if group.phrases else group for group in rule.words)
    if not (groups or rule.requests):
        raise TriCDError(
            "it has neither `words` nor `requests`, and is none of the built-in rules: "
            f"{', '.join(_built_in().rules)}."
        )
    for group in groups:
        if bool(group.pairs) != bool(rule.flip) or bool(group.rivals) == bool(rule.flip):
            raise TriCDError("it needs `pairs` with a `flip`, or `rivals` without one.")
        for words in group.pairs or [group.rivals]:
            if len(set(words)) < 2:
                raise TriCDError(f"{words[0]!r} needs another word in its own list.")
        if any(phrase.count("{word}") != 1 for phrase in group.phrases or ()):
            raise TriCDError("each phrase must hold {word} once.")
    as_tools(rule.flip or ())
    return rule.model_copy(update={"words": groups})


def _expand(pattern: str, fragments: Mapping[str, str]) -> str:
    def fragment(match: re.Match[str]) -> str:
        if match[1] == "word":
            return match[0]
        if not isinstance(fragments.get(match[1]), str):
            raise TriCDError(f"no fragment defines {match[0]}.")
        # A fragment cannot use itself, which would never end.
        others = {name: text for name, text in fragments.items() if name != match[1]}
        return f"(?:{_expand(fragments[match[1]], others)})"

    if "\b" in pattern:
        raise TriCDError(
            r"a pattern holds a backspace, which is what \b means between double quotes. "
            "Use single quotes in TOML, and a raw string in Python."
        )
    return re.compile(_FRAGMENT.sub(fragment, pattern)).pattern


@contextmanager
def _explained(where: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        form = ' Write pairs = [["left", "right"]].' if "pairs" in first["loc"] else ""
        raise TriCDError(f"{where}: {place}: {first['msg']}.{form}") from None
    except (re.error, IndexError) as error:
        raise TriCDError(f"{where}: a faulty regular expression: {error}.") from None
    except TriCDError as error:
        raise TriCDError(f"{where}: {error}") from None


def _find(pattern: str, text: str) -> list[re.Match[str]]:
    return list(re.finditer(pattern, text, re.IGNORECASE))


def _cased_like(word: str, other: str) -> str:
    if word.isupper() and len(word) > 1:
        return other.upper()
    return other.capitalize() if word[0].isupper() else other
