"""Training a policy, from questions to a saved folder."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import cached_assets_path

from tricd_hf import defaults
from tricd_hf.devices import first_device
from tricd_hf.driver.local_model import LocalModel
from tricd_hf.driver.settings import SEARCH, Settings
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import questions_digest
from tricd_hf.evaluation.processes import Processes
from tricd_hf.evaluation.resuming import locked, refuse_changes
from tricd_hf.files import write_json
from tricd_hf.policy import storage
from tricd_hf.policy.config import PolicyConfig
from tricd_hf.policy.policy import TriCDPolicy
from tricd_hf.records import read_record, shared
from tricd_hf.training.curves import draw_curves
from tricd_hf.training.environment import Environment
from tricd_hf.training.examples import load_examples
from tricd_hf.training.objectives import ExpectedRewardTrainer, ReinforceTrainer, choose_fixed
from tricd_hf.training.options import TrainingOptions
from tricd_hf.training.precompute import fill_store
from tricd_hf.training.results import results
from tricd_hf.training.store import Store
from tricd_hf.training.trainer import own_random_numbers

RECORD, CHECKPOINT, CURVES = "training.json", ".checkpoint.safetensors", "curves.png"
RECORD_VERSION = 1
MODEL_SETTINGS = ("model", "revision", "dtype", "frames", "fps", "max_pixels", "prompt", "sampling")

Sources = str | PathLike[str] | Sequence[str | PathLike[str]]


def train_policy(
    questions: Sources,
    out: str | PathLike[str],
    *,
    model: str = defaults.MODEL,
    validation: Sources = (),
    preset: str | None = None,
    store: str | PathLike[str] | None = None,
    data_dir: str | Path | None = None,
    limit: int | None = None,
    validation_limit: int | None = None,
    device: str | None = None,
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
        store: Where the model's outputs are kept; by default in the Hugging Face cache.
        options: For the model, `revision`, `dtype`, `frames`, `fps`, `max_pixels`, `sampling` and
            `prompt`. For training, `objective` ("expected", "reinforce" or "fixed"), `tools`,
            `epochs`, `learning_rate`, `batch_size`, `context`, `seed`, and `sizes` and `grid`
            (dicts, as in a policy's config.json). For TriCD, `alpha_positive`, `alpha_negative`,
            `weighting`, `plausibility` and `saliency_model`.
    """
    if not isinstance(model, str | PathLike):
        raise TriCDError(
            f"`model` must be a Hub id or a folder, not a {type(model).__name__}. "
            "Write one with save_pretrained, for the processor too."
        )
    shown = {name: options.pop(name) for name in MODEL_SETTINGS if name in options}
    shown["fps"] = defaults.frame_rate(preset, shown.get("frames"), shown.get("fps"))
    settings, chosen = Settings(str(model), **shown), TrainingOptions.create(preset, **options)
    if settings.sampling == SEARCH:
        raise TriCDError("A video's questions share its frames here. Leave out --sampling search.")
    processes, out, sources = Processes(), Path(out), _listed(questions)
    train, held_out = processes.on_main(
        lambda: load_examples(
            sources, _listed(validation), data_dir, limit, validation_limit, chosen.seed
        )
    )
    local = LocalModel(settings, device=processes.device(device))
    record = shared(local.settings.stored(*MODEL_SETTINGS) | chosen.model_dump())
    record["training_questions"] = len(train)
    record["questions_digest"] = questions_digest(train + held_out)
    with ExitStack() as held:
        if not processes.on_main(lambda: _claim(out, record, held)):
            root = Path(store) if store else cached_assets_path("tricd_hf", "store")
            environment = Environment(train, held_out, Store(root, local), chosen)
            fill_store(environment, processes)
            about = {"questions": [Path(source).name for source in sources], **record}
            processes.on_main(lambda: _train(environment, about, out))
    return TriCDPolicy.from_pretrained(out)


def _listed(sources: Sources) -> list[str]:
    """Each once: questions that count twice would narrow the intervals."""
    if isinstance(sources, str | PathLike):
        return [str(sources)]
    return list(dict.fromkeys(map(str, sources)))


def _claim(out: Path, record: dict[str, Any], held: ExitStack) -> bool:
    """Take the folder for this training. Returns whether it holds the finished policy already."""
    held.enter_context(locked(out))
    names = {entry.name for entry in out.iterdir()}
    others = {name for name in names - {RECORD} if not name.startswith(".")}
    # A record alone binds nobody, so a start that failed can be repeated with its mistake cured.
    if RECORD in names and (others or CHECKPOINT in names):
        before = shared(read_record(out / RECORD, RECORD_VERSION, "Choose another --out."))
        if before.get("revision") == record["revision"]:  # A folder may have moved since.
            before["model"] = record["model"]
        refuse_changes(out, before, record)
    elif others:
        raise TriCDError(f"{out} holds other files. Choose a new or empty --out.")
    else:
        (out / CHECKPOINT).unlink(missing_ok=True)
    write_json(out / RECORD, {"format_version": RECORD_VERSION, **record})
    return (out / storage.CONFIG).exists()


def _train(environment: Environment, about: dict[str, Any], out: Path) -> None:
    policy = learn(environment, about, out / CHECKPOINT)
    if policy.reads_hidden_states:
        draw_curves(out / CURVES, policy.config.training or {})
    policy.save_pretrained(out, overwrite=True)
    (out / CHECKPOINT).unlink(missing_ok=True)


def learn(environment: Environment, about: dict[str, Any], checkpoint: Path) -> TriCDPolicy:
    """A policy whose `config.training` holds `about`, how learning went, and what was measured."""
    options, store = environment.options, environment.store
    config = partial(
        PolicyConfig,
        base_model=about["model"],
        base_revision=about["revision"],
        model_type=store.model.model_type,
        hidden_size=store.hidden(environment.train[0], "question").shape[1],
    )
    if options.objective == "fixed":
        action, gain = choose_fixed(environment)
        policy = TriCDPolicy(config(**options.model_copy(update=action).for_policy()))
        replies, learned = environment.replies(action), {"cross_validated_gain": gain}
    else:
        device = first_device(store.model.device)
        with own_random_numbers(device):
            torch.manual_seed(options.seed)
            policy = TriCDPolicy(config(**options.for_policy())).to(device)
            kind = ExpectedRewardTrainer if options.objective == "expected" else ReinforceTrainer
            trainer = kind(policy, environment)
            learned = trainer.fit(checkpoint)
        replies = trainer.replies()
    training = {**about, **learned, "validation": results(environment, replies)}
    policy.config = policy.config.model_copy(update={"training": training})
    return policy
