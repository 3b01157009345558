"""A made-up model for which the right tool and beta depend on the kind of question."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from tricd_hf.data.question import Question
from tricd_hf.methods.views import Perturbed, Weighted

TOOLS = ("reverse", "blur", "grayscale")
CURES = (("reverse", 1.0), ("blur", 0.0), ("grayscale", 1.0))  # for each kind: its tool and beta
WIDTH = 16


class Planted:
    """Plain decoding is always wrong. Only a kind's own tool, alone, with its beta cures it.

    With `shuffled`, each training question gets the rewards of a random kind.
    """

    model = SimpleNamespace(model_type="planted", device="cpu")

    def __init__(self, train=96, validation=48, shuffled=False):
        rng = np.random.default_rng(0)
        signs = rng.normal(size=(len(CURES), WIDTH))
        self.states, self.cures, questions = {}, {}, []
        for number in range(train + validation):
            kind = number % len(CURES)
            name, video = str(number), Path(f"{number // 4}.mp4")
            questions.append(Question(name, "?", str(rng.choice(["yes", "no"])), video, video.name))
            noise = rng.normal(size=(rng.integers(3, 7), WIDTH))
            self.states[name] = torch.tensor(signs[kind] + 0.3 * noise).float()
            if shuffled:
                kind = rng.integers(len(CURES))
            self.cures[name] = CURES[kind]
        self.splits = questions[:train], questions[train:]

    def logits(self, question, view):
        tool, beta = self.cures[question.id]
        margin = -1.0  # of the true answer
        if isinstance(view, Perturbed):
            margin += sum(-3 if used.name == tool else 3 for used in view.tools)
        if isinstance(view, Weighted):
            margin += 0.5 if abs(view.beta - beta) < 0.5 else -0.5
        return np.array([margin, 0] if question.answer == "yes" else [0, margin])

    def hidden(self, question, context):
        return self.states[question.id]

    def description(self, tool):
        return torch.tensor(tool.rng(0).normal(size=(5, WIDTH))).float()
