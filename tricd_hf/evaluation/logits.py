"""Stored label logits as arrays, so that all rows of a run are mixed at once."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tricd_hf.data.question import Question
from tricd_hf.evaluation.stored import Rows
from tricd_hf.methods.formula import mix_labels

_NOT_OFFERED = -1e9  # Its probability is 0. The formula would turn -inf into NaN.


class LabelLogits:
    """A method's logits as arrays of [question, label], with a column for every label.

    Args:
        questions: Those whose row has logits are kept, and `places` has their positions.
        rows: The method's rows.
    """

    def __init__(self, questions: Sequence[Question], rows: Rows) -> None:
        self.places = [n for n, q in enumerate(questions) if "logits" in rows.get(q.id, ())]
        self.questions = [questions[place] for place in self.places]
        self._rows = [rows[question.id] for question in self.questions]
        offered = dict.fromkeys(label for row in self._rows for label in row["labels"])
        self.labels = list(offered or ("yes", "no"))  # numpy refuses an empty axis of labels.
        self.is_offered = self._mask(row["labels"] for row in self._rows)
        self.is_answer = self._mask([question.answer] for question in self.questions)
        self.original = self._array(row["logits"]["original"] for row in self._rows)

    def mixed(self, **alphas: ArrayLike) -> np.ndarray:
        """The logits, mixed with each row's own alphas or with those given."""
        names = ("alpha_positive", "alpha_negative", "plausibility")
        weights = {name: np.array([row[name] for row in self._rows])[:, None] for name in names}
        mixed = mix_labels(self._branches, **weights | alphas)
        # A method with a rule of its own stored its result, with null for a label cut off.
        if own := [place for place, row in enumerate(self._rows) if "mixed" in row]:
            stored = self._array(row.get("mixed", row["logits"]["original"]) for row in self._rows)
            mixed[..., own, :] = np.nan_to_num(stored[own], nan=-np.inf)
        return mixed

    def replies(self, logits: np.ndarray) -> dict[str, str]:
        """For each question's id, the label with the largest of these logits."""
        best = zip(self.questions, logits.argmax(-1).tolist(), strict=True)
        return {question.id: self.labels[column].capitalize() for question, column in best}

    def is_right(self, logits: np.ndarray) -> np.ndarray:
        """Whether those replies are right, for logits that are shaped [..., question, label]."""
        return self.is_answer[np.arange(len(self.questions)), logits.argmax(-1)]

    @cached_property
    def _branches(self) -> dict[str, np.ndarray]:
        """A branch that did not run counts as the original."""
        found = [row["logits"] for row in self._rows]
        return {
            branch: self._array(logits.get(branch, logits["original"]) for logits in found)
            for branch in ("original", "positive", "negative")
        }

    def _mask(self, rows: Iterable[Sequence[str]]) -> np.ndarray:
        marks = [label in labels for labels in rows for label in self.labels]
        return np.array(marks, bool).reshape(-1, len(self.labels))

    def _array(self, rows: Iterable[Sequence[float]]) -> np.ndarray:
        """Every row has its labels in the order of the columns: yes before no, A before B."""
        array = np.full(self.is_offered.shape, _NOT_OFFERED)
        array[self.is_offered] = [value for values in rows for value in values]
        return array
