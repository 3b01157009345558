"""The rows of a benchmark's tables. A fault in one means that the file is not as published."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from tricd_hf.data import cells
from tricd_hf.data.question import Question
from tricd_hf.data.tables import claim_id, column_name, read_rows
from tricd_hf.errors import TriCDError, in_row


def unlike_published(cause: str) -> TriCDError:
    return TriCDError(f"{cause}. Use the file as its authors published it.")


class Row(dict[str, Any]):
    """Cells by lower-case name. Asking for one that is missing is a `TriCDError`."""

    def __init__(self, columns: Any) -> None:
        if not isinstance(columns, dict):
            raise unlike_published(f"expected named columns, but found {str(columns)[:60]!r}")
        super().__init__({column_name(name): cell for name, cell in columns.items()})

    def __missing__(self, column: str) -> Any:
        raise unlike_published(f"the column {column!r} is missing from {list(self)}")

    def text(self, column: str) -> str:
        if not (text := cells.text(self[column])):
            raise unlike_published(f"the column {column!r} is empty")
        return text

    def texts(self, column: str) -> tuple[str, ...]:
        if not isinstance(values := self[column], list | None):
            raise unlike_published(f"the column {column!r} must hold a list, not {values!r}")
        return tuple(map(cells.text, values or ()))

    def options(self) -> tuple[str, ...]:
        return cells.without_letters(self.texts("options"))

    def yes_or_no(self) -> str:
        if (answer := cells.yes_or_no(self.text("answer"))) is None:
            raise unlike_published(f"the answer {self['answer']!r} is not yes or no")
        return answer


def read_published(
    tables: Mapping[str, Path], convert: Callable[[Row, int], Iterable[Question]]
) -> list[Question]:
    """The questions in some files. There must be some, and each needs an id of its own.

    Args:
        tables: The files, by the names that messages give them.
        convert: Gives the questions of a row and its number, counted from 0 through all files.
    """
    rows = [(name, *row) for name, path in tables.items() for row in read_rows(path, ())]
    questions, seen = [], dict[str, int]()
    for number, (name, line, row) in enumerate(rows):
        with in_row(name, line):
            for question in convert(Row(row), number):
                claim_id(seen, question.id, line)
                questions.append(question)
    if not questions:
        raise unlike_published(f"{min(tables)} holds no questions")
    return questions
