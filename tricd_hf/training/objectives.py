"""The three ways to choose a policy: `expected` (ours), `reinforce` (the paper's) and `fixed`."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress, product

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Bernoulli, Categorical, Normal

from tricd_hf.data.question import Question
from tricd_hf.evaluation.jobs import by_footage
from tricd_hf.methods.formula import probabilities
from tricd_hf.methods.views import WEIGHTINGS
from tricd_hf.policy.policy import BETA_DECIMALS, NO_NEGATIVE, NO_POSITIVE, Action
from tricd_hf.scoring.bootstrap import video_numbers
from tricd_hf.training.environment import Environment
from tricd_hf.training.options import TrainingOptions
from tricd_hf.training.trainer import Trainer, own_random_numbers

ENTROPY = 0.5
"""A bonus that keeps every action in play. With less, the policy settles on its early luck."""
BRANCH_COST = 0.15
"""Taken from the reward for each branch that runs, so that a near tie leaves the answer alone."""
BASELINE_DECAY = 0.95
BETA_NOISE = 0.1
FOLDS = 5
FIXED_ALPHAS_POSITIVE = (0.4, 0.8)


class ExpectedRewardTrainer(Trainer):
    """Maximises the exact expected reward over every stored action, and over the reply."""

    weight_decay = 0.05
    channel_dropout = 0.5
    averaged_epochs = 2

    def loss(
        self, questions: Sequence[Question], negative: Tensor, positive: Tensor
    ) -> tuple[Tensor, list[float]]:
        rewards = torch.stack([self._rewards[question.id] for question in questions]).to(negative)
        tool, saliency = Categorical(logits=negative), Categorical(logits=positive)
        expected = torch.einsum("qn,qnp,qp->q", tool.probs, rewards, saliency.probs)
        branches = 2 - tool.probs[:, 0] - saliency.probs[:, 0]
        bonus = ENTROPY * (tool.entropy() + saliency.entropy())
        return -(expected - BRANCH_COST * branches + bonus).sum(), expected.tolist()

    @cached_property
    def _rewards(self) -> dict[str, Tensor]:
        """For each pair of actions, the mean of +1 and -1 over a reply drawn from their logits.

        The greedy reply's reward is the same for most actions, and leaves little to learn from.
        """
        actions, rewards = (self.policy.negative_actions, self.policy.positive_actions), {}
        for question in self.environment.train:
            chances = probabilities(self.environment.mixed(question, *actions))
            right = question.labels.index(question.answer)
            rewards[question.id] = torch.tensor(2 * chances[..., right] - 1)
        return rewards


class ReinforceTrainer(Trainer):
    """The paper's Algorithm 3."""

    def groups(self) -> list[list[Question]]:
        """A video's questions stay together, so that it is encoded once an epoch."""
        return by_footage(self.environment.train)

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
                action = {"tools": drawn, "beta": round(float(value), BETA_DECIMALS)}
                reply = self.environment.reply(question, action)
                reward = 1.0 if reply == question.answer else -1.0
                baseline = self.state.get("baseline", 0.0)
                self.state["baseline"] = BASELINE_DECAY * baseline + (1 - BASELINE_DECAY) * reward
                rewards.append(reward)
                advantages.append(reward - self.state["baseline"])
        log_probability = tools.log_prob(masks).sum(-1) + beta.log_prob(betas)
        return -(log_probability * negative.new_tensor(advantages)).sum(), rewards


def fixed_actions(options: TrainingOptions) -> tuple[list[Action], list[Action]]:
    """The negative and the positive settings that `fixed` pairs, the gentlest first."""
    tools = product(options.grid.alphas_negative, options.tools)
    weightings = product(FIXED_ALPHAS_POSITIVE, WEIGHTINGS) if options.alpha_positive else ()
    negatives = [{"tools": (tool,), "alpha_negative": alpha} for alpha, tool in tools]
    positives = [{"weighting": name, "alpha_positive": alpha} for alpha, name in weightings]
    return [NO_NEGATIVE, *negatives], [NO_POSITIVE, *positives]


def choose_fixed(environment: Environment) -> tuple[Action, float]:
    """The best action for all questions, and its gain on videos that took no part in the choice.

    It is plain decoding unless that cross-validated gain is above its standard error.
    """
    questions, (negatives, positives) = environment.train, fixed_actions(environment.options)

    videos = video_numbers(questions)
    right = np.zeros((videos.max() + 1, len(negatives) * len(positives)), int)  # [video, actions]
    for video, question in zip(videos, questions, strict=True):
        chosen = environment.mixed(question, negatives, positives).argmax(-1)
        right[video] += chosen.flatten() == question.labels.index(question.answer)
    fold_of = np.random.default_rng(environment.options.seed).permutation(len(right)) % FOLDS
    best_without = np.array([right[fold_of != fold].sum(0).argmax() for fold in range(FOLDS)])
    gains = right[range(len(right)), best_without[fold_of]] - right[:, 0]
    worthwhile = gains.mean() > gains.std() / np.sqrt(len(gains))
    row, column = divmod(int(right.sum(0).argmax()) if worthwhile else 0, len(positives))
    return negatives[row] | positives[column], float(gains.sum() / len(questions))
