"""`tricd train`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tricd_hf import defaults
from tricd_hf.cli import flags, model_flags
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.model_flags import ModelFlags
from tricd_hf.cli.output import show_result


def _flag(help: str, default: str, *names: str, **options: Any) -> Any:
    return Option(*names, help=help, show_default=default, rich_help_panel="Training", **options)


@dataclass(frozen=True)
class TrainingFlags:
    """Each is handed to `train_policy` under its own name."""

    objective: Annotated[
        str | None, _flag("Train with expected, reinforce (the paper's) or fixed.", "expected")
    ] = None
    store: Annotated[
        Path | None, _flag("Keep the model's outputs in this folder.", "the Hugging Face cache")
    ] = None
    data_dir: flags.DataDir = None
    limit: flags.Limit = None
    validation_limit: Annotated[
        int | None, _flag("Use only this many questions of each validation set.", "all", min=1)
    ] = None
    epochs: Annotated[
        int | None, _flag("Go through the questions this often.", "30; 3 for reinforce", min=1)
    ] = None
    learning_rate: Annotated[
        float | None, _flag("Set the optimizer's learning rate.", "5e-4; 1e-4 for reinforce")
    ] = None
    batch_size: Annotated[int | None, _flag("Update after this many questions.", "32", min=1)] = (
        None
    )
    context: Annotated[
        str | None,
        _flag("Let the policy read the question or the prompt.", "question; prompt for reinforce"),
    ] = None
    alpha_positive: model_flags.AlphaPositive = None
    alpha_negative: model_flags.AlphaNegative = None
    weighting: model_flags.Weighting = None
    plausibility: Annotated[
        float | None, _flag("Drop labels below this share of the top one.", "0.1; 0 for reinforce")
    ] = None
    saliency_model: model_flags.SaliencyModel = None
    seed: flags.Seed = defaults.SEED


@with_groups
def command(
    questions: Annotated[list[str], Argument(help="Train on these named sets or question files.")],
    out: Annotated[Path, Option(help="Write the policy to this folder. The same command resumes.")],
    validation: Annotated[
        list[str] | None,
        _flag("Validate on these questions.", "a named set's own split, or a fifth of the videos"),
    ] = None,
    prompt: model_flags.Prompt = None,
    tools: Annotated[
        list[str] | None,
        _flag("Choose among these tools, with commas.", "the paper's eight", "--tool", "--tools"),
    ] = None,
    as_json: flags.Json = False,
    *,
    training: TrainingFlags,
    model: ModelFlags,
) -> None:
    """Train a policy that chooses TriCD's settings for your model."""
    from tricd_hf.display import TextTable
    from tricd_hf.evaluation.processes import Processes
    from tricd_hf.policy.card import RESULT_COLUMNS, behaviour, result_rows
    from tricd_hf.training.train import MODEL_SETTINGS, train_policy

    options = model.settings(prompt=model_flags.prompt_template(prompt)).stored(*MODEL_SETTINGS)
    options |= vars(training) | {"preset": model.preset, "tools": model_flags.tool_names(tools)}
    policy = train_policy(
        questions, out, validation=validation or (), device=model.device, **options
    )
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
