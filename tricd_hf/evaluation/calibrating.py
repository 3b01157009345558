"""From labelled runs to a calibration: corrections for the logits, and a threshold."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tricd_hf import defaults
from tricd_hf.data.question import Question
from tricd_hf.data.video_groups import video_name
from tricd_hf.decoding.calibration import SHOWN, Calibration, Correction, without_cut_off
from tricd_hf.display import counted, percent
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.abstention import Confidences, by_rule
from tricd_hf.evaluation.logits import LabelLogits
from tricd_hf.evaluation.offsets import fit_offsets, folds
from tricd_hf.evaluation.resuming import binding
from tricd_hf.evaluation.stored import Rows, StoredRun
from tricd_hf.methods.formula import probabilities

CONFIDENCE = 0.9
_THRESHOLDS, _RESAMPLES = 100, 2_000
_SCALES, _ROUNDS = np.geomspace(1 / 16, 256, 37), 3


def calibrate(runs: Sequence[StoredRun], method: str, max_error: float) -> Calibration:
    """Fit the corrections, and choose the lowest threshold whose error bound is low enough.

    Args:
        runs: Runs with the same settings, on questions that have answers.
        method: A method that all of them ran.
        max_error: The share of wrong answers to stay under, among those that do not abstain.
    """
    if not 0 < max_error < 1:
        raise TriCDError(f"--max-error is a share between 0 and 1, such as 0.1, not {max_error:g}.")
    questions, rows = _pooled(runs, method)
    draft, rules = _draft(runs, method, max_error), by_rule(rows)
    _require_enough(questions, method, max_error)

    def fitted_on(used: Sequence[Question]) -> Calibration:
        fits = {rule or method: _correction(LabelLogits(used, own)) for rule, own in rules.items()}
        return draft.model_copy(update={"corrections": fits})

    # Each question is judged under corrections that never saw its video.
    confidences = Confidences(questions)
    for used, held_out in folds(questions):
        confidences.judge({q.id: rows[q.id] for q in held_out}, fitted_on(used))
    threshold, bound = choose_threshold(confidences, max_error)
    figures = confidences.at(threshold) | {
        "error_bound": bound,
        "question_digests": [run.settings["questions"] for run in runs],
    }
    return fitted_on(questions).model_copy(update={"threshold": threshold, "fitted_on": figures})


def choose_threshold(confidences: Confidences, max_error: float) -> tuple[float, float]:
    """The lowest threshold whose upper bound on the error is under `max_error`, and that bound."""
    steps = np.quantile(confidences.best, np.arange(1, _THRESHOLDS) / _THRESHOLDS, method="lower")
    thresholds = np.unique([0.0, *steps])
    bounds = error_bounds(*confidences.totals(thresholds))
    if not (bounds < max_error).any():
        raise TriCDError(
            f"No threshold is shown to keep the error under {percent(max_error)}: on these "
            f"{counted(len(confidences.best), 'question')}, the lowest {CONFIDENCE:.0%} upper "
            f"bound is {percent(bounds.min())}. Raise --max-error, or give more questions or a "
            "better method."
        )
    lowest = int(np.argmax(bounds < max_error))
    return float(thresholds[lowest]), float(bounds[lowest])


def error_bounds(wrong: np.ndarray, answered: np.ndarray) -> np.ndarray:
    """Upper bounds on the error, from totals that are shaped [video, threshold].

    Videos are resampled with random weights (Rubin's Bayesian bootstrap). Resampling cannot show
    a mistake that was never seen, so one wrong answer is added. With one question a video, that
    gives the exact bound of Clopper and Pearson.
    """
    random = np.random.default_rng(defaults.SEED)
    weights = random.standard_exponential((_RESAMPLES, len(wrong) + 1))
    added, weights = weights[:, :1], weights[:, 1:]
    errors = (weights @ wrong + added) / (weights @ answered + added)
    # Many right answers about a few videos do not rule out other videos that go wholly wrong.
    unseen = 1 - (1 - CONFIDENCE) ** (1 / np.maximum((answered > 0).sum(0), 1))
    return np.maximum(np.quantile(errors, CONFIDENCE, axis=0), unseen)


def _correction(stored: LabelLogits) -> Correction:
    """The offsets and the scale are fitted in turn. With few questions the scale stays near 1."""
    logits = without_cut_off(stored.mixed(), stored.original)
    scale, offsets = 1.0, {}
    for _ in range(_ROUNDS if stored.questions else 0):
        offsets = {label: x / scale for label, x in fit_offsets(stored, scale * logits).items()}
        # [scale, question, label], in the order in which sums over few labels are fastest.
        scaled = np.asfortranarray(_SCALES[:, None, None] * (logits + list(offsets.values())))
        right = (probabilities(scaled) * stored.is_answer).sum(-1)
        likelihood = np.log(right.clip(1e-12)).sum(-1) - np.log(_SCALES) ** 2 / 2
        scale = float(_SCALES[likelihood.argmax()])
    return Correction(offsets=offsets, scale=scale)


def _draft(runs: Sequence[StoredRun], method: str, max_error: float) -> Calibration:
    """A calibration that has only the runs' settings, on which they must agree."""
    draft = Calibration(
        **{name: value for name in SHOWN if (value := runs[0].settings.get(name)) is not None},
        method=method,
        method_settings=binding(runs[0].definitions.get(method, {})),
        threshold=0,
        max_error=max_error,
    )
    for run in runs[1:]:
        settings = {**defaults.UNRECORDED, **run.settings}
        if other := draft.other_settings(settings, run.definitions.get(method)):
            raise TriCDError(
                f"{runs[0].folder.path} and {run.folder.path} differ in {', '.join(other)}. "
                "Give runs with the same settings."
            )
    return draft


def _pooled(runs: Sequence[StoredRun], method: str) -> tuple[list[Question], Rows]:
    """The questions with logits, under new ids. One that several runs have counts once."""
    questions, rows = [], {}
    for run in runs:
        own = run.require(method)
        for q in run.questions:
            name = repr((q.video, q.video_id, q.start, q.end, q.question, q.options))
            if "logits" in own.get(q.id, ()) and name not in rows:
                questions.append(replace(q, id=name))
                rows[name] = own[q.id]
    return questions, rows


def _require_enough(questions: Sequence[Question], method: str, max_error: float) -> None:
    needed = max(2, math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-max_error)))
    if (videos := len(set(map(video_name, questions)))) >= needed:
        return
    how = "" if questions else " They must have answers, and be run without --generate."
    raise TriCDError(
        f"Too few questions: {method} has the label logits of {counted(len(questions), 'question')}"
        f" about {counted(videos, 'video')}. For an error under {percent(max_error)}, at least "
        f"{needed:,} yes/no or multiple-choice questions about {needed:,} different videos are "
        f"needed if none is answered wrongly, and several times as many questions if some are.{how}"
    )
