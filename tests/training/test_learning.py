import itertools

import numpy as np
import pytest
import torch

from tests.training.planted import TOOLS, Planted
from tricd_hf.errors import TriCDError
from tricd_hf.methods.formula import probabilities
from tricd_hf.methods.views import Perturbed
from tricd_hf.policy.config import Grid
from tricd_hf.training.environment import Environment
from tricd_hf.training.options import TrainingOptions
from tricd_hf.training.train import learn
from tricd_hf.training.trainer import Trainer

ABOUT = {"model": "planted", "revision": None}
OPTIONS = {
    "expected": {"grid": Grid(alphas_negative=(0.1, 0.3))},
    "reinforce": {"epochs": 20, "learning_rate": 3e-3, "alpha_negative": 0.3},
    "fixed": {},
}


def train(task, objective, folder, **changes):
    options = TrainingOptions.create(
        objective=objective, tools=TOOLS, **OPTIONS[objective] | changes
    )
    policy = learn(Environment(*task.splits, task, options), ABOUT, folder / "checkpoint")
    return policy, policy.config.training["validation"], policy.config.training


@pytest.mark.parametrize("objective", ["expected", "reinforce"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_it_learns_the_planted_task_and_not_shuffled_rewards(objective, shuffled, tmp_path):
    policy, measured, learned = train(Planted(shuffled=shuffled), objective, tmp_path)
    accuracy = measured["methods"]["policy"]["accuracy"]
    reward = 2 * accuracy - 1  # the best possible is 1
    assert reward < 0.3 if shuffled else reward >= 0.9
    assert accuracy == max(epoch["validation_accuracy"] for epoch in learned["history"])
    if not shuffled:
        task = Planted()
        for name in ("96", "97", "98"):
            choice, (tool, beta) = policy.choose(task.states[name]), task.cures[name]
            assert [used.name for used in choice["tools"]] == [tool]
            assert abs(choice["beta"] - beta) < 0.5


@pytest.mark.parametrize("objective", ["expected", "reinforce"])
def test_training_resumes_with_the_same_result(objective, tmp_path, monkeypatch):
    whole, _, expected = train(Planted(), objective, tmp_path / "whole", epochs=4)
    run_epoch, numbers = Trainer._epoch, itertools.count()

    def dying(*arguments):
        reward = run_epoch(*arguments)
        if next(numbers) == 2:
            raise KeyboardInterrupt
        return reward

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_epoch", dying)
        train(Planted(), objective, tmp_path, epochs=4)
    torch.manual_seed(99)
    resumed, _, learned = train(Planted(), objective, tmp_path, epochs=4)
    assert learned == expected
    assert resumed.fingerprint() == whole.fingerprint()


def test_the_reward_is_expected_over_the_reply():
    task, options = Planted(), TrainingOptions.create(tools=TOOLS)
    negatives = [{"tools": tools, "alpha_negative": 1} for tools in ([], ["reverse"])]
    environment = Environment(*task.splits, task, options)
    question = environment.train[0]
    mixed = environment.mixed(question, negatives, [{"alpha_positive": 0}])
    chance = probabilities(mixed)[..., question.labels.index(question.answer)]
    # The true answer's margin is -1 plainly, and -1 + 3 with the question's own tool.
    assert chance[:, 0] == pytest.approx([1 / (1 + np.exp(1)), 1 / (1 + np.exp(-2))])


def test_fixed_finds_the_tool_that_helps_most(tmp_path):
    task = Planted()
    task.cures = dict.fromkeys(task.cures, ("blur", 1.0))
    policy, measured, learned = train(task, "fixed", tmp_path)
    assert [tool.name for tool in policy.choose(None)["tools"]] == ["blur"]
    assert learned["cross_validated_gain"] == measured["methods"]["policy"]["accuracy"] == 1


def test_fixed_concludes_plain_where_tools_only_add_noise(tmp_path):
    class Noisy(Planted):
        def logits(self, question, view):
            own = np.random.default_rng(int(question.id)).normal(size=2)
            own[question.labels.index(question.answer)] += 1
            if not isinstance(view, Perturbed):
                return own
            return own + view.tools[0].rng(int(question.id)).normal(size=2)

    policy, measured, _ = train(Noisy(train=400), "fixed", tmp_path)
    choice = policy.choose(None)
    assert (choice["tools"], choice["alpha_negative"], choice["alpha_positive"]) == ((), 0, 0)
    assert "not shown to differ from plain" in measured["verdict"]


def test_the_paper_s_preset():
    options = TrainingOptions.create("paper")
    assert (options.objective, options.learning_rate, options.batch_size) == ("reinforce", 1e-4, 32)
    assert (options.sizes.width, options.sizes.queries, options.sizes.gate) == (1024, 16, (256, 64))
    assert (options.weighting, options.plausibility, len(options.tools)) == ("linear", 0, 8)
    assert "dinov3" in options.saliency_model
    ours = TrainingOptions.create("paper", objective="expected")
    assert (ours.plausibility, ours.epochs, ours.weighting) == (0.1, 30, "linear")


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({"learning_rate": float("inf")}, "learning_rate"),
        ({"epochs": 0}, "epochs"),
        ({"context": "video"}, "'prompt' or 'question'"),
        ({"epoch": 3}, "epoch"),
        ({"sizes": {"width": 7}}, "multiple of the 4 heads"),
        ({"tools": ["smudge"]}, "Unknown tool"),
        ({"tools": ["blur", "blur"]}, "each named once"),
    ],
)
def test_a_bad_option_is_named(given, told):
    with pytest.raises(TriCDError, match=told):
        TrainingOptions.create(**given)
