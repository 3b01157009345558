"""`tricd bench`"""

import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from tricd_hf import defaults
from tricd_hf.bench.cases import CASES, CLIP_FPS, CLIP_SECONDS
from tricd_hf.cli import flags
from tricd_hf.cli.model_flags import DecodingFlags, tool_names
from tricd_hf.cli.output import show_result
from tricd_hf.errors import TriCDError
from tricd_hf.progress import note

_MODEL_FLAGS = ("model", "revision", "device", "dtype", "max_pixels", "search_model")
_METHOD_FLAGS = ("policy", "tools", "saliency_model", "plugins")


def bench(
    cases: Annotated[
        list[str] | None,
        Option(
            "--case",
            help=f"Time this case. Repeat the flag, or use commas. There are {', '.join(CASES)}.",
            show_default="all that can run here",
        ),
    ] = None,
    repeats: Annotated[int, Option(min=1, help="Time this many rounds after the warm-up.")] = 3,
    random_weights: Annotated[
        bool,
        Option(
            "--random-weights",
            help="Download nothing, and build --model qwen3-vl-8b (the default) or qwen3-vl-2b.",
        ),
    ] = False,
    frames: Annotated[
        int,
        Option(
            min=1,
            max=CLIP_SECONDS * CLIP_FPS,
            help="How many frames the model sees. The cases of a search always take 8.",
        ),
    ] = 4,
    max_new_tokens: Annotated[int, Option(min=2, help="A long answer has this many tokens.")] = 32,
    method: Annotated[
        str | None,
        Option(
            help="Time this method as the case own, with --policy and --tool.", show_default="none"
        ),
    ] = None,
    as_json: flags.Json = False,
    *,
    given: Annotated[DecodingFlags, lambda name: name in _MODEL_FLAGS + _METHOD_FLAGS],
) -> None:
    """Time what each method costs on this machine. On a small CPU, choose a few cases."""
    model, device, max_pixels = given.model, given.device, given.max_pixels
    has_own = bool(method or given.tools or given.policy != "auto")
    names = _chosen(cases, has_own, can_search=bool(given.search_model) or not random_weights)

    import torch

    from tricd_hf.backbones.loading import load_model
    from tricd_hf.backbones.registry import family_of
    from tricd_hf.bench.meter import describe_machine
    from tricd_hf.bench.random_weights import DEFAULT_SHAPE, random_dino, random_model, shape_of
    from tricd_hf.bench.run import time_cases
    from tricd_hf.bench.terminal import bench_parts
    from tricd_hf.bench.workloads import Workloads
    from tricd_hf.devices import choose_device, choose_dtype, first_device
    from tricd_hf.methods.resolver import MethodResolver

    where = choose_device(None if random_weights and device == "auto" else device)
    precision = choose_dtype(given.dtype, where)
    if (first := first_device(where)).type == "cuda":
        torch.cuda.set_device(first)  # the one that the clock waits for
    if random_weights:
        model = DEFAULT_SHAPE if model == defaults.MODEL else shape_of(model)
    own: dict[str, Any] = {
        "method": method or "tricd",
        "policy": given.policy,
        "tools": tool_names(given.tools),
    }
    if "own" in names:
        MethodResolver.create(**own)  # before the long load
    setup = describe_machine(first)
    family: Any = None
    dino = given.saliency_model
    if not all(name.startswith("read") for name in names):
        if random_weights:
            dino = dino or random_dino(where)
            family = family_of(*random_model(model, where, precision))
        else:
            loaded = load_model(model, device=where, dtype=precision, revision=given.revision)
            family = family_of(*loaded)
        setup |= {
            "model": model,
            "random_weights": random_weights,
            "device": where,
            "dtype": str(precision).removeprefix("torch."),
            "frames": frames,
            "max_pixels": max_pixels,
            "max_new_tokens": max_new_tokens,
            **({"own": own} if "own" in names else {}),
        }
    results = {}
    try:
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
            chosen = (frames, max_pixels, max_new_tokens, own, given.search_model)
            work = Workloads(family, dino, cleanup, Path(scratch), *chosen)
            for so_far in time_cases(names, work, repeats):
                results = so_far
    finally:
        if results:
            figures = {name: result | {"setup": setup} for name, result in results.items()}
            show_result(as_json, figures, *bench_parts(results, setup))


def _chosen(cases: list[str] | None, has_own: bool, can_search: bool) -> list[str]:
    asked = [name.strip().lower() for value in cases or () for name in value.split(",")]
    if unknown := [name for name in asked if name not in CASES]:
        raise TriCDError(f"Unknown case {unknown[0]!r}. Choose from {', '.join(CASES)}.")
    names = asked + ["own"] * has_own or [name for name in CASES if name != "own"]
    for kind, is_met, cure in (
        ("serve", find_spec("fastapi") and find_spec("uvicorn"), 'pip install ".[serve]"'),
        ("read", find_spec("decord"), 'pip install ".[decord]"'),
        ("search", can_search, "give --search-model, since --random-weights downloads nothing"),
    ):
        if not is_met and (unmet := [name for name in names if name.startswith(kind)]):
            if asked:
                raise TriCDError(f"To time {', '.join(unmet)}, {cure}.")
            note(f"Leaving out {', '.join(unmet)}. To time them, {cure}.")
            names = [name for name in names if name not in unmet]
    return names
