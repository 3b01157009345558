"""Stored label logits as arrays, so that all rows of a run are mixed at once."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tricd_hf.evaluation.stored import Rows
from tricd_hf.methods.formula import mix_labels


@dataclass(frozen=True)
class Stack:
    """Rows that have the same labels. Its arrays are [..., row, label]."""

    labels: tuple[str, ...]
    rows: Rows

    @property
    def original(self) -> np.ndarray:
        return self._branches["original"]

    def mixed(
        self, alpha_positive: ArrayLike | None = None, alpha_negative: ArrayLike | None = None
    ) -> np.ndarray:
        """The logits, mixed with each row's own alphas or with those given."""
        mixed = mix_labels(
            self._branches,
            self._column("alpha_positive") if alpha_positive is None else alpha_positive,
            self._column("alpha_negative") if alpha_negative is None else alpha_negative,
            self._column("plausibility"),
        )
        for place, row in enumerate(self.rows.values()):
            if "mixed" in row:  # A method with a rule of its own stored its result.
                mixed[..., place, :] = [-np.inf if x is None else x for x in row["mixed"]]
        return mixed

    def replies(self, logits: np.ndarray) -> dict[str, str]:
        """For each row's id, the label with the largest of these logits."""
        words = [label.capitalize() for label in self.labels]
        best = logits.argmax(-1).tolist()
        return {name: words[place] for name, place in zip(self.rows, best, strict=True)}

    def _column(self, name: str) -> np.ndarray:
        return np.array([row[name] for row in self.rows.values()])[:, None]

    @cached_property
    def _branches(self) -> dict[str, np.ndarray]:
        """A branch that did not run counts as the original."""
        found = [row["logits"] for row in self.rows.values()]
        return {
            branch: np.array([logits.get(branch, logits["original"]) for logits in found], float)
            for branch in ("original", "positive", "negative")
        }


def stacks(rows: Rows) -> list[Stack]:
    """One stack for each set of labels. Rows without logits are left out."""
    groups: dict[tuple[str, ...], dict] = defaultdict(dict)
    for name, row in rows.items():
        if "logits" in row:
            groups[tuple(row["labels"])][name] = row
    return [Stack(labels, members) for labels, members in groups.items()]
