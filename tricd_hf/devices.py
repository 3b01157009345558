"""Which device a model runs on, and in which precision."""

import torch

from tricd_hf.errors import TriCDError

_SPREAD = ("auto", "balanced", "balanced_low_0", "sequential")
DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def choose_device(device: str | torch.device | None) -> str:
    """The device to use. `auto` spreads a model over all GPUs; None is the best single one."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if device is None:
        return accelerator.type if accelerator else "cpu"
    if device == "auto":
        return "auto"
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise TriCDError(
            f"Unknown device {device!r}. Use cpu, cuda, cuda:N, mps or auto."
        ) from None
    if chosen.type != "cpu" and (
        accelerator is None
        or accelerator.type != chosen.type
        or (chosen.index or 0) >= torch.accelerator.device_count()
    ):
        raise TriCDError(f"This machine has no device {device}. Leave it out, or use cpu.")
    return str(chosen)


def first_device(device: str | torch.device | None) -> torch.device:
    """Where the inputs go, and the small models beside the large one."""
    first = torch.device(choose_device(None if device in _SPREAD else device))
    if first.type == "cuda" and first.index is None:
        return torch.device("cuda", torch.cuda.current_device())
    return first


def choose_dtype(dtype: str | torch.dtype | None, device: str) -> torch.dtype:
    """`dtype`, or else the fastest that the device has hardware for."""
    if isinstance(dtype, torch.dtype):
        return dtype
    if dtype is not None and dtype != "auto":
        if dtype not in DTYPES:
            raise TriCDError(f"Unknown dtype {dtype!r}. Choose from {', '.join(DTYPES)}.")
        return DTYPES[dtype]
    kind = first_device(device).type
    if kind == "cpu":
        capabilities = torch.cpu.get_capabilities()
        native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
        return torch.bfloat16 if native else torch.float32
    if kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float16
