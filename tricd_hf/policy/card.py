"""The model card of a policy."""

import json
from collections.abc import Mapping
from typing import Any

from tricd_hf.display import percent, points, span
from tricd_hf.policy.config import PolicyConfig

RESULT_COLUMNS = ("", "accuracy", "gain", "95% interval", "fixed", "broken", "false yes")


def result_rows(methods: Mapping[str, Mapping[str, Any]]) -> list[tuple[str, ...]]:
    """What training measured, under RESULT_COLUMNS."""
    return [
        (
            name,
            percent(figures["accuracy"]),
            points(figures["difference"]),
            span(figures["interval"]),
            str(figures["fixed"]),
            str(figures["broken"]),
            "-" if figures["false_yes"] is None else str(figures["false_yes"]),
        )
        for name, figures in methods.items()
    ]


def behaviour(config: PolicyConfig) -> str:
    tools, settings = ", ".join(tool["name"] for tool in config.tools), config.settings
    if config.objective != "fixed":
        chosen = "beta"
        if config.objective == "expected":
            chosen = "both alphas, beta" if config.grid.betas else "alpha_negative"
        return f"For each question it chooses {chosen}, and among these tools: {tools}."
    if not (settings.alpha_negative or settings.alpha_positive):
        return "It decodes plainly: no fixed setting did reliably better."
    return (
        f"For every question it uses {tools or 'no tool'}, alpha_negative "
        f"{settings.alpha_negative}, alpha_positive {settings.alpha_positive} and "
        f"{settings.weighting} weighting."
    )


def model_card(config: PolicyConfig) -> str:
    on_hub = not config.is_for_folder and config.base_model.count("/") == 1
    name = config.base_model
    lines = [
        "---",
        "library_name: tricd_hf",
        *([f"base_model: {json.dumps(name)}", "base_model_relation: adapter"] if on_hub else []),
        "tags: [tricd, contrastive-decoding, video]",
        "---",
        "",
        f"# A TriCD policy for {name}",
        "",
        f"It steers contrastive decoding, and changes none of the model's weights. "
        f"{behaviour(config)}",
        "",
        "```python",
        'tricd = TriCDProcessor(model, processor, inputs, policy="<this folder or repository>")',
        "model.generate(**inputs, logits_processor=tricd)",
        "```",
        "",
        "## What was measured",
        "",
    ]
    if not (training := config.training) or "validation" not in training:
        return "\n".join([*lines, "Nothing: `tricd train` did not make this policy.", ""])
    measured = training["validation"]
    frames = f"{training['frames']} frames" if training["frames"] else f"{training['fps']} fps"
    table = [RESULT_COLUMNS, ("---",) * len(RESULT_COLUMNS), *result_rows(measured["methods"])]
    lines += [
        f"Trained with the objective `{config.objective}` on {training['training_questions']:,} "
        f"questions from {', '.join(training['questions'])}, at {frames}, in {training['dtype']}. "
        f"Below are {measured['questions']:,} validation questions, which also served to choose "
        "the policy and the best fixed tool. Gains are in points over plain decoding, with "
        "intervals that resample videos.",
        "",
        *(f"| {' | '.join(row)} |" for row in table),
        "",
        measured["verdict"],
        "",
    ]
    return "\n".join(lines)
