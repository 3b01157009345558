"""What a gain must beat before it can be believed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tricd_hf.evaluation.logits import LabelLogits
from tricd_hf.evaluation.offsets import apply_offsets, cross_fitted_replies, fit_offsets
from tricd_hf.evaluation.resuming import binding
from tricd_hf.evaluation.stored import BLIND, PLAIN, TRICD, StoredRun, any_logits, generated
from tricd_hf.records import shareable

OFFSETS = "label offsets"
# These may use one tool throughout, but they differ from TriCD in more than the choice of it.
_NOT_TOOL_TRIALS = (
    TRICD, "tricd-no-positive", "tricd-no-spatial", "tricd-no-motion", "tricd-random",
    "tricd-uniform", "vcd", "motioncd", "tcd", "blank",
)  # fmt: skip
_HOW_TO_TRY_TOOLS = (
    "give --validation a run with --policy none and one method a tool, from a --plugin file with "
    'lines such as tricd_hf.register_method(tricd_hf.Method("only-blur", tools=["blur"]))'
)


class Control(NamedTuple):
    about: str
    """Where its replies come from or, without any, how to get them."""
    replies: Mapping[str, str] = {}
    details: Mapping[str, Any] = {}


def controls(run: StoredRun, validation: StoredRun | None = None) -> dict[str, Control]:
    """Every control that bears on this run, also those that it cannot give."""
    found = {} if run.settings.get("endpoint") else {OFFSETS: _offsets(run, validation)}
    rows = run.rows.get(TRICD, {}).values()
    if any(row.get("tools") for row in rows):
        found["best fixed tool"] = _best_tool(run, validation)
        found["random tools"] = _as_run(run, "tricd-random")
    if any(row.get("alpha_positive") for row in rows):
        found["uniform weights"] = _uniform(run)
    return found | {BLIND: _as_run(run, BLIND)}


def _as_run(run: StoredRun, method: str) -> Control:
    replies = run.replies(method)
    how = "as run" if replies else "repeat the eval command"
    return Control(f"{how} with --method {method}", replies)


def _offsets(run: StoredRun, validation: StoredRun | None) -> Control:
    rows, replies = run.rows.get(PLAIN, {}), run.replies(PLAIN)
    if not any_logits(rows):
        return Control("they need plain's label logits, which generated text lacks")
    about = "plain plus a constant for each label"
    if validation and (
        offsets := fit_offsets(LabelLogits(validation.questions, validation.rows.get(PLAIN, {})))
    ):
        stored = LabelLogits(run.questions, rows)
        about += f", fitted on {shareable(validation.folder.path)}"
        if unseen := sorted(stored.labels - offsets.keys()):
            about += f", which has no label {', '.join(unseen)}"
        replies |= apply_offsets(stored, offsets)
        return Control(about, replies, {"fitted": "validation", "offsets": offsets})
    if len({run.rules.cluster(q) for q in run.questions if q.id in rows}) < 2:
        return Control("one video is too few to fit them on; give --validation RUN")
    why = "the validation run has no label logits" if validation else "no --validation was given"
    about += f", cross-fitted over this run's videos, as {why}"
    replies |= cross_fitted_replies(rows, run.questions, run.rules)
    return Control(about, replies, {"fitted": "cross-fitted"})


def _best_tool(run: StoredRun, validation: StoredRun | None) -> Control:
    if not (validation and (accuracies := _tool_trials(validation))):
        return Control(_HOW_TO_TRY_TOOLS)
    ranked = sorted(accuracies, key=accuracies.__getitem__, reverse=True)
    shared = [
        name
        for name in ranked
        if run.rows.get(name)
        and binding(run.definitions[name]) == binding(validation.definitions[name])
    ]
    add = f"repeat the eval command with --method {ranked[0]}, set as in the validation run"
    if not shared:
        return Control(add)
    best = shared[0]
    about = f"the method {best}, the best of {len(ranked)} on {validation.folder.path}"
    if accuracies[best] < accuracies[ranked[0]]:
        about = f"the method {best}, though {ranked[0]} did better on validation: {add}"
    return Control(about, run.replies(best), {"method": best})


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
            accuracies[name] = run.grader.headline(run.replies(name))
    return accuracies


def _uniform(run: StoredRun) -> Control:
    """Centered weights have mean 1, so spread evenly they make the positive branch the original."""
    ran, rows = _as_run(run, "tricd-uniform"), run.rows[TRICD]
    if ran.replies or generated(rows) or run.definitions[TRICD].get("weighting") != "centered":
        return ran
    stored = LabelLogits(run.questions, rows)
    about = "tricd's stored logits with alpha_positive 0, the same under centered weighting"
    return Control(about, run.replies(TRICD) | stored.replies(stored.mixed(alpha_positive=0)))
