"""PEFT adapters, such as LoRA, given in place of a model."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from transformers.utils import cached_file

from tricd_hf.errors import TriCDError
from tricd_hf.hub import explained


def has_processor(name: str, **where: Any) -> bool:
    """Whether an adapter was saved with its processor, whose settings it was then trained on."""
    for file in ("processor_config.json", "preprocessor_config.json"):
        with suppress(OSError):
            if cached_file(name, file, **where):
                return True
    return False


def load_adapter(model: Any, name: str, **where: Any) -> None:
    """Put all of an adapter's weights into `model`, which then goes by the adapter's name."""
    with explained(name, ValueError):
        # Fetched by name, since transformers would fall back to a pickle.
        weights = cached_file(name, "adapter_model.safetensors", **where)
        report = model.load_adapter(str(Path(weights).parent), ignore_mismatched_sizes=True)
    misfits = {*report.missing_keys, *report.unexpected_keys}
    if misfits := misfits | {key for key, *_ in report.mismatched_keys}:
        raise TriCDError(
            f"{len(misfits):,} weights of the adapter {name} are absent or do not fit "
            f"{model.name_or_path}, such as {min(misfits)}. Check its base_model_name_or_path."
        )
    model.name_or_path = name
