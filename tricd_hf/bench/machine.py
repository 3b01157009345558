"""The machine that is timed."""

import platform
from typing import Any

import psutil
import torch
import transformers

import tricd_hf


def describe(device: torch.device) -> dict[str, Any]:
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return {
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else processor,
        "threads": torch.get_num_threads(),
        "versions": {
            module.__name__: str(module.__version__) for module in (tricd_hf, torch, transformers)
        },
    }


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available
