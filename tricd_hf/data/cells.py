"""What a cell of a question file means. A cell that is unclear raises, and is never guessed."""

import ast
import json
import re
import unicodedata
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from tricd_hf.data.tables import without_surrogates
from tricd_hf.errors import TriCDError

_YES = {"yes", "y", "true", "是", "是的", "对", "正确"}
_NO = {"no", "n", "false", "否", "不是", "错", "错误"}
_LETTERED = re.compile(
    r"(?i:option )?[(（\[]?([A-Za-z])(?:\s?[.):、．）：\]]| [-–] )\s*(.*)", re.DOTALL
)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")


def text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list | dict):
        raise TriCDError(f"expected text, but found {str(value)[:60]}. Put one value in the cell.")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # pandas makes floats of whole numbers in a column with gaps.
    return "" if value is None else str(value)


def filled(row: dict[str, Any], column: str) -> str:
    if value := text(row[column]):
        return value
    raise TriCDError(f"the {column} is empty. Fill it in, or delete the row.")


def file_name(value: Any) -> str:
    """A path as text. datasets saves a `Video` column as a mapping that holds it."""
    return text(value.get("path") if isinstance(value, dict) else value)


def _word(value: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split()).rstrip(".。!")


def yes_or_no(value: str) -> str | None:
    word = _word(value)
    return "yes" if word in _YES else "no" if word in _NO else None


def flag(value: Any) -> bool:
    meaning = {"1": "yes", "0": "no", "": "no"}.get(text(value)) or yes_or_no(text(value))
    if meaning is None:
        raise TriCDError(f"{value!r} is neither true nor false. Write one of the two.")
    return meaning == "yes"


def number(value: str) -> str | None:
    """The number with a decimal point and without grouping; None if it is not a number."""
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", value):
        raise TriCDError(
            f"{value!r} can be read two ways. "
            f"Write {value.replace(',', '')} or {value.replace(',', '.')}."
        )
    grouped = re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", value)
    value = value.replace(",", "" if grouped else ".").replace("−", "-")
    return value if PLAIN_NUMBER.fullmatch(value) else None


def seconds(value: Any) -> float | None:
    cell = text(value)
    if not cell:
        return None
    if clock := re.fullmatch(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)", cell):
        hours, minutes, rest = clock.groups("0")
        return int(hours) * 3600 + int(minutes) * 60 + float(rest.replace(",", "."))
    digits = number(cell)
    if digits is None or float(digits) < 0:
        raise TriCDError(f"{cell!r} is not a time. Write seconds, such as 75.5, or 1:15.5.")
    return float(digits)


def _python_literal(cell: str) -> Any:
    # NumPy prints ['a' 'b'], which Python would read as ['ab'].
    if re.fullmatch(r"\[\s+\]", _QUOTED.sub("", cell)):
        return [ast.literal_eval(item) for item in _QUOTED.findall(cell)]
    value = ast.literal_eval(cell)
    return list(value) if isinstance(value, tuple) else value


def structure(value: Any) -> Any:
    """The list or mapping that JSON or Python printed into a cell; else the cell itself."""
    if isinstance(value, str) and value.strip().startswith(("[", "{", "('", '("')):
        for read in (json.loads, _python_literal):
            try:
                return without_surrogates(read(value.strip()), value)
            except (ValueError, SyntaxError, TypeError, RecursionError):
                continue
    return value


def names(value: Any, separators: str = ",;|\n，；、") -> tuple[str, ...]:
    if isinstance(value, str) and value.isalnum():
        return (value,)
    value = structure(value)
    if not isinstance(value, list):
        value = re.split(f"[{separators}]", re.sub(r"^\[([^\[\]]*)\]$", r"\1", text(value)))
    return tuple(dict.fromkeys(filter(None, map(text, value))))


def objects(value: Any) -> list[str]:
    """The names of the things that can be seen. A class's number would make its thing invented."""
    entries = list(names(value))
    if nameless := next((entry for entry in entries if not any(map(str.isalpha, entry))), None):
        raise TriCDError(f"the object {nameless[:60]!r} is not a name. Write it out, such as: dog")
    return entries


def without_letters(items: Sequence[str]) -> tuple[str, ...]:
    """Drop "A. ", "B. " and so on, but only if all carry one: "J. Smith" is an option's text."""
    matches = [match for item in items if (match := _LETTERED.fullmatch(item))]
    texts = {match[1].upper(): match[2] for match in matches}
    if set(texts) == set(ascii_uppercase[: len(items)]):
        return tuple(texts[letter] for letter in sorted(texts))
    return tuple(items)


def _split_options(cell: str) -> list[str]:
    items = [cell]
    if lettered := re.match(r"\(?(?:A[.)、:]|a\))", cell):
        mark = re.escape(lettered[0]).replace("a", "[b-z]").replace("A", "[B-Z]")
        items = re.split(rf"(?:\s*[,;|，；]\s*|\s+)(?={mark})", cell)
        if len(without_letters(items)[0]) == len(items[0]):
            # A letter within an option, as in "Mr B. Smith", is no place to split.
            if not re.search("[\n|;；]", cell):
                raise TriCDError("the options' letters do not run A, B, C. Separate them with |.")
            items = [cell]
    for separator in "\n|;；":
        if len(items) == 1:
            items = cell.split(separator)
    return items


def options(value: Any) -> tuple[str, ...]:
    """Options from a list, a mapping from letters, or one cell that holds them all."""
    if value in (None, "", {}):
        return ()
    items = structure(value)
    if isinstance(items, dict):
        by_letter = {str(key).strip().upper(): item for key, item in items.items()}
        if not by_letter.keys() <= set(ascii_uppercase):
            raise TriCDError("the keys of the options must be letters: A, B, C and so on.")
        last = max(by_letter, default="")
        items = [by_letter.get(letter) for letter in ascii_uppercase if letter <= last]
    elif not isinstance(items, list):
        items = _split_options(text(items))
    texts = [text(item) for item in items]
    while texts and not texts[-1]:
        texts.pop()
    if len(texts) > len(ascii_uppercase):
        raise TriCDError(f"there are {len(texts)} options. The limit is 26, A to Z.")
    if "" in texts:
        raise TriCDError(f"option {ascii_uppercase[texts.index('')]} is empty. Close the gap.")
    if len(texts) == 1 and not isinstance(value, list):
        raise TriCDError(
            f"{texts[0][:60]!r} is only one option. "
            "Separate the options with |, or give each a column: A, B, C."
        )
    return without_letters(texts)


def letter(answer: str, choices: Sequence[str]) -> str:
    """The letter of the option that `answer` names, by letter, by text or by both."""
    if not choices:
        raise TriCDError("it is a multiple-choice question without options. Add them.")
    by_letter = dict(zip(ascii_uppercase, choices, strict=False))
    bare = _word(answer).removeprefix("option ").strip("()").upper()
    if bare in by_letter:
        return bare
    named = [key for key, choice in by_letter.items() if choice == answer] or [
        key for key, choice in by_letter.items() if _word(choice) == _word(answer)
    ]
    if len(named) == 1:
        return named[0]
    both = _LETTERED.fullmatch(answer)
    if both and _word(by_letter.get(both[1].upper(), "\0")) == _word(both[2]):
        return both[1].upper()
    raise TriCDError(
        f"the answer {answer[:60]!r} is {'several' if named else 'none'} of the options. "
        f"Write its letter, A to {max(by_letter)}."
    )
