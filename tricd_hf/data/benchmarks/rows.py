"""The rows of a benchmark's tables. A fault in one means that the file is not as published."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tricd_hf.data import cells
from tricd_hf.data.question import Question
from tricd_hf.data.tables import column_name
from tricd_hf.errors import TriCDError


def unlike_published(cause: str) -> TriCDError:
    return TriCDError(f"{cause} Use the file as its authors published it.")


class Row(dict[str, Any]):
    """Cells by lower-case name. For those inside a cell, `within` opens each message."""

    def __init__(self, columns: Any, within: str = "") -> None:
        if not isinstance(columns, dict):
            found = str(columns)[:60]
            raise unlike_published(f"{within}expected named columns, but found {found!r}.")
        super().__init__({column_name(name): cell for name, cell in columns.items()})
        self.within = within

    def fault(self, column: str, problem: str) -> TriCDError:
        return unlike_published(f"{self.within}the column {column!r} {problem}.")

    def cell(self, column: str) -> Any:
        if column_name(column) not in self:
            raise self.fault(column, f"is missing (it has: {', '.join(self) or 'none'})")
        return self[column_name(column)]

    def text(self, column: str) -> str:
        if not (text := cells.text(self.cell(column))):
            raise self.fault(column, "is empty")
        return text

    def texts(self, column: str) -> tuple[str, ...]:
        if not isinstance(values := self.cell(column), list | None):
            raise self.fault(column, f"must hold a list, not {values!r}")
        return tuple(map(cells.text, values or ()))

    def options(self) -> tuple[str, ...]:
        return cells.without_letters(self.texts("options"))

    def yes_or_no(self, column: str) -> str:
        if (answer := cells.yes_or_no(self.text(column))) is None:
            raise self.fault(column, f"must be yes or no, not {self.text(column)!r}")
        return answer


def check_questions(questions: Sequence[Question], label: str) -> None:
    if not questions:
        raise unlike_published(f"{label}: there are no questions in it.")
    [(commonest, count)] = Counter(question.id for question in questions).most_common(1)
    if count > 1:
        raise unlike_published(f"{label}: {count} questions have the id {commonest!r}.")
