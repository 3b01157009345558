"""The policy beside what it must beat, on the validation questions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tricd_hf.data.question import Question
from tricd_hf.display import gain_in_words
from tricd_hf.evaluation.controls import OFFSETS
from tricd_hf.evaluation.offsets import cross_fitted_replies
from tricd_hf.evaluation.report.verdict import Figures, direction, false_yes_warning
from tricd_hf.methods.method import Method
from tricd_hf.methods.views import Original, tool_names
from tricd_hf.scoring.compare import compare
from tricd_hf.training.grid import reply
from tricd_hf.training.options import TrainingOptions
from tricd_hf.training.outputs import ModelOutputs

POLICY, PLAIN = "policy", "plain"


def results(
    outputs: ModelOutputs,
    questions: Sequence[Question],
    replies: Mapping[str, str],
    options: TrainingOptions,
) -> dict[str, Any]:
    """Like the best epoch, the best tool is chosen on these questions. Offsets are cross-fitted."""

    def answers(method: Method) -> dict[str, str]:
        return {question.id: reply(outputs, question, method) for question in questions}

    tools = options.single_tools()
    alphas = dict.fromkeys([options.alpha_negative, *options.grid.alphas_negative])
    fixed = [
        replace(method, alpha_negative=alpha, alpha_positive=positive)
        for positive in dict.fromkeys([options.alpha_positive, 0.0])
        for alpha in alphas
        for method in tools
    ]
    best = max(fixed, key=lambda m: sum(reply(outputs, q, m) == q.answer for q in questions))
    drawn = np.random.default_rng(options.seed).integers(len(tools), size=len(questions))
    rows = {
        q.id: {"labels": q.labels, "logits": {"original": outputs.logits(q, Original())}}
        for q in questions
    }
    contenders = {
        PLAIN: answers(options.method(alpha_positive=0, alpha_negative=0)),
        POLICY: dict(replies),
        f"best fixed tool ({tool_names(best.views())[0]}, {best.alpha_negative:g})": answers(best),
        "random tools": {
            q.id: reply(outputs, q, tools[tool]) for q, tool in zip(questions, drawn, strict=True)
        },
        OFFSETS: cross_fitted_replies(rows, questions),
    }
    # Without `extra`, no benchmark's own rule applies: the reward is plain accuracy.
    asked = [replace(question, extra={}) for question in questions]
    table = {name: _figures(asked, contenders[PLAIN], given) for name, given in contenders.items()}
    sources = dict.fromkeys(question.domain for question in asked)
    return {
        "questions": len(asked),
        "methods": table,
        "by_source": {
            source: _figures([q for q in asked if q.domain == source], contenders[PLAIN], replies)
            for source in (sources if len(sources) > 1 else ())
        },
        "verdict": verdict(asked, contenders),
    }


def _figures(
    questions: Sequence[Question], plain: Mapping[str, str], replies: Mapping[str, str]
) -> dict[str, Any]:
    compared = compare(questions, plain, replies)
    kept = ("difference", "interval", "established", "fixed", "broken", "total")
    return {
        "accuracy": compared["accuracy_b"],
        **{key: compared[key] for key in kept},
        "false_yes": compared.get("false_yes", {}).get("b"),
    }


def verdict(questions: Sequence[Question], contenders: Mapping[str, Mapping[str, str]]) -> str:
    """Claim a gain, over plain decoding or a control, only where a paired interval supports it.

    Args:
        questions: The validation questions.
        contenders: The replies of `policy`, of `plain` and of each control, by name.
    """
    gains = {
        name: compare(questions, replies, contenders[POLICY])
        for name, replies in contenders.items()
        if name != POLICY
    }
    over_plain = gains.pop(PLAIN)
    return " ".join([_claim(over_plain, gains), *false_yes_warning("The policy", over_plain)])


def _claim(over_plain: Figures, over_controls: Mapping[str, Figures]) -> str:
    size = gain_in_words(over_plain)
    if direction(over_plain) == "worse":
        return f"The policy is worse than plain decoding on these questions ({size})."
    if over_plain["difference"] <= 0:
        return f"The policy is no better than plain decoding on these questions ({size})."
    if not over_plain["established"]:
        why = "too few videos differ" if over_plain["interval"][0] > 0 else "it may be chance"
        return f"The policy is not shown to beat plain decoding: {why} ({size})."
    unbeaten = [name for name, gain in over_controls.items() if direction(gain) != "better"]
    controls = (
        f"but is not shown to beat: {'; '.join(unbeaten)}" if unbeaten else "and each control"
    )
    return (
        f"The policy beats plain decoding ({size}), {controls}. These questions helped to choose "
        "it, so confirm the gain on test questions with `tricd eval`."
    )
