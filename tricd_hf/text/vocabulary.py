"""The concrete things that descriptions are judged on, and the names that they go by."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from tricd_hf.errors import TriCDError, in_row
from tricd_hf.files import read_text, user_path
from tricd_hf.records import distinct

WORD = re.compile(r"[^\W_]+(?:[\u0300-\u036f]+[^\W_]*)*")
_SEPARATOR = re.compile(r"[,;:\t|，；：、]")
_PHRASE_END = re.compile(
    r"(?i)[,;:|/&+()\n，；、]| - |\d$"
    r"|\b(?:and|or|of|with|in|on|at|near|under|behind|wearing|holding)\b"
)
# A cell is split at its commas, so either bracket may be in another entry.
_ASIDE = re.compile(r"\([^)]*\)?|^[^()]*\)")
# Names are compared by their words alone, so any other format would pass for a list of them.
_OTHER_FORMAT = re.compile(r"[{}\[\]=`]|^//")
_FORM = "Write one thing a line, as in: dog, puppy. Or give JSON with nothing around it."

Name = tuple[str, ...]
"""The words of a name, in lower case."""


def folded(word: str) -> str:
    """The form in which words are compared."""
    # Normalising a long run of accents takes quadratic time, and no name is that long.
    return (unicodedata.normalize("NFC", word) if len(word) < 200 else word).casefold()


@lru_cache(maxsize=4096)
def _words(name: str) -> Name:
    return tuple(map(folded, WORD.findall(name)))


def _add_plurals(names: dict[Name, Any]) -> None:
    """A name that is written out wins over a plural: "glasses" is no glass."""
    for (*first, last), meaning in list(names.items()):
        if re.search("[^aeiou]y$", last):
            names.setdefault((*first, last[:-1] + "ies"), meaning)
        if last.endswith(("s", "x", "z", "ch", "sh", "o")):
            names.setdefault((*first, last + "es"), meaning)
        if not last.endswith("s"):
            names.setdefault((*first, last + "s"), meaning)


class Vocabulary:
    """Things, each with its names and the broader things that it implies.

    Args:
        lines: One thing a line, as in `dog, puppy < animal`. docs/measuring.md has the form.
        source: What to call the lines in an error.
    """

    def __init__(self, lines: Iterable[str], source: str = "The vocabulary") -> None:
        self.names: dict[Name, str | None] = {}
        """Name in a text -> its thing; None for a phrase that claims no thing."""
        self._listed: dict[Name, set[str]] = {}
        self._parents: dict[str, list[str]] = {}
        entries = (line.partition("#")[0].strip() for line in lines)
        for number, (before, line) in enumerate(pairwise(["", *entries]), start=1):
            with in_row(source, number):
                is_yaml = before.endswith(":") and line.startswith("- ")
                if is_yaml or _OTHER_FORMAT.search(line):
                    raise TriCDError(f"{line[:60]!r} seems to be in another format. {_FORM}")
                self._add(line)
        if not self._parents:
            raise TriCDError(f"{source} has no things. Write one a line, such as: dog, puppy")
        numbered = [thing for thing in self._parents if _words(thing)[0].isdecimal()]
        if len(numbered) > max(1, len(self._parents) / 2):
            raise TriCDError(
                f"{source} numbers its things, as in {numbered[0]!r}. Give only names."
            )
        for thing, parents in self._parents.items():
            if unknown := [name for name in parents if not self.names.get(_words(name))]:
                raise TriCDError(
                    f"{source} makes {thing!r} a kind of {unknown[0]!r}, which has no line. Add it."
                )
            parents[:] = [str(self.names[_words(name)]) for name in parents]
        _add_plurals(self.names)
        _add_plurals(self._listed)
        self.longest = {name[0]: len(name) for name in sorted(self.names, key=len)}
        """First word -> the number of words in the longest name that starts with it."""
        self._most_words = max(map(len, [*self.names, *self._listed]))
        self.broader = {thing: self._ancestors(thing) for thing in self._parents}
        """Thing -> all the things that it implies."""

    def _add(self, line: str) -> None:
        names, parents = (
            [name.strip(' "') for name in _SEPARATOR.split(part) if WORD.search(name)]
            for part in line.partition("<")[::2]
        )
        if not names:
            return
        if line.startswith(("-", "–", "—")):
            self.names.update(dict.fromkeys(map(_words, names)))
            return
        thing = folded(names[0])
        self._parents.setdefault(thing, []).extend(parents)
        for name in names:
            words = _words(name)
            self._listed.setdefault(words, set()).add(thing)
            if not name.startswith("(") and self.names.setdefault(words, thing) != thing:
                raise TriCDError(f"{name!r} is already a name of {self.names[words]!r}. Keep one.")

    def _ancestors(self, thing: str) -> frozenset[str]:
        found, new = {thing}, {thing}
        while new := {parent for child in new for parent in self._parents[child]} - found:
            found |= new
        return frozenset(found - {thing})

    def is_a(self, thing: str | None, broader: str) -> bool:
        """Whether `thing` is `broader`, or a kind of it."""
        return thing is not None and (thing == broader or broader in self.broader[thing])

    def listed(self, objects: Iterable[str], surely: bool = False) -> set[str]:
        """The things in a row's `objects`. An entry may hold several: "a dog (brown) and a ball".

        A phrase goes by its last words, so a "dog bowl" is a bowl. Where those name no thing, as
        in "dog running" or "door frame", it may mean any thing that it holds.

        Args:
            objects: The entries.
            surely: Leave out the things that an entry only may mean.
        """
        things: set[str] = set()
        for entry in objects:
            entry = _ASIDE.sub(",", entry) if surely else entry
            for phrase in [entry] if _words(entry) in self._listed else _PHRASE_END.split(entry):
                found = list(self._names_from_the_end(_words(phrase)))
                # Three names in a row are a list without commas.
                is_clear = any(found[:1]) and sum(map(bool, found)) < 3
                for name in found[:1] if surely or is_clear else found:
                    things.update(self._listed.get(name, ()))
        return things

    def _names_from_the_end(self, words: Name) -> Iterator[Name]:
        """The longest name that ends at each place, or () for a word that ends none."""
        end = len(words)
        while end:
            endings = (words[start:end] for start in range(max(0, end - self._most_words), end))
            known = (name for name in endings if name in self._listed or name in self.names)
            yield (name := next(known, ()))
            end -= len(name) or 1


VocabularySource = Vocabulary | str | Path | Mapping[str, Iterable[str]] | Iterable[str] | None


def load_vocabulary(source: VocabularySource = None) -> Vocabulary:
    """Return the built-in English vocabulary, or the user's own.

    Args:
        source: A text or JSON file, a mapping from each thing to its other names, or lines.
    """
    if source is None:
        return _built_in()
    if isinstance(source, Vocabulary):
        return source
    if not isinstance(source, str | Path):
        return Vocabulary(_lines(source))
    text = read_text(path := user_path(source))
    if not text.lstrip().startswith(("{", "[")):
        return Vocabulary(text.splitlines(), str(path))
    try:
        lines = _lines(json.loads(text, object_pairs_hook=distinct))
    except (ValueError, TypeError) as error:
        why = f": {str(error).rstrip('.')}" if isinstance(error, ValueError) else ""
        raise TriCDError(f'{path} is not JSON of the form {{"dog": ["puppy"]}}{why}.') from error
    return Vocabulary(lines, str(path))


def _lines(entries: Mapping[str, Iterable[str]] | Iterable[str]) -> list[str]:
    def line(names: Iterable[str]) -> str:
        if isinstance(names, Mapping):
            raise TriCDError("A thing's names must be a list.")
        return names if isinstance(names, str) else ", ".join(names)

    if isinstance(entries, Mapping):
        return [f"{thing}, {line(names)}" for thing, names in entries.items()]
    return list(map(line, entries))


@cache
def _built_in() -> Vocabulary:
    return load_vocabulary(Path(__file__).with_suffix(".txt"))
