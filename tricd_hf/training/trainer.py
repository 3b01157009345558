"""The loop that both learned objectives share. It resumes, and keeps the best epoch."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, dropout
from torch.nn.utils.rnn import pad_sequence

from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.policy.policy import TriCDPolicy
from tricd_hf.policy.storage import write_tensors
from tricd_hf.progress import track
from tricd_hf.training.environment import Environment

CLIP_NORM = 1.0
CHUNK_TOKENS = 16_384  # of hidden states in one forward pass of the policy

Weights = dict[str, Tensor]


class Trainer(ABC):
    """The loop over epochs. Each objective is a subclass that gives the loss."""

    weight_decay: ClassVar[float] = 0.0
    channel_dropout: ClassVar[float] = 0.0
    """The share of a prompt's hidden channels that training replaces by their mean."""
    averaged_epochs: ClassVar[int] = 0
    """The weights that count are a moving average over about this many epochs."""

    def __init__(self, policy: TriCDPolicy, environment: Environment) -> None:
        self.policy, self.environment, self.options = policy, environment, environment.options
        self.optimizer = torch.optim.AdamW(
            policy.parameters(), self.options.learning_rate, weight_decay=self.weight_decay
        )
        self.history: list[dict[str, float]] = []
        self.state: dict[str, float] = {}  # What a subclass carries over between epochs.
        self._kept: dict[str, Weights] = {}  # The "average" weights, and the "best" so far.

    @abstractmethod
    def loss(
        self, questions: Sequence[Question], negative: Tensor, positive: Tensor
    ) -> tuple[Tensor, list[float]]:
        """The summed loss and each reward, from the policy's logits."""

    def groups(self) -> list[list[Question]]:
        """The training questions that stay together when an epoch is shuffled."""
        return [[question] for question in self.environment.train]

    def fit(self, checkpoint: Path) -> dict[str, Any]:
        """Train the policy, and leave it as it was in the best epoch. Returns how that went."""
        if checkpoint.exists():
            self._restore(checkpoint)
        else:
            self._standardise()
            self._kept["average"] = self._weights()
        groups = self.groups()
        for epoch in track(range(len(self.history), self.options.epochs), "Epochs"):
            rng = np.random.default_rng([self.options.seed, epoch])
            torch.manual_seed(rng.integers(2**62))
            reward = self._epoch([q for n in rng.permutation(len(groups)) for q in groups[n]])
            latest = self._weights()
            self.policy.load_state_dict(self._kept["average"])
            replies = self.replies()
            accuracy = fmean(replies[q.id] == q.answer for q in self.environment.validation)
            if all(accuracy > earlier["validation_accuracy"] for earlier in self.history):
                self._kept["best"] = self._weights()
            self.policy.load_state_dict(latest)
            self.history.append({"training_reward": reward, "validation_accuracy": accuracy})
            self._save(checkpoint)
        self.policy.load_state_dict(self._kept["best"])
        best = np.argmax([epoch["validation_accuracy"] for epoch in self.history])
        return {"best_epoch": int(best) + 1, "history": self.history}

    @torch.no_grad()
    def replies(self) -> dict[str, str]:
        """What inference with the policy answers to each validation question."""
        decide = self.policy.eval().decide
        return {
            question.id: self.environment.reply(question, decide(*logits))
            for chunk, negative, positive in self._logits(self.environment.validation)
            for question, *logits in zip(chunk, negative, positive, strict=True)
        }

    def _epoch(self, order: list[Question]) -> float:
        self.policy.train()
        rewards, size, average = [], self.options.batch_size, self._kept["average"]
        share = size / max(len(order) * self.averaged_epochs, size)
        for first in range(0, len(order), size):
            batch = order[first : first + size]
            self.optimizer.zero_grad()
            for chunk in self._logits(batch):
                loss, earned = self.loss(*chunk)
                (loss / len(batch)).backward()
                rewards += earned
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), CLIP_NORM)
            self.optimizer.step()
            for name, values in self.policy.state_dict().items():
                average[name] = average[name].to(values.device).lerp(values, share)
        return fmean(rewards)

    def _logits(self, asked: Sequence[Question]) -> Iterator[tuple[list[Question], Tensor, Tensor]]:
        """The policy's logits for the questions, in chunks that fit in memory."""
        mean, chunk, states = self.policy.hidden_mean, [], []
        for count, question in enumerate(asked, start=1):
            chunk.append(question)
            states.append(self.environment.store.hidden(question, self.options.context))
            if count == len(asked) or sum(map(len, states)) >= CHUNK_TOKENS:
                lengths = torch.tensor([len(state) for state in states], device=mean.device)
                hidden = pad_sequence(states, batch_first=True).to(mean.device)
                mask = torch.arange(hidden.shape[1], device=mean.device) < lengths[:, None]
                if self.policy.training and self.channel_dropout:
                    kept = dropout(torch.ones_like(hidden[:, :1]), self.channel_dropout)
                    hidden = mean + (hidden - mean) * kept
                negative, positive = self.policy(hidden, mask)
                if not (negative.isfinite().all() and positive.isfinite().all()):
                    raise TriCDError("Training diverged. Lower --learning-rate, with a new --out.")
                yield chunk, negative, positive
                chunk, states = [], []

    def _standardise(self) -> None:
        """A few huge, constant channels dominate a language model's states unless standardised."""
        policy, store = self.policy, self.environment.store
        count, moments = 0, torch.zeros(2, policy.config.hidden_size, dtype=torch.float64)
        for question in self.environment.train:
            hidden = store.hidden(question, self.options.context).double()
            count += len(hidden)
            moments += torch.stack([hidden.sum(0), hidden.square().sum(0)])
        mean, square = moments / count
        policy.hidden_mean.copy_(mean)
        policy.hidden_scale.copy_((square - mean**2).clamp(min=1e-6).sqrt())
        for slot, tool in zip(policy.descriptions, policy.tools, strict=True):
            slot.copy_(adaptive_avg_pool1d(store.description(tool).T, len(slot)).T)

    def _weights(self) -> Weights:
        return {name: values.clone() for name, values in self.policy.state_dict().items()}

    def _save(self, path: Path) -> None:
        groups = {"policy": self._weights(), **self._kept, **self.optimizer.state_dict()["state"]}
        tensors = {f"{group}/{name}": t for group in groups for name, t in groups[group].items()}
        write_tensors(path, tensors, {"progress": json.dumps([self.history, self.state])})

    def _restore(self, path: Path) -> None:
        groups: dict[str, Weights] = defaultdict(dict)
        with safe_open(path, "pt") as opened:
            self.history, self.state = json.loads(opened.metadata()["progress"])
            for key in opened.keys():  # noqa: SIM118 - It cannot be iterated.
                group, _, name = key.partition("/")
                groups[group][name] = opened.get_tensor(key).clone()
        self.policy.load_state_dict(groups.pop("policy"))
        self._kept = {name: groups.pop(name) for name in ("best", "average")}
        state = {int(number): members for number, members in groups.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})


def own_random_numbers(device: torch.device) -> AbstractContextManager[None]:
    """What is drawn inside leaves the generators, the CPU's and the device's, as they were."""
    return torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])
