"""Loading a model and its processor, with mistakes found before the weights are fetched."""

from typing import Any

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor, PretrainedConfig

from tricd_hf.backbones.family import end_tokens
from tricd_hf.backbones.registry import family_class
from tricd_hf.devices import choose_device, choose_dtype
from tricd_hf.errors import TriCDError
from tricd_hf.hub import explained, load_whole

_HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "subfolder")


def read_config(name: str, revision: str | None = None, **where: Any) -> dict[str, Any]:
    """The checkpoint's config, if its family is supported."""
    with explained(name):
        config, _ = PretrainedConfig.get_config_dict(name, revision=revision, **where)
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
    """The model and its processor. `options` go to the model's `from_pretrained`."""
    device_map = options.pop("device_map", None) or choose_device(device)
    older_name = options.pop("torch_dtype", None)  # transformers would let `dtype` win over it
    dtype = choose_dtype(dtype or older_name, device_map if isinstance(device_map, str) else "auto")
    where = {key: options[key] for key in _HUB_OPTIONS if key in options}
    read_config(name, **where)
    with explained(name, ValueError):
        processor = AutoProcessor.from_pretrained(name, trust_remote_code=False, **where)
    model = load_whole(
        AutoModelForImageTextToText, name, dtype=dtype, device_map=device_map, **options
    )
    ends = end_tokens(model, getattr(processor, "tokenizer", None))
    if ends != end_tokens(model):
        model.generation_config.eos_token_id = ends
    return model.eval(), processor
