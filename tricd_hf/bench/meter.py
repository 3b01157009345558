"""The time and the memory that one piece of work takes, and the machine that it runs on."""

import ctypes
import gc
import platform
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import psutil
import torch
import transformers
from torch import nn

import tricd_hf

_SAMPLE_SECONDS = 0.02


def describe_machine(device: torch.device) -> dict[str, Any]:
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return {
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else processor,
        "threads": torch.get_num_threads(),
        "versions": {
            module.__name__: str(module.__version__) for module in (tricd_hf, torch, transformers)
        },
    }


def now() -> float:
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter()


class TokenClock:
    """A streamer that notes when each token arrives. `generate` hands it the prompt first."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, tokens: Any) -> None:
        self.times.append(now())

    def end(self) -> None:
        pass


@dataclass
class Measurement:
    seconds: float = 0.0
    peak_bytes: int = 0
    """Above what was in use at the start, so without the weights."""
    parts: dict[str, float] = field(default_factory=dict)
    first_token: float = 0.0
    token_seconds: float = 0.0
    """For each token after the first."""


def measure(work: Callable[[TokenClock], object], parts: Mapping[str, nn.Module]) -> Measurement:
    """Run `work` once. `parts` name the modules whose time is shown apart."""
    result, clock = Measurement(parts=dict.fromkeys(parts, 0.0)), TokenClock()
    on_gpu = any(next(module.parameters()).is_cuda for module in parts.values())

    def add(name: str, sign: int, *call: Any) -> None:
        result.parts[name] += sign * now()

    gc.collect()
    with ExitStack() as watching:
        watching.enter_context((_gpu_peak if on_gpu else _resident_peak)(result))
        for name, module in parts.items():
            watching.enter_context(module.register_forward_pre_hook(partial(add, name, -1)))
            watching.enter_context(module.register_forward_hook(partial(add, name, 1)))
        start = now()
        work(clock)
        result.seconds = now() - start
    result.parts["rest"] = result.seconds - sum(result.parts.values())
    if len(times := clock.times[1:]) > 1:
        result.first_token = times[0] - start
        result.token_seconds = (times[-1] - times[0]) / (len(times) - 1)
    return result


@contextmanager
def _gpu_peak(result: Measurement) -> Iterator[None]:
    gpus = range(torch.cuda.device_count())
    for gpu in gpus:
        torch.cuda.reset_peak_memory_stats(gpu)
    before = sum(map(torch.cuda.memory_allocated, gpus))
    yield
    result.peak_bytes = sum(map(torch.cuda.max_memory_allocated, gpus)) - before


@contextmanager
def _resident_peak(result: Measurement) -> Iterator[None]:
    # glibc keeps freed memory, which the next piece of work would seem to get for nothing.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
    process, done = psutil.Process(), threading.Event()
    before = process.memory_info().rss

    def watch() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            result.peak_bytes = max(result.peak_bytes, process.memory_info().rss - before)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
