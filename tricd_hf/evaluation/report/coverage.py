"""A report's part on saying "Not sure": error against coverage, and what a calibration does."""

from typing import Any

from tricd_hf import defaults
from tricd_hf.decoding.calibration import Calibration
from tricd_hf.evaluation.abstention import Confidences
from tricd_hf.evaluation.stored import PLAIN, StoredRun, any_logits


def calibrated(run: StoredRun, calibration: Calibration | None) -> dict[str, Any] | None:
    """What the calibration makes of its method's stored logits; None if there are none."""
    if calibration is None or not any_logits(rows := run.rows.get(calibration.method, {})):
        return None
    reached = [question for question in run.questions if question.id in rows]
    confidences = Confidences.of(reached, rows, calibration)
    return {
        "method": calibration.method,
        "max_error": calibration.max_error,
        **confidences.at(calibration.threshold),
        "error_without_abstaining": float(confidences.is_wrong.mean()),
        "curve": confidences.curve(),
    }


def curves(run: StoredRun) -> dict[str, list[dict[str, float]]]:
    """Error against coverage for plain and each method, under their own probabilities."""
    names = [name for name in (PLAIN, *run.contenders) if name in run.rows]
    found = {name: Confidences.of(run.questions, run.rows[name]).curve() for name in names}
    return {name: curve for name, curve in found.items() if curve}


def calibration_notes(run: StoredRun, calibration: Calibration | None) -> list[str]:
    if calibration is None:
        return []
    if not any_logits(run.rows.get(calibration.method, {})):
        return [
            f"The calibration has no effect: it needs the label logits of {calibration.method}, "
            "from yes/no or multiple-choice questions that were run without --generate."
        ]
    notes = calibration.differences(
        {**defaults.UNRECORDED, **run.settings}, run.definitions.get(calibration.method)
    )
    if run.settings["questions"] in calibration.fitted_on.get("question_digests", ()):
        notes.append("The calibration was fitted on these very questions, which flatters it.")
    return notes
