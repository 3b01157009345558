from dataclasses import replace

import numpy as np
import pytest

from tests.stored_runs import make_questions
from tricd_hf.training.environment import Environment
from tricd_hf.training.options import TrainingOptions
from tricd_hf.training.results import results, verdict

QUESTIONS = [replace(q, video_id=q.id) for q in make_questions(25, choices=False)]


def right_on(numbers):
    other = {"yes": "no", "no": "yes"}
    return {q.id: q.answer if n in numbers else other[q.answer] for n, q in enumerate(QUESTIONS)}


@pytest.mark.parametrize(
    ("policy", "control", "told"),
    [
        (range(80), range(50), "better than plain decoding (+30.0 points"),
        (range(80), range(50), "also beats each control"),
        (range(80), range(78), "It is not shown to beat: random tools"),
        (
            range(10, 63),
            range(60),
            "not shown to differ from plain decoding: the difference may be chance",
        ),
        (range(55), range(50), "not shown to differ from plain decoding: too few videos differ"),
        (range(50), range(50), "gets the same questions right"),
        (range(20), range(50), "worse than plain"),
        (
            [*range(0, 100, 2), *range(1, 30, 2)],
            range(50),
            'more false "yes" answers than plain decoding: 35',
        ),
    ],
)
def test_the_verdict_claims_only_what_an_interval_supports(policy, control, told):
    right = {"plain": range(50), "policy": policy, "random tools": control}
    assert told in verdict(QUESTIONS, {name: right_on(found) for name, found in right.items()})


@pytest.mark.parametrize("alpha", [0.4, 0])  # At 0, the best fixed tool has no branch.
def test_offsets_are_not_scored_on_the_questions_that_they_were_fitted_on(alpha):
    class Biased:
        def logits(self, question, view):
            lean = 5 * (question.video_id == "0")
            return np.array([lean + (1.0 if question.answer == "yes" else -1.0), 0])

    # One video has a bias and the other none, so each learns the wrong lesson from the other.
    questions = [replace(q, video_id=str(int(n >= 80))) for n, q in enumerate(QUESTIONS)]
    options = TrainingOptions.create(objective="reinforce", tools=["blur"], alpha_negative=alpha)
    measured = results(Environment([], questions, Biased(), options), right_on([]))
    assert f"best fixed tool (blur, {alpha})" in measured["methods"]
    assert measured["methods"]["label offsets"]["accuracy"] == 0.5
