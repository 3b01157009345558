"""Reduce and measure hallucination in video language models.

Importing the package makes `omnivchall` known to datasets and `omnivchall_acc` to evaluate.
The names below load on first use, since torch takes seconds to import.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

importlib.import_module("tricd_hf.bare_names").install()  # it reads the version

_EXPORTS = {
    "backbones.family": ("Clip", "Family"),
    "backbones.registry": ("register_family",),
    "decoding.answering": ("Answer",),
    "decoding.methods": ("Method", "register_method"),
    "decoding.processor": ("TriCDProcessor",),
    "decoding.trace": ("Trace",),
    "decoding.views": ("View",),
    "decoding.wrapper": ("TriCD",),
    "errors": ("TriCDError",),
    "policy.policy": ("TriCDPolicy",),
    "training.train": ("train_policy",),
    "video.reading": ("Video", "read_video"),
    "video.tools": ("Blur", "Noise", "Sample", "TemporalTool", "Tool", "register_tool"),
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
