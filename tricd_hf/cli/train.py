"""`tricd train`"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.groups import flag
from tricd_hf.cli.model_flags import DecodingFlags, ModelFlags, Template, is_local, tool_names
from tricd_hf.cli.output import show_result

_training = partial(flag, rich_help_panel="Training")
_PAPER_FLAGS = ("alpha_positive", "alpha_negative", "weighting", "saliency_model")


@dataclass(frozen=True)
class TrainingFlags:
    """Each is handed to `train_policy` under its own name."""

    validation: list[str] | None = _training(
        "Validate on these questions.", shown="a named set's own split, or a fifth of the videos"
    )
    tools: list[str] | None = _training(
        "Choose among these tools, with commas.", "--tool", "--tools", shown="the paper's eight"
    )
    objective: str | None = _training(
        "Train with expected, reinforce (the paper's) or fixed.", shown="expected"
    )
    store: Path | None = _training(
        "Keep the model's outputs in this folder.", shown="the Hugging Face cache"
    )
    data_dir: flags.DataDir = None
    limit: flags.Limit = None
    validation_limit: int | None = _training(
        "Use only this many questions of each validation set.", min=1, shown="all"
    )
    epochs: int | None = _training(
        "Go through the questions this often.", min=1, shown="30; 3 for reinforce"
    )
    learning_rate: float | None = _training(
        "Set the optimizer's learning rate.", shown="5e-4; 1e-4 for reinforce"
    )
    batch_size: int | None = _training("Update after this many questions.", min=1, shown="32")
    context: str | None = _training(
        "Let the policy read the question or the prompt.", shown="question; prompt for reinforce"
    )
    plausibility: float | None = _training(
        "Drop labels below this share of the top one.", shown="0.1; 0 for reinforce"
    )
    seed: flags.Seed = defaults.SEED


def train(
    questions: Annotated[list[str], Argument(help="Train on these named sets or question files.")],
    out: Annotated[Path, Option(help="Write the policy to this folder. The same command resumes.")],
    as_json: flags.Json = False,
    *,
    training: TrainingFlags,
    prompt: Template = None,
    paper: Annotated[DecodingFlags, lambda name: name in _PAPER_FLAGS],
    model: Annotated[ModelFlags, is_local],
) -> None:
    """Train a policy that chooses TriCD's settings for your model."""
    from tricd_hf.display import TextTable
    from tricd_hf.evaluation.processes import Processes
    from tricd_hf.policy.card import RESULT_COLUMNS, behaviour, result_rows
    from tricd_hf.training.train import MODEL_SETTINGS, train_policy

    options = model.settings(prompt=prompt).stored(*MODEL_SETTINGS) | vars(training)
    options |= {name: getattr(paper, name) for name in _PAPER_FLAGS}
    options |= {"validation": training.validation or (), "tools": tool_names(training.tools)}
    policy = train_policy(questions, out, preset=model.preset, device=model.device, **options)
    if not Processes().is_main:
        return
    record = policy.config.training or {}
    measured = record["validation"]
    by_source = {f"policy on {name}": figures for name, figures in measured["by_source"].items()}
    header = (f"{measured['questions']:,} validation questions", *RESULT_COLUMNS[1:])
    show_result(
        as_json,
        {**measured, "policy": str(out), "best_epoch": record.get("best_epoch")},
        TextTable(header, [result_rows(measured["methods"]), result_rows(by_source)]),
        measured["verdict"],
        f"The policy is in {out}. {behaviour(policy.config)}",
    )
