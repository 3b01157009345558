"""Error against coverage: what becomes of stored answers if the unsure ones abstain."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tricd_hf.data.question import Question
from tricd_hf.decoding.calibration import Calibration, without_cut_off
from tricd_hf.evaluation.logits import LabelLogits
from tricd_hf.evaluation.stored import PLAIN, Rows, StoredRun, any_logits
from tricd_hf.methods.formula import probabilities
from tricd_hf.scoring.bootstrap import ratio_interval, video_numbers
from tricd_hf.scoring.metrics import grouped

_CURVE_POINTS = 40
_FEWEST_IN_CURVE = 10


def by_rule(rows: Rows) -> dict[str | None, Rows]:
    """The rows with logits of each rule. Those of a method without rules are under None."""
    kept = [(name, row) for name, row in rows.items() if "logits" in row]
    groups = grouped((row.get("rule") for _, row in kept), kept)
    return {rule: dict(own) for rule, own in groups.items()}


class Confidences:
    """For each yes/no and multiple-choice question, the best label's probability.

    It is -1 for a question without logits, which so counts as unanswered at any threshold.
    """

    def __init__(self, questions: Sequence[Question]) -> None:
        self.questions = [question for question in questions if question.labels]
        self.best = np.full(len(self.questions), -1.0)
        self.is_wrong = np.ones(len(self.questions), dtype=bool)

    def judge(self, rows: Rows, calibration: Calibration | None = None) -> "Confidences":
        """Fill in the questions of these rows, under the calibration if there is one."""
        for rule, own in by_rule(rows).items():
            stored = LabelLogits(self.questions, own)
            logits = stored.mixed(), stored.original
            if calibration:
                shares = calibration.probabilities(rule, stored.labels, *logits)
            else:
                shares = probabilities(without_cut_off(*logits))
            self.best[stored.places] = shares.max(-1)
            self.is_wrong[stored.places] = ~stored.is_right(shares)
        return self

    def totals(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The wrong answers and all answers at each rising threshold, as [video, threshold]."""
        videos = video_numbers(self.questions)
        passed = np.searchsorted(thresholds, self.best, side="right")
        counts = np.zeros((2, videos.max() + 1, len(thresholds) + 1))
        np.add.at(counts[0], (videos, passed), self.is_wrong)
        np.add.at(counts[1], (videos, passed), 1)
        wrong, answered = counts[..., ::-1].cumsum(-1)[..., -2::-1]
        return wrong, answered

    def at(self, threshold: float) -> dict[str, Any]:
        """The figures if answers below `threshold` abstain. Without an answer, some are None."""
        wrong, answered = (totals[:, 0] for totals in self.totals(np.array([threshold])))
        error = float(wrong.sum() / answered.sum()) if answered.any() else None
        pairs = np.column_stack([wrong, answered])[answered > 0]
        return {
            "threshold": threshold,
            "total": len(self.questions),
            "videos": len(answered),
            "answered": int(answered.sum()),
            "coverage": float(answered.sum() / len(self.questions)),
            "answered_accuracy": None if error is None else 1 - error,
            "error": error,
            "error_interval": ratio_interval(pairs) if len(pairs) > 1 else None,
            "error_without_abstaining": float(self.is_wrong.mean()),
        }

    def curve(self) -> list[dict[str, float]]:
        """Coverage and error as the threshold falls. A few answers alone would be mere noise."""
        falling = np.sort(self.best[self.best >= 0])[::-1]
        if len(falling) < 2 * _FEWEST_IN_CURVE:
            return []
        first = max(_FEWEST_IN_CURVE, len(falling) // _CURVE_POINTS)
        counts = np.linspace(first, len(falling), _CURVE_POINTS).astype(int)
        thresholds = np.unique(falling[counts - 1])
        wrong, answered = (totals.sum(0) for totals in self.totals(thresholds))
        points = np.column_stack([thresholds, answered / len(self.best), wrong / answered])
        names = ("threshold", "coverage", "error")
        return [dict(zip(names, point, strict=True)) for point in points[::-1].tolist()]


def curves(run: StoredRun) -> dict[str, list[dict[str, float]]]:
    """Error against coverage for plain and each method, under their own probabilities."""
    names = [name for name in (PLAIN, *run.contenders) if name in run.rows]
    found = {name: Confidences(run.questions).judge(run.rows[name]).curve() for name in names}
    return {name: curve for name, curve in found.items() if curve}


def calibrated(run: StoredRun, calibration: Calibration | None) -> dict[str, Any] | None:
    """What the calibration makes of its method's stored logits; None if there are none."""
    if calibration is None or not any_logits(rows := run.rows.get(calibration.method, {})):
        return None
    confidences = Confidences([q for q in run.questions if q.id in rows]).judge(rows, calibration)
    return {
        "method": calibration.method,
        "max_error": calibration.max_error,
        **confidences.at(calibration.threshold),
        "curve": confidences.curve(),
    }
