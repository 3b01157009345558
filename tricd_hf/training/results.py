"""The policy beside what it must beat, on the validation questions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tricd_hf.data.question import Question
from tricd_hf.decoding.methods import Method
from tricd_hf.decoding.views import Original
from tricd_hf.evaluation.controls import OFFSETS
from tricd_hf.evaluation.offsets import apply_offsets, fit_offsets
from tricd_hf.scoring.compare import compare
from tricd_hf.training.evidence import Evidence, reply
from tricd_hf.training.options import Options

POLICY, PLAIN = "policy", "plain"


def single_tools(options: Options) -> list[Method]:
    return [options.method(tools=[tool]) for tool in options.tools]


def results(
    evidence: Evidence, questions: Sequence[Question], replies: Mapping[str, str], options: Options
) -> dict[str, Any]:
    """The best tool and the offsets are fitted on these questions, as the best epoch is."""

    def answers(method: Method) -> dict[str, str]:
        return {question.id: reply(evidence, question, method) for question in questions}

    def right(given: Mapping[str, str]) -> int:
        return sum(given[question.id] == question.answer for question in questions)

    tools = single_tools(options)
    alphas = dict.fromkeys([options.alpha_negative, *options.grid.alphas_negative])
    fixed = [
        replace(method, alpha_negative=alpha, alpha_positive=positive)
        for positive in dict.fromkeys([options.alpha_positive, 0.0])
        for alpha in alphas
        for method in tools
    ]
    best = max(fixed, key=lambda method: right(answers(method)))
    drawn = np.random.default_rng(options.seed).integers(len(tools), size=len(questions))
    rows = {
        q.id: {"labels": q.labels, "logits": {"original": evidence.logits(q, Original())}}
        for q in questions
    }
    contenders = {
        PLAIN: answers(options.method(alpha_positive=0, alpha_negative=0)),
        POLICY: dict(replies),
        f"best fixed tool ({best.tools_in_use()[0].name}, {best.alpha_negative:g})": answers(best),
        "random tools": {
            q.id: reply(evidence, q, tools[tool]) for q, tool in zip(questions, drawn, strict=True)
        },
        OFFSETS: apply_offsets(rows, fit_offsets(rows, questions)),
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
        "verdict": _verdict(table),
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


def _verdict(table: Mapping[str, Mapping[str, Any]]) -> str:
    policy = table[POLICY]
    if policy["difference"] <= 0:
        return "The policy is no better than plain decoding on these questions."
    rivals = [name for name in table if name != POLICY]
    if level := [name for name in rivals if table[name]["accuracy"] >= policy["accuracy"]]:
        return f"The policy is ahead of plain decoding, but no better than: {'; '.join(level)}."
    if not policy["established"]:
        return "The policy is ahead of plain decoding and the controls, but that may be chance."
    return (
        "The policy beats plain decoding and is ahead of the controls. These questions helped to "
        "choose it, so confirm the gain on test questions with `tricd eval`."
    )
