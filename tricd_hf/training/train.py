"""Training a policy, from questions to a saved folder."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import cached_assets_path

from tricd_hf import defaults
from tricd_hf.devices import first_device
from tricd_hf.driver.settings import Settings
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import locked, questions_digest, refuse_changes
from tricd_hf.evaluation.local import LocalModel
from tricd_hf.evaluation.processes import Processes
from tricd_hf.files import write_json
from tricd_hf.methods.views import View
from tricd_hf.policy import config, storage
from tricd_hf.policy.config import PolicyConfig
from tricd_hf.policy.policy import TriCDPolicy
from tricd_hf.progress import note
from tricd_hf.training import fixed, precompute
from tricd_hf.training.curves import draw_curves
from tricd_hf.training.epochs import fit, own_random_numbers
from tricd_hf.training.evidence import Evidence, ModelEvidence, reply
from tricd_hf.training.examples import Examples, load_examples
from tricd_hf.training.expected import Expected
from tricd_hf.training.grid import views_of
from tricd_hf.training.options import Options
from tricd_hf.training.reinforce import Reinforce
from tricd_hf.training.results import PLAIN, results, single_tools
from tricd_hf.training.store import Store
from tricd_hf.video.spatial import saliency_model
from tricd_hf.video.tools import as_tools

RECORD, CHECKPOINT, CURVES = "training.json", ".checkpoint.safetensors", "curves.png"
RECORD_VERSION = 1

Sources = str | PathLike[str] | Sequence[str | PathLike[str]]


def train_policy(
    questions: Sources,
    out: str | PathLike[str],
    *,
    model: str = defaults.MODEL,
    validation: Sources = (),
    objective: str | None = None,
    preset: str | None = None,
    store: str | PathLike[str] | None = None,
    data_dir: str | PathLike[str] | None = None,
    limit: int | None = None,
    validation_limit: int | None = None,
    revision: str | None = None,
    device: str | None = None,
    dtype: str | None = None,
    frames: int | None = None,
    fps: float | None = None,
    max_pixels: int | None = None,
    prompt: str | None = None,
    sampling: str = defaults.SAMPLING,
    **options: Any,
) -> TriCDPolicy:
    """Train a policy for a frozen model, and save it in `out`. The same call resumes.

    The arguments are those of `tricd train`. What was measured is in `.config.training`.

    ```python
    policy = train_policy("questions.csv", "my-policy", objective="fixed")
    ```

    Args:
        questions: A named set or a question file, or a list of them.
        validation: Held-out questions. Without them, a named set uses its own split, and a file
            gives up a fifth of its videos.
        objective: "expected" (the default), "reinforce" or "fixed".
        store: Where the model's outputs are kept; by default in the Hugging Face cache.
        options: `tools`, `epochs`, `learning_rate`, `batch_size`, `context`,
            `sizes` and `grid` (dicts, as in a policy's config.json),
            `alpha_positive`, `alpha_negative`, `weighting`, `plausibility`, `saliency_model`
            and `seed`.
    """
    if not isinstance(model, str | PathLike):
        raise TriCDError(
            f"`model` must be a Hub id or a folder, not a {type(model).__name__}. "
            "Write one with save_pretrained, for the processor too."
        )
    chosen = Options.create(preset, objective=objective, **options)
    fps = defaults.frame_rate(preset, frames, fps)
    settings = Settings(
        str(model),
        revision,
        dtype,
        frames=frames,
        fps=fps,
        max_pixels=max_pixels,
        prompt=prompt,
        sampling=sampling,
    )
    processes, out = Processes(), Path(out)
    sources, folder = _listed(questions), None if data_dir is None else Path(data_dir)
    examples = processes.on_main(
        lambda: load_examples(
            sources, _listed(validation), folder, limit, validation_limit, chosen.seed
        )
    )
    local = LocalModel(settings, device=processes.device(device))
    record = _record(local.settings, chosen, examples)
    with ExitStack() as held:
        if not processes.on_main(lambda: _claim(out, record, held)):
            root = Path(store) if store else cached_assets_path("tricd_hf", "store")
            evidence = ModelEvidence(local, Store(root, local.settings))
            work = _needs(evidence, examples, chosen, processes)
            if chosen.alpha_positive and (work or chosen.objective == "reinforce"):
                saliency_model(chosen.saliency_model)  # It comes first, since the paper's is gated.
            if chosen.objective == "reinforce" and processes.is_main:
                draws = chosen.epochs * (len(examples.train) + len(examples.validation))
                note(f"Training runs the model on {draws:,} draws, unless the store has them.")
            precompute.fill(evidence, work, processes)
            about = {"questions": [Path(source).name for source in sources], **record}
            processes.on_main(lambda: _train(evidence, examples, chosen, out, about))
    return TriCDPolicy.from_pretrained(out)


def _listed(sources: Sources) -> list[str]:
    """Each once: questions that count twice would narrow the intervals."""
    if isinstance(sources, str | PathLike):
        return [str(sources)]
    return list(dict.fromkeys(map(str, sources)))


def _record(settings: Settings, options: Options, examples: Examples) -> dict[str, Any]:
    shown = ("model", "revision", "dtype", "frames", "fps", "max_pixels", "prompt", "sampling")
    return {
        **settings.stored(*shown),
        **asdict(options),
        "tools": [tool.to_dict() for tool in as_tools(options.tools)],
        "sizes": options.sizes.model_dump(),
        "grid": options.grid.model_dump(),
        "training_questions": len(examples.train),
        "questions_digest": questions_digest(examples.train + examples.validation),
    }


def _claim(out: Path, record: dict[str, Any], held: ExitStack) -> bool:
    """Take the folder for this training. Returns whether it holds the finished policy already."""
    held.enter_context(locked(out))
    names = {entry.name for entry in out.iterdir()}
    others = {name for name in names - {RECORD} if not name.startswith(".")}
    # A record alone binds nobody, so a start that failed can be repeated with its mistake cured.
    if RECORD in names and (others or CHECKPOINT in names):
        refuse_changes(out, json.loads((out / RECORD).read_bytes()), record)
    elif others:
        raise TriCDError(f"{out} holds other files. Choose a new or empty --out.")
    else:
        (out / CHECKPOINT).unlink(missing_ok=True)
        write_json(out / RECORD, {"format_version": RECORD_VERSION, **record})
    return (out / storage.CONFIG).exists()


def _needs(
    evidence: ModelEvidence, examples: Examples, options: Options, processes: Processes
) -> list[precompute.Need]:
    tools = single_tools(options)
    controls: list[View] = [view for method in tools for _, view in method.branches().values()]
    negatives, positives = fixed.candidates(options)
    if options.objective == "expected":
        positives = [options.method(beta=beta, alpha_positive=1) for beta in options.grid.betas]
    actions = views_of(negatives, "negative") + views_of(positives, "positive")
    if options.objective == "reinforce":
        actions = []
    work = precompute.needs(evidence, examples.train, actions, processes)
    work += precompute.needs(evidence, examples.validation, actions + controls, processes)
    processes.on_main(lambda: precompute.require_readable(work))
    return work


def _train(
    evidence: ModelEvidence, examples: Examples, options: Options, out: Path, about: dict[str, Any]
) -> None:
    local = evidence.model
    base = {
        "base_model": local.settings.model,
        "base_revision": local.settings.revision,
        "model_type": local.model_type,
    }
    policy, replies, learned = learn(
        evidence, examples, options, base, out / CHECKPOINT, first_device(local.device)
    )
    measured = results(evidence, examples.validation, replies, options)
    if "history" in learned:
        plain = measured["methods"][PLAIN]["accuracy"]
        draw_curves(out / CURVES, learned["history"], learned["best_epoch"], plain)
    training = {**about, **learned, "validation": measured}
    policy.config = policy.config.model_copy(update={"training": training})
    policy.save_pretrained(out, overwrite=True)
    (out / CHECKPOINT).unlink(missing_ok=True)


def learn(
    evidence: Evidence,
    examples: Examples,
    options: Options,
    base: dict[str, Any],
    checkpoint: Path,
    device: str | torch.device = "cpu",
) -> tuple[TriCDPolicy, dict[str, str], dict[str, Any]]:
    """The policy, its replies to the validation questions, and how learning went."""
    described: dict[str, Any] = base | {
        "hidden_size": evidence.hidden(examples.train[0], "question").shape[1],
        "objective": options.objective,
        "tools": [tool.to_dict() for tool in as_tools(options.tools)],
        "settings": options.settings(),
        "sizes": options.sizes,
        "context": options.context,
        "grid": options.grid,
    }
    if options.objective == "fixed":
        method, gain = fixed.choose_fixed(evidence, examples.train, options)
        described["tools"] = [tool.to_dict() for tool in method.tools_in_use()]
        described["settings"] = {
            name: getattr(method, name) for name in config.Settings.model_fields
        }
        replies = {q.id: reply(evidence, q, method) for q in examples.validation}
        return TriCDPolicy(PolicyConfig(**described)), replies, {"cross_validated_gain": gain}
    with own_random_numbers(torch.device(device)):
        torch.manual_seed(options.seed)
        policy = TriCDPolicy(PolicyConfig(**described)).to(device)
        kind = Expected if options.objective == "expected" else Reinforce
        objective = kind(policy, evidence, options)
        history, best_epoch = fit(objective, examples, checkpoint)
    learned = {"history": history, "best_epoch": best_epoch}
    return policy, objective.replies(examples.validation), learned
