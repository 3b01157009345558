"""What every objective learns from: the reply that an action gives to a question."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from tricd_hf.data.question import Question
from tricd_hf.methods.formula import mix_labels, plausible
from tricd_hf.methods.views import Original
from tricd_hf.policy.policy import Action
from tricd_hf.training.options import TrainingOptions
from tricd_hf.training.store import Store


@dataclass(frozen=True)
class Environment:
    """The questions, and the model's outputs for them. An action overrides some of `options`."""

    train: list[Question]
    validation: list[Question]
    store: Store
    options: TrainingOptions

    def reply(self, question: Question, action: Action) -> str:
        """The label that TriCD answers with under `action`."""
        logits = self.store.logits(question, Original())
        if plausible(logits, self.options.plausibility).sum() > 1:  # Else no branch needs to run.
            logits = self.mixed(question, [action], [action])
        return question.labels[logits.argmax()]

    def replies(self, action: Action) -> dict[str, str]:
        """The reply to each validation question, by its id."""
        return {question.id: self.reply(question, action) for question in self.validation}

    def mixed(
        self, question: Question, negatives: Sequence[Action], positives: Sequence[Action]
    ) -> np.ndarray:
        """[n, p, labels]: the logits mixed with n's negative branch and p's positive one."""
        read = cache(partial(self.store.logits, question))
        logits, factors = {"original": read(Original())}, {}
        for role, actions, axis in (("negative", negatives, 1), ("positive", positives, 0)):
            # A branch that an action leaves out counts as the original.
            branches = [self.options.branches(a).get(role, (0, Original())) for a in actions]
            logits[role] = np.expand_dims([read(view) for _, view in branches], axis)
            factors[role] = np.expand_dims([[factor] for factor, _ in branches], axis)
        cut_off = self.options.plausibility
        return mix_labels(logits, factors["positive"], -factors["negative"], cut_off)
