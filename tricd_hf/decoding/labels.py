"""Mixing the logits of answer labels. It needs no model, so stored logits can be mixed anew."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike


def plausible(original: ArrayLike, plausibility: float) -> np.ndarray:
    """Which labels have at least `plausibility` times the best one's probability."""
    logits = np.asarray(original, dtype=np.float64)
    return np.exp(logits - logits.max(-1, keepdims=True)) >= plausibility


def mix_labels(
    logits: Mapping[str, ArrayLike],
    alpha_positive: ArrayLike,
    alpha_negative: ArrayLike,
    plausibility: float,
) -> np.ndarray:
    """The mixed logits, [..., labels]; a branch that `logits` lacks counts as the original."""
    original = np.asarray(logits["original"], dtype=np.float64)
    mixed = (
        original
        + np.multiply(alpha_positive, np.asarray(logits.get("positive", original)) - original)
        + np.multiply(alpha_negative, original - np.asarray(logits.get("negative", original)))
    )
    return np.where(plausible(original, plausibility), mixed, -np.inf)


def probabilities(logits: np.ndarray) -> np.ndarray:
    shares = np.exp(logits - logits.max(-1, keepdims=True))
    return shares / shares.sum(-1, keepdims=True)
