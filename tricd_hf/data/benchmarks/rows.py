"""The rows of a benchmark's tables. Whatever is wrong with one is reported with its place."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tricd_hf.data import cells
from tricd_hf.data.tables import column_name, read_rows
from tricd_hf.errors import TriCDError

T = TypeVar("T")


def unlike_published(place: str, cause: str) -> TriCDError:
    return TriCDError(f"{place}: {cause} Use the file as its authors published it.")


@dataclass(frozen=True)
class Row:
    columns: Mapping[str, Any]
    """By lower-case name."""
    place: str

    def error(self, cause: str) -> TriCDError:
        return unlike_published(self.place, cause)

    def value(self, column: str) -> Any:
        if column_name(column) not in self.columns:
            present = ", ".join(self.columns) or "none"
            raise self.error(f"the column {column!r} is missing (it has: {present}).")
        return self.columns[column_name(column)]

    def text(self, column: str) -> str:
        if not (text := self._read(cells.text, self.value(column))):
            raise self.error(f"the column {column!r} is empty.")
        return text

    def optional(self, column: str) -> str:
        return self._read(cells.text, self.columns.get(column_name(column)))

    def texts(self, column: str) -> tuple[str, ...]:
        values = self.value(column)
        if values is not None and not isinstance(values, list):
            raise self.error(f"the column {column!r} must hold a list, not {values!r}.")
        return tuple(self._read(cells.text, value) for value in values or ())

    def options(self) -> tuple[str, ...]:
        return cells.without_letters(self.texts("options"))

    def letter(self, answer: str, options: Sequence[str]) -> str:
        if not options:
            raise self.error("it is a multiple-choice question without options.")
        return self._read(lambda value: cells.letter(value, options), answer)

    def yes_or_no(self, column: str) -> str:
        if (answer := cells.yes_or_no(self.text(column))) is None:
            raise self.error(f"the column {column!r} must be yes or no, not {self.text(column)!r}.")
        return answer

    def seconds(self, column: str) -> float | None:
        return self._read(cells.seconds, self.value(column))

    def inner(self, column: str) -> "Row":
        return as_row(self.value(column), f"{self.place}, {column}")

    def _read(self, meaning: Callable[[Any], T], value: Any) -> T:
        try:
            return meaning(value)
        except TriCDError as error:
            raise TriCDError(f"{self.place}: {error}") from error


def as_row(value: Any, place: str) -> Row:
    if not isinstance(value, dict):
        raise unlike_published(place, f"expected named columns, but found {str(value)[:60]!r}.")
    return Row({column_name(name): cell for name, cell in value.items()}, place)


def rows_of(path: Path, label: str) -> list[Row]:
    return [Row(columns, f"{label}, row {number}") for number, columns in read_rows(path, ())]
