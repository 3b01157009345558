"""Every pairing of negative and positive settings at once, from stored logits."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from tricd_hf.data.question import Question
from tricd_hf.methods.formula import mix_labels, plausible
from tricd_hf.methods.method import Method
from tricd_hf.methods.views import Original, View
from tricd_hf.training.outputs import ModelOutputs


def views_of(methods: Sequence[Method], role: str) -> list[View]:
    """Each method's view in the role "negative" or "positive"; the original where it has none."""
    return [method.branches().get(role, (0, Original()))[1] for method in methods]


def reply(outputs: ModelOutputs, question: Question, method: Method) -> str:
    """The label that `method` answers with."""
    logits = outputs.logits(question, Original())
    if plausible(logits, method.plausibility).sum() > 1:  # Otherwise no branch needs to run.
        logits = mixed_on_grid(outputs, question, [method], [method])
    return question.labels[logits.argmax()]


def mixed_on_grid(
    outputs: ModelOutputs,
    question: Question,
    negatives: Sequence[Method],
    positives: Sequence[Method],
) -> np.ndarray:
    """[n, p, labels]: the logits mixed with n's negative branch and p's positive one."""
    read = cache(lambda view: outputs.logits(question, view))
    return mix_labels(
        {
            "original": read(Original()),
            "negative": np.stack([read(view) for view in views_of(negatives, "negative")])[:, None],
            "positive": np.stack([read(view) for view in views_of(positives, "positive")])[None],
        },
        np.array([method.alpha_positive for method in positives])[None, :, None],
        np.array([method.alpha_negative for method in negatives])[:, None, None],
        negatives[0].plausibility,
    )
