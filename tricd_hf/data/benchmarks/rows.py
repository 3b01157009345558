"""The rows of a benchmark's tables. Whatever is wrong with one is reported with its place."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from tricd_hf.errors import TriCDError

TABLE_SUFFIXES = (".parquet", ".jsonl", ".json")
LETTER = re.compile(r"\(?([A-Z])[.)]\s*")


@dataclass(frozen=True)
class Row:
    cells: Mapping[str, Any]
    place: str

    def error(self, cause: str) -> TriCDError:
        return TriCDError(f"{self.place}: {cause} Use the file as its authors published it.")

    def value(self, column: str) -> Any:
        if column not in self.cells:
            present = ", ".join(self.cells) or "none"
            raise self.error(f"the column {column!r} is missing (it has: {present}).")
        return self.cells[column]

    def text(self, column: str) -> str:
        value = self.value(column)
        if not isinstance(value, str | int | float) or not str(value).strip():
            raise self.error(f"{column!r} must hold a text, not {value!r}.")
        return str(value).strip()

    def optional(self, column: str) -> str:
        value = self.cells.get(column)
        return "" if value is None else str(value).strip()

    def seconds(self, column: str) -> float:
        try:
            return float(self.value(column))
        except TriCDError:
            raise
        except (TypeError, ValueError):
            raise self.error(f"{column!r} must hold seconds, not {self.cells[column]!r}.") from None

    def inner(self, column: str) -> "Row":
        return as_row(self.value(column), f"{self.place}, {column}")

    def texts(self, column: str) -> tuple[str, ...]:
        values = self.value(column)
        if values is not None and not isinstance(values, list):
            raise self.error(f"{column!r} must hold a list, not {values!r}.")
        return tuple(str(value).strip() for value in values or ())

    def options(self, column: str = "options") -> tuple[str, ...]:
        """Without letters. A lone "E. coli" in fifth place is not taken for a lettered option."""
        texts = self.texts(column)
        starts = [LETTER.match(text) for text in texts]
        in_place = sum(bool(s) and s[1] == x for s, x in zip(starts, ascii_uppercase, strict=False))
        if 2 * in_place <= len(texts):
            return texts
        return tuple(text[s.end() :] if s else text for s, text in zip(starts, texts, strict=True))

    def letter(self, answer: str, options: Sequence[str]) -> str:
        if answer.upper() not in tuple(ascii_uppercase[: len(options)]):
            raise self.error(f"the answer {answer!r} is not one of its {len(options)} options.")
        return answer.upper()

    def yes_or_no(self, column: str = "answer") -> str:
        if (answer := self.text(column).lower()) not in ("yes", "no"):
            raise self.error(f"{column!r} must be yes or no, not {answer!r}.")
        return answer


def as_row(value: Any, place: str) -> Row:
    if not isinstance(value, dict):
        raise Row({}, place).error(f"expected named columns, but found {str(value)[:60]!r}.")
    return Row(value, place)


def read_rows(path: Path, label: str) -> Iterator[Row]:
    """The rows of a Parquet, JSON Lines or JSON file. A JSON object is a single row."""
    try:
        values = _values(path)
    except (OSError, ValueError) as error:
        raise TriCDError(
            f"{label} cannot be read ({error}). Download it again; "
            "in a git clone, run: git lfs pull"
        ) from error
    for number, value in enumerate(values, start=1):
        yield as_row(value, f"{label}, row {number}")


def _values(path: Path) -> list[Any]:
    if path.suffix == ".parquet":
        from pyarrow.parquet import ParquetFile

        with ParquetFile(path) as file:
            columns = [name for name in file.schema_arrow.names if name != "image"]
            return file.read(columns).to_pylist()
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    value = json.loads(path.read_bytes())
    return value if isinstance(value, list) else [value]
