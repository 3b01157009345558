"""Credit for numeric answers. The arithmetic is each author's own, rounding errors included."""

import math

import numpy as np

THRESHOLDS = np.linspace(0.5, 0.95, 10)


def to_number(text: str) -> float | None:
    """The whole text as a finite number, without its commas."""
    try:
        number = float(text.replace(",", ""))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def equal_to_two_decimals(predicted: float, gold: float) -> bool:
    return round(predicted, 2) == round(gold, 2)


def official_relative_accuracy(predicted: float, gold: float) -> float:
    """VSI-Bench: the share of thresholds t with a relative error <= 1 - t, in float64."""
    if gold == 0:
        return float(predicted == 0)
    return float(np.mean(abs(predicted - gold) / abs(gold) <= 1 - THRESHOLDS))


def video_toc_relative_accuracy(predicted: float, gold: float) -> float:
    """Video-ToC: the same share with a strict <, in float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        ours, theirs = np.float32(predicted), np.float32(gold)
        error = abs(ours - theirs) / (abs(theirs) + np.float32(1e-8))
    return float(np.mean(error < 1 - THRESHOLDS.astype(np.float32)))
