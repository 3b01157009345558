"""Loading a model or a PEFT adapter, with mistakes found before the weights are fetched."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor, PretrainedConfig
from transformers.utils import cached_file

from tricd_hf.backbones.amd_kernels import attention_for
from tricd_hf.backbones.registry import family_class
from tricd_hf.devices import choose_device, choose_dtype
from tricd_hf.errors import TriCDError
from tricd_hf.hub import base_model, explained, load_whole

_HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "subfolder")


def read_config(name: str, revision: str | None = None, **where: Any) -> dict[str, Any]:
    """The config of a checkpoint, or of an adapter's base, if its family is supported."""
    name, where = base_model(name, revision=revision, **where)
    with explained(name):
        config, _ = PretrainedConfig.get_config_dict(name, **where)
    if "model_type" not in config:
        raise TriCDError(f"{name} has no config.json with a model_type. Is it a model?")
    family_class(config["model_type"])
    return config


def load_model(
    name: str,
    *,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    **options: Any,
) -> tuple[Any, Any]:
    """Load a model, or an adapter on its base, and the processor.

    `options` go to the model's `from_pretrained`.
    """
    device_map = options.pop("device_map", None) or choose_device(device)
    older_name = options.pop("torch_dtype", None)  # transformers would let `dtype` win over it
    dtype = choose_dtype(dtype or older_name, device_map if isinstance(device_map, str) else "auto")
    where = {key: options.pop(key) for key in _HUB_OPTIONS if key in options}
    base, base_where = base_model(name, **where)
    if attention := attention_for(read_config(base, **base_where)["model_type"], device_map, dtype):
        options.setdefault("attn_implementation", attention)
    lacks_processor = base != name and not _has_processor(name, **where)
    owner, place = (base, base_where) if lacks_processor else (name, where)
    with explained(owner, ValueError):
        processor = AutoProcessor.from_pretrained(owner, trust_remote_code=False, **place)
    options |= base_where | {"dtype": dtype, "device_map": device_map}
    model = load_whole(AutoModelForImageTextToText, base, **options)
    if base != name:
        _load_adapter(model, name, **where)
    return model.eval(), processor


def _has_processor(name: str, **where: Any) -> bool:
    """Whether an adapter was saved with its processor, whose settings it was then trained on."""
    for file in ("processor_config.json", "preprocessor_config.json"):
        with suppress(OSError):
            if cached_file(name, file, **where):
                return True
    return False


def _load_adapter(model: Any, name: str, **where: Any) -> None:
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
