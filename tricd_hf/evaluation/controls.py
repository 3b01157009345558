"""What a gain must beat before it can be believed."""

from dataclasses import dataclass, field
from typing import Any

from tricd_hf.evaluation.folder import binding
from tricd_hf.evaluation.margins import auroc_figures, yes_margins
from tricd_hf.evaluation.offsets import apply_offsets, cross_fitted_replies, fit_offsets
from tricd_hf.evaluation.stacks import stacks
from tricd_hf.evaluation.stored import (
    BLIND,
    PLAIN,
    TRICD,
    Replies,
    StoredRun,
    any_logits,
    replies_of,
)
from tricd_hf.files import shareable
from tricd_hf.scoring.grader import Grader
from tricd_hf.scoring.metrics import figures

OFFSETS, BEST_TOOL = "label offsets", "best fixed tool"
RANDOM, UNIFORM = "random tools", "uniform weights"
# These may use one tool throughout, but they differ from TriCD in more than the choice of it.
_NOT_TOOL_TRIALS = (
    TRICD, "tricd-no-positive", "tricd-no-spatial", "tricd-no-motion", "tricd-random",
    "tricd-uniform", "vcd", "motioncd", "tcd", "blank",
)  # fmt: skip
_HOW_TO_TRY_TOOLS = (
    "give --validation a run with --policy none and one method a tool, from a --plugin file with "
    'lines such as tricd_hf.register_method(tricd_hf.Method("only-blur", tools=["blur"]))'
)


@dataclass(frozen=True)
class Control:
    name: str
    about: str
    """Where its replies come from or, without any, how to get them."""
    replies: Replies = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


def controls(run: StoredRun, validation: StoredRun | None = None) -> list[Control]:
    """Every control that bears on this run, also those that it cannot give."""
    found = [] if run.settings.get("endpoint") else [_offsets(run, validation)]
    if TRICD in run.rows:
        rows = run.rows[TRICD].values()
        if any(row.get("tools") for row in rows):
            found += [_best_tool(run, validation), _method(run, RANDOM, "tricd-random")]
        if any(row.get("alpha_positive") for row in rows):
            found += _uniform(run)
    return [*found, _method(run, BLIND, BLIND)]


def yes_figures(run: StoredRun, method: str, grader: Grader) -> dict[str, Any] | None:
    """The share of "yes", the false-yes rate and the AUROC, on the yes/no questions reached."""
    rows = run.rows[method]
    asked = [q for q in run.questions if q.kind == "yes_no" and q.id in rows]
    if not asked:
        return None
    grades = grader.among(asked).grades(run.replies(method))
    scored = figures(list(zip(asked, grades, strict=True)))
    baseline = {} if method == PLAIN else yes_margins(run.rows.get(PLAIN, {}))
    return {
        **{key: scored[key] for key in ("total", "yes_share", "false_yes_rate")},
        "true_yes_share": sum(question.answer == "yes" for question in asked) / len(asked),
        **auroc_figures(asked, yes_margins(rows), baseline),
    }


def _method(run: StoredRun, name: str, method: str) -> Control:
    if replies := run.replies(method):
        return Control(name, f"as run with --method {method}", replies)
    return Control(name, f"repeat the eval command with --method {method}")


def _offsets(run: StoredRun, validation: StoredRun | None) -> Control:
    rows = run.rows.get(PLAIN, {})
    if not any_logits(rows):
        return Control(OFFSETS, "they need plain's label logits, which generated text lacks")
    offsets = (
        fit_offsets(validation.rows.get(PLAIN, {}), validation.questions) if validation else {}
    )
    if validation and offsets:
        about = (
            f"plain plus a constant for each label, fitted on {shareable(validation.folder.path)}"
        )
        labels = {label for row in rows.values() for label in row.get("labels", ())}
        if unseen := sorted(labels - offsets.keys()):
            about += f", which has no label {', '.join(unseen)}"
        details = {"fitted": "validation", "offsets": offsets}
        return Control(OFFSETS, about, apply_offsets(rows, offsets), details)
    if len({run.rules.cluster(q) for q in run.questions if q.id in rows}) < 2:
        return Control(OFFSETS, "one video is too few to fit them on; give --validation RUN")
    why = "the validation run has no label logits" if validation else "no --validation was given"
    return Control(
        OFFSETS,
        f"plain plus a constant for each label, cross-fitted over this run's videos, as {why}",
        cross_fitted_replies(rows, run.questions, run.rules),
        {"fitted": "cross-fitted"},
    )


def _best_tool(run: StoredRun, validation: StoredRun | None) -> Control:
    accuracies = _tool_trials(validation) if validation else {}
    if not (validation and accuracies):
        return Control(BEST_TOOL, _HOW_TO_TRY_TOOLS)
    ranked = sorted(accuracies, key=accuracies.__getitem__, reverse=True)
    shared = [
        name
        for name in ranked
        if run.rows.get(name)
        and binding(run.definitions[name]) == binding(validation.definitions[name])
    ]
    add = f"repeat the eval command with --method {ranked[0]}, set as in the validation run"
    if not shared:
        return Control(BEST_TOOL, add)
    best = shared[0]
    about = f"the method {best}, the best of {len(ranked)} on {validation.folder.path}"
    if accuracies[best] < accuracies[ranked[0]]:
        about = f"the method {best}, though {ranked[0]} did better on validation: {add}"
    return Control(BEST_TOOL, about, run.replies(best), {"method": best})


def _tool_trials(run: StoredRun) -> dict[str, float]:
    """The accuracy of each method that applies one and the same tool to every question."""
    accuracies = {}
    for name in run.contenders:
        rows = run.rows[name].values()
        # A method with a rule of its own may flip every video, and is still no trial of a tool.
        if any("mixed" in row or "rule" in row for row in rows):
            continue
        choices = {tuple(row["tools"]) for row in rows if "tools" in row}
        if name not in _NOT_TOOL_TRIALS and [len(tools) for tools in choices] == [1]:
            accuracies[name] = Grader(run.questions, run.protocol).headline(run.replies(name))
    return accuracies


def _uniform(run: StoredRun) -> list[Control]:
    """Centered weights have mean 1, so spread evenly they make the positive branch the original."""
    ran = _method(run, UNIFORM, "tricd-uniform")
    rows = run.rows[TRICD]
    has_text = any("logits" not in row and "error" not in row for row in rows.values())
    if ran.replies or has_text or run.definitions[TRICD].get("weighting") != "centered":
        return [ran]
    replies = replies_of(rows)
    for stack in stacks(rows):
        replies |= stack.replies(stack.mixed(alpha_positive=0))
    about = "tricd's stored logits with alpha_positive 0, the same under centered weighting"
    return [Control(UNIFORM, about, replies)]
