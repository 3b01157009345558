"""The policy beside what it must beat, on the validation questions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tricd_hf.data.question import Question
from tricd_hf.evaluation.controls import OFFSETS
from tricd_hf.evaluation.offsets import cross_fitted_replies
from tricd_hf.evaluation.stored import PLAIN
from tricd_hf.methods.views import Original
from tricd_hf.policy.policy import NO_NEGATIVE, NO_POSITIVE, Action
from tricd_hf.scoring.grader import Replies
from tricd_hf.scoring.score import compare
from tricd_hf.scoring.verdicts import direction, on_accuracy, on_false_yes
from tricd_hf.training.environment import Environment

POLICY = "policy"


def results(environment: Environment, replies: Replies) -> dict[str, Any]:
    """The figures of the policy's `replies` to the validation questions, and of each control."""
    plain = environment.replies(NO_NEGATIVE | NO_POSITIVE)
    contenders = {PLAIN: plain, POLICY: replies, **_controls(environment)}
    # Without `extra`, no benchmark's own rule applies: the reward is plain accuracy.
    asked = [replace(question, extra={}) for question in environment.validation]
    sources = dict.fromkeys(question.domain for question in asked)
    return {
        "questions": len(asked),
        "methods": {name: _figures(asked, plain, given) for name, given in contenders.items()},
        "by_source": {
            source: _figures([q for q in asked if q.domain == source], plain, replies)
            for source in (sources if len(sources) > 1 else ())
        },
        "verdict": verdict(asked, contenders),
    }


def _controls(environment: Environment) -> dict[str, Replies]:
    """Like the best epoch, the best tool is chosen on these questions. Offsets are cross-fitted."""
    questions, options, reply = environment.validation, environment.options, environment.reply
    fixed: list[Action] = [
        {"tools": (tool,), "alpha_negative": negative, "alpha_positive": positive}
        for positive in dict.fromkeys([options.alpha_positive, 0.0])
        for negative in dict.fromkeys([options.alpha_negative, *options.grid.alphas_negative])
        for tool in options.tools
    ]
    best = max(fixed, key=lambda action: sum(reply(q, action) == q.answer for q in questions))
    best_name = f"best fixed tool ({best['tools'][0].name}, {best['alpha_negative']:g})"
    drawn = np.random.default_rng(options.seed).integers(len(options.tools), size=len(questions))
    by_chance, rows = {}, {}
    for question, number in zip(questions, drawn, strict=True):
        by_chance[question.id] = reply(question, {"tools": (options.tools[number],)})
        logits = {"original": environment.store.logits(question, Original())}
        rows[question.id] = {"labels": question.labels, "logits": logits}
    offsets = cross_fitted_replies(rows, questions)
    return {best_name: environment.replies(best), "random tools": by_chance, OFFSETS: offsets}


def _figures(questions: Sequence[Question], plain: Replies, replies: Replies) -> dict[str, Any]:
    compared = compare(questions, plain, replies)
    kept = ("difference", "interval", "established", "fixed", "broken", "total")
    return {
        "accuracy": compared["accuracy_b"],
        **{key: compared[key] for key in kept},
        "false_yes": compared.get("false_yes", {}).get("b"),
    }


def verdict(questions: Sequence[Question], contenders: Mapping[str, Replies]) -> str:
    """Claim a gain, over plain decoding or a control, only where a paired interval supports it.

    Args:
        questions: The validation questions.
        contenders: The replies of `policy`, of `plain` and of each control, by name.
    """
    rivals = [name for name in contenders if name != POLICY]
    gains = {name: compare(questions, contenders[name], contenders[POLICY]) for name in rivals}
    over_plain = gains.pop(PLAIN)
    told = [on_accuracy("The policy", "plain decoding", over_plain)]
    if direction(over_plain) == "better":
        unbeaten = "; ".join(name for name, gain in gains.items() if direction(gain) != "better")
        told += [
            f"It is not shown to beat: {unbeaten}." if unbeaten else "It also beats each control.",
            "These questions helped to choose it, so confirm the gain on others with `tricd eval`.",
        ]
    return " ".join([*told, *on_false_yes("The policy", "plain decoding", over_plain)])
