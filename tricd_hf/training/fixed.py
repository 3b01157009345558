"""One tool, weighting and pair of alphas for all questions, chosen by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from tricd_hf.data.question import Question
from tricd_hf.methods.method import Method
from tricd_hf.scoring.bootstrap import by_video
from tricd_hf.training.grid import mixed_on_grid
from tricd_hf.training.options import TrainingOptions
from tricd_hf.training.outputs import ModelOutputs
from tricd_hf.video.saliency_maps import WEIGHTINGS

FOLDS = 5
ALPHAS_POSITIVE = (0.4, 0.8)


def candidates(options: TrainingOptions) -> tuple[list[Method], list[Method]]:
    """The negative and the positive settings to pair, the gentlest first."""
    plain = options.method(tools=(), alpha_negative=0.0, alpha_positive=0.0)
    negatives = [
        replace(plain, tools=[tool], alpha_negative=alpha)
        for alpha, tool in product(options.grid.alphas_negative, options.tools)
    ]
    positives = [
        replace(plain, weighting=weighting, alpha_positive=alpha)
        for alpha, weighting in product(ALPHAS_POSITIVE, WEIGHTINGS)
        if options.alpha_positive
    ]
    return [plain, *negatives], [plain, *positives]


def choose_fixed(
    outputs: ModelOutputs, questions: Sequence[Question], options: TrainingOptions
) -> tuple[Method, float]:
    """The best method, and what choosing so gains on videos that took no part in the choice.

    It is plain decoding unless that gain is above its standard error.
    """
    negatives, positives = candidates(options)
    groups = [[questions[row] for row in rows] for rows in by_video(questions)]

    def is_right(question: Question) -> np.ndarray:
        chosen = mixed_on_grid(outputs, question, negatives, positives).argmax(-1)
        return chosen.flatten() == question.labels.index(question.answer)

    right = np.array([sum(map(is_right, group)) for group in groups])  # [video, candidate]
    fold_of = np.random.default_rng(options.seed).permutation(len(groups)) % FOLDS
    gains = np.zeros(len(groups))
    for fold in range(FOLDS):
        held_out = fold_of == fold
        best = right[~held_out].sum(0).argmax()
        gains[held_out] = right[held_out, best] - right[held_out, 0]
    worthwhile = gains.mean() > gains.std() / np.sqrt(len(gains))
    row, column = divmod(int(right.sum(0).argmax()) if worthwhile else 0, len(positives))
    positive = positives[column]
    chosen = replace(
        negatives[row], weighting=positive.weighting, alpha_positive=positive.alpha_positive
    )
    return chosen, float(gains.sum() / len(questions))
