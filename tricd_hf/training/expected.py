"""Our objective: the exact expected reward over every stored action, and over the reply."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Categorical
from torch.nn.functional import dropout

from tricd_hf.data.question import Question
from tricd_hf.methods.formula import probabilities
from tricd_hf.training.grid import mixed_on_grid
from tricd_hf.training.trainer import Trainer

WEIGHT_DECAY = 0.05
CHANNEL_DROPOUT = 0.5
ENTROPY = 0.5
"""A bonus that keeps every action in play. With less, the policy settles on its early luck."""
BRANCH_COST = 0.15
"""Taken from the reward for each branch that runs, so that a near tie leaves the answer alone."""


class ExpectedRewardTrainer(Trainer):
    averaged_epochs = 2

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self._rewards: dict[str, Tensor] = {}

    def create_optimizer(self) -> torch.optim.Optimizer:
        rate = self.options.learning_rate
        return torch.optim.AdamW(self.policy.parameters(), rate, weight_decay=WEIGHT_DECAY)

    def corrupt(self, hidden: Tensor) -> Tensor:
        mean = self.policy.hidden_mean
        return mean + (hidden - mean) * dropout(torch.ones_like(hidden[:, :1]), CHANNEL_DROPOUT)

    def loss(
        self, questions: Sequence[Question], negative: Tensor, positive: Tensor
    ) -> tuple[Tensor, list[float]]:
        rewards = torch.stack([self._reward(question) for question in questions]).to(negative)
        tool, saliency = Categorical(logits=negative), Categorical(logits=positive)
        expected = torch.einsum("qn,qnp,qp->q", tool.probs, rewards, saliency.probs)
        branches = 2 - tool.probs[:, 0] - saliency.probs[:, 0]
        bonus = ENTROPY * (tool.entropy() + saliency.entropy())
        return -(expected - BRANCH_COST * branches + bonus).sum(), expected.tolist()

    def _reward(self, question: Question) -> Tensor:
        """For each pair of actions, the mean of +1 and -1 over a reply drawn from their logits.

        The greedy reply's reward is the same for most actions, and leaves little to learn from.
        """
        if question.id not in self._rewards:
            negatives = [self.options.method(**a) for a in self.policy.negative_actions]
            positives = [self.options.method(**a) for a in self.policy.positive_actions]
            mixed = mixed_on_grid(self.outputs, question, negatives, positives)
            chance = probabilities(mixed)[..., question.labels.index(question.answer)]
            self._rewards[question.id] = torch.tensor(2 * chance - 1)
        return self._rewards[question.id]
