"""Reading and checking rules in the form of words.toml: the built-in ones, and a user's."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, StringConstraints, model_validator

from tricd_hf.errors import TriCDError
from tricd_hf.files import read_text
from tricd_hf.text.senses import ROLES

_BUILT_IN = Path(__file__).with_name("words.toml")
_FRAGMENT = re.compile(r"\{(?!word\})([a-z_]+)\}")
# Latin, Greek and Cyrillic letters, with their accents.
_LETTER = "[a-z0-9À-ÖØ-öø-\u052f\u1e00-\u1fff]"


def _expanded(pattern: str, fragments: Mapping[str, str]) -> str:
    def fragment(match: re.Match[str]) -> str:
        if not isinstance(fragments.get(match[1]), str):
            raise TriCDError(f"no fragment defines {match[0]}.")
        # A fragment cannot use itself, which would never end.
        others = {name: text for name, text in fragments.items() if name != match[1]}
        return f"(?:{_expanded(fragments[match[1]], others)})"

    if "\b" in pattern:
        raise TriCDError(
            r"a pattern holds a backspace, which is what \b means between double quotes. "
            "Use single quotes in TOML, and a raw string in Python."
        )
    return re.compile(_FRAGMENT.sub(fragment, pattern)).pattern


Word = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
Pattern = Annotated[str, AfterValidator(lambda pattern, info: _expanded(pattern, info.context))]


class Group(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Words of one grammatical kind, and the phrases in which they have the rule's sense."""

    pairs: tuple[tuple[Word, Word], ...] = ()
    rivals: tuple[Word, ...] = ()
    options: bool = True
    nearest: pydantic.PositiveInt | None = None
    roles: tuple[Literal[*ROLES], ...] = ()  # type: ignore[valid-type]
    phrases: tuple[Pattern, ...] | None = None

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


class Rule(pydantic.BaseModel, frozen=True, extra="forbid"):
    """One table of words.toml, which explains the fields."""

    kind: str | None = None
    flip: str | None = None
    auto: bool = True
    options: bool = True
    words: tuple[Group, ...] = ()
    unless: tuple[Pattern, ...] = ()
    requests: tuple[Pattern, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        # The tools load OpenCV, which a report that imports this file does not need.
        from tricd_hf.video.tools import as_tools

        if not (self.words or self.requests):
            raise TriCDError(
                "it has neither `words` nor `requests`, and is none of the built-in rules: "
                f"{', '.join(read_rules({}, _BUILT_IN.name)[0])}."
            )
        for group in self.words:
            if bool(group.pairs) != bool(self.flip) or bool(group.rivals) == bool(self.flip):
                raise TriCDError("it needs `pairs` with a `flip`, or `rivals` without one.")
            for words in group.pairs or [group.rivals]:
                if len(set(words)) < 2:
                    raise TriCDError(f"{words[0]!r} needs another word in its own list.")
            if any(phrase.count("{word}") != 1 for phrase in group.phrases or ()):
                raise TriCDError("each phrase must hold {word} once.")
        as_tools(self.flip or ())
        return self


class Presence(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A user's patterns, each with its question whether a sentence's subject is there."""

    questions: tuple[tuple[Pattern, str], ...] = ()

    def model_post_init(self, context: Any) -> None:
        for pattern, template in self.questions:
            re.sub(pattern, template, "")  # This checks the template's groups.


def read_toml(path: Path) -> dict[str, Any]:
    """The tables of a words file."""
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise TriCDError(f"{path} is not a TOML file: {error}") from None


def read_rules(own: Mapping[str, Any], source: str) -> tuple[dict[str, Rule], Presence]:
    """A user's lists are added to ours, and their other values replace ours."""
    tables: dict[str, Any] = {"presence": {}} | read_toml(_BUILT_IN)
    for name, table in own.items():
        if not isinstance(table, Mapping):
            raise TriCDError(f"In {source}, {name} must be a table, such as [{name}].")
        known = tables.setdefault(name, {})
        for key, value in table.items():
            adds = isinstance(value, list | tuple) and isinstance(known.get(key), list)
            known[key] = [*known[key], *value] if adds else value
    fragments = tables.pop("fragments")
    for name, table in tables.items():
        model = Presence if name == "presence" else Rule
        try:
            tables[name] = model.model_validate(table, context=fragments)
        except (pydantic.ValidationError, re.error, IndexError) as error:
            raise TriCDError(f"In {source}, [{name}]: {_explained(error)}") from None
    presence = tables.pop("presence")
    return tables, presence


def _explained(error: Exception) -> str:
    if not isinstance(error, pydantic.ValidationError):
        return f"a faulty regular expression: {error}."
    first = error.errors()[0]
    if first["type"] == "value_error":
        return str(first["ctx"]["error"])
    form = ' Write pairs = [["left", "right"]].' if "pairs" in first["loc"] else ""
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}.{form}"
