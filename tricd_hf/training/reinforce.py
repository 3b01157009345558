"""The paper's Algorithm 3."""

from collections.abc import Sequence
from itertools import compress

import torch
from torch import Tensor
from torch.distributions import Bernoulli, Normal

from tricd_hf.data.question import Question
from tricd_hf.evaluation.jobs import by_footage
from tricd_hf.policy.policy import BETA_DECIMALS
from tricd_hf.training.grid import reply
from tricd_hf.training.trainer import Trainer, own_random_numbers

BASELINE_DECAY = 0.95
BETA_NOISE = 0.1


class ReinforceTrainer(Trainer):
    def create_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.policy.parameters(), self.options.learning_rate)

    def groups(self, questions: Sequence[Question]) -> list[list[Question]]:
        """A video's questions stay together, so that it is encoded once an epoch."""
        return by_footage(questions)

    def loss(
        self, questions: Sequence[Question], negative: Tensor, positive: Tensor
    ) -> tuple[Tensor, list[float]]:
        tools, beta = Bernoulli(logits=negative), Normal(positive[:, 0].sigmoid(), BETA_NOISE)
        masks, betas = tools.sample(), beta.sample()
        rewards, advantages = [], []
        # Loading a model for a missing branch must not change the draws that follow.
        with own_random_numbers(negative.device):
            for question, mask, value in zip(questions, masks, betas.clamp(0, 1), strict=True):
                drawn = tuple(compress(self.policy.tools, mask.tolist()))
                method = self.options.method(tools=drawn, beta=round(float(value), BETA_DECIMALS))
                reward = 1.0 if reply(self.outputs, question, method) == question.answer else -1.0
                baseline = self.state.get("baseline", 0.0)
                self.state["baseline"] = BASELINE_DECAY * baseline + (1 - BASELINE_DECAY) * reward
                rewards.append(reward)
                advantages.append(reward - self.state["baseline"])
        log_probability = tools.log_prob(masks).sum(-1) + beta.log_prob(betas)
        return -(log_probability * negative.new_tensor(advantages)).sum(), rewards
