"""The loop that both learned objectives share. It resumes, and keeps the best epoch."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import ClassVar

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d
from torch.nn.utils.rnn import pad_sequence

from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.policy.policy import TriCDPolicy
from tricd_hf.policy.storage import write_tensors
from tricd_hf.progress import track
from tricd_hf.training.examples import TrainingSplits
from tricd_hf.training.grid import reply
from tricd_hf.training.options import TrainingOptions
from tricd_hf.training.outputs import ModelOutputs

CLIP_NORM = 1.0
CHUNK_TOKENS = 16_384  # of hidden states in one forward pass of the policy

History = list[dict[str, float]]
Weights = dict[str, Tensor]


@dataclass
class Objective(ABC):
    policy: TriCDPolicy
    outputs: ModelOutputs
    options: TrainingOptions
    state: dict[str, float] = field(default_factory=dict)
    """What carries over between epochs besides the weights."""
    averaged_epochs: ClassVar[int] = 0
    """The weights that count are a moving average over about this many epochs."""

    @abstractmethod
    def optimizer(self) -> torch.optim.Optimizer: ...

    @abstractmethod
    def order(self, questions: Sequence[Question], rng: np.random.Generator) -> list[Question]: ...

    @abstractmethod
    def loss(
        self, questions: Sequence[Question], negative: Tensor, positive: Tensor
    ) -> tuple[Tensor, list[float]]:
        """The summed loss and each reward, from the policy's logits."""

    def corrupt(self, hidden: Tensor) -> Tensor:
        """The hidden states, [batch, length, width], as the policy sees them in training."""
        return hidden

    def logits(
        self, questions: Sequence[Question]
    ) -> Iterator[tuple[Sequence[Question], Tensor, Tensor]]:
        """The policy's logits for `questions`, in chunks that fit in memory."""
        device, first = self.policy.hidden_mean.device, 0
        states: list[Tensor] = []
        for end, question in enumerate(questions, start=1):
            states.append(self.outputs.hidden(question, self.options.context))
            if end == len(questions) or sum(map(len, states)) >= CHUNK_TOKENS:
                lengths = torch.tensor([len(state) for state in states])
                mask = torch.arange(int(lengths.max())) < lengths[:, None]
                hidden = pad_sequence(states, batch_first=True).to(device)
                if self.policy.training:
                    hidden = self.corrupt(hidden)
                negative, positive = self.policy(hidden, mask.to(device))
                if not (negative.isfinite().all() and positive.isfinite().all()):
                    raise TriCDError(
                        "Training diverged. Lower --learning-rate, and choose another --out."
                    )
                yield questions[first:end], negative, positive
                first, states = end, []

    @torch.no_grad()
    def replies(self, questions: Sequence[Question]) -> dict[str, str]:
        """What inference with the policy answers."""
        self.policy.eval()
        return {
            question.id: reply(
                self.outputs, question, self.options.method(**self.policy.decide(*logits))
            )
            for chunk, negative, positive in self.logits(questions)
            for question, *logits in zip(chunk, negative, positive, strict=True)
        }


def own_random_numbers(device: torch.device) -> AbstractContextManager[None]:
    """What is drawn inside leaves the generators, the CPU's and the device's, as they were."""
    return torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])


def fit(objective: Objective, examples: TrainingSplits, checkpoint: Path) -> tuple[History, int]:
    """Train the objective's policy, and leave it as it was in the best epoch, which is returned."""
    policy, options = objective.policy, objective.options
    optimizer = objective.optimizer()
    if checkpoint.exists():
        history, best, average = _restore(checkpoint, objective, optimizer)
    else:
        _standardise(objective, examples.train)
        history, best, average = [], {}, _weights(policy)
    for epoch in track(range(len(history), options.epochs), "Epochs"):
        rng = np.random.default_rng([options.seed, epoch])
        torch.manual_seed(rng.integers(2**62))
        reward = _epoch(objective, optimizer, objective.order(examples.train, rng), average)
        latest = _weights(policy)
        policy.load_state_dict(average)
        replies = objective.replies(examples.validation)
        accuracy = fmean(replies[q.id] == q.answer for q in examples.validation)
        if all(accuracy > earlier["validation_accuracy"] for earlier in history):
            best = _weights(policy)
        policy.load_state_dict(latest)
        history.append({"training_reward": reward, "validation_accuracy": accuracy})
        _save(checkpoint, objective, optimizer, history, {"best": best, "average": average})
    policy.load_state_dict(best)
    return history, 1 + int(np.argmax([epoch["validation_accuracy"] for epoch in history]))


def _weights(policy: TriCDPolicy) -> Weights:
    return {name: values.clone() for name, values in policy.state_dict().items()}


def _epoch(
    objective: Objective, optimizer: torch.optim.Optimizer, order: list[Question], average: Weights
) -> float:
    objective.policy.train()
    rewards, size = [], objective.options.batch_size
    share = (
        min(size / len(order) / objective.averaged_epochs, 1) if objective.averaged_epochs else 1
    )
    for first in range(0, len(order), size):
        batch = order[first : first + size]
        optimizer.zero_grad()
        for chunk in objective.logits(batch):
            loss, earned = objective.loss(*chunk)
            (loss / len(batch)).backward()
            rewards += earned
        torch.nn.utils.clip_grad_norm_(objective.policy.parameters(), CLIP_NORM)
        optimizer.step()
        for name, values in objective.policy.state_dict().items():
            average[name] = average[name].to(values.device).lerp(values, share)
    return fmean(rewards)


def _standardise(objective: Objective, questions: Sequence[Question]) -> None:
    """A few huge, constant channels dominate a language model's states unless standardised."""
    policy, outputs = objective.policy, objective.outputs
    count, moments = 0, torch.zeros(2, policy.config.hidden_size, dtype=torch.float64)
    for question in questions:
        hidden = outputs.hidden(question, objective.options.context).double()
        count += len(hidden)
        moments += torch.stack([hidden.sum(0), hidden.square().sum(0)])
    mean, square = moments / count
    policy.hidden_mean.copy_(mean)
    policy.hidden_scale.copy_((square - mean**2).clamp(min=1e-6).sqrt())
    for slot, tool in zip(policy.descriptions, policy.tools, strict=True):
        slot.copy_(adaptive_avg_pool1d(outputs.description(tool).T, len(slot)).T)


def _save(
    path: Path,
    objective: Objective,
    optimizer: torch.optim.Optimizer,
    history: History,
    kept: dict[str, Weights],
) -> None:
    groups = {"policy": objective.policy.state_dict(), **kept}
    groups |= {str(number): state for number, state in optimizer.state_dict()["state"].items()}
    tensors = {f"{group}/{name}": t for group in groups for name, t in groups[group].items()}
    write_tensors(path, tensors, {"progress": json.dumps([history, objective.state])})


def _restore(
    path: Path, objective: Objective, optimizer: torch.optim.Optimizer
) -> tuple[History, Weights, Weights]:
    groups: dict[str, Weights] = {}
    for key, values in load(path.read_bytes()).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = values
    with safe_open(path, "pt") as opened:
        history, objective.state = json.loads(opened.metadata()["progress"])
    objective.policy.load_state_dict(groups.pop("policy"))
    best, average = groups.pop("best"), groups.pop("average")
    state = {int(number): members for number, members in groups.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return history, best, average
