"""`tricd bench`"""

import importlib.util
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tricd_hf import defaults
from tricd_hf.bench.cases import CASES
from tricd_hf.cli import flags, model_flags
from tricd_hf.cli.output import show, show_json
from tricd_hf.errors import TriCDError
from tricd_hf.progress import note

if TYPE_CHECKING:
    from rich.table import Table

    from tricd_hf.backbones.family import Family


def command(
    cases: Annotated[
        list[str] | None, Option("--case", help=f"Only these: {', '.join(CASES)}.")
    ] = None,
    repeats: Annotated[int, Option(min=1, help="Rounds after the warm-up.")] = 3,
    random_weights: Annotated[
        bool,
        Option(
            "--random-weights",
            help="Download nothing: build --model qwen3-vl-8b (the default) or qwen3-vl-2b.",
        ),
    ] = False,
    model: model_flags.Model = defaults.MODEL,
    device: model_flags.Device = None,
    dtype: model_flags.Dtype = None,
    frames: Annotated[int, Option(min=1, help="Frames a video.")] = 4,
    max_pixels: model_flags.MaxPixels = None,
    max_new_tokens: Annotated[int, Option(min=2, help="The length of a long answer.")] = 32,
    saliency_model: model_flags.SaliencyModel = None,
    plugins: model_flags.Plugins = None,
    as_json: flags.Json = False,
) -> None:
    """Time what TriCD costs on this machine."""
    names = cases or list(CASES)
    if unknown := [name for name in names if name not in CASES]:
        raise TriCDError(f"Unknown case {unknown[0]!r}. Choose from {', '.join(CASES)}.")
    if not cases and importlib.util.find_spec("decord") is None:
        names = [name for name in names if not CASES[name].reads_only]
        note('Leaving out the reading cases, which need decord: pip install ".[decord]"')
    model_flags.load_plugins(plugins)

    import torch

    from tricd_hf.backbones.loading import choose_device, choose_dtype, first_device, load_model
    from tricd_hf.backbones.registry import family_of
    from tricd_hf.bench.random_weights import DEFAULT_SHAPE, random_dino, random_model, shape_of
    from tricd_hf.bench.run import bench
    from tricd_hf.bench.workloads import Workloads

    where = choose_device(None if random_weights and device == "auto" else device)
    precision = choose_dtype(dtype, where)
    if (first := first_device(where)).type == "cuda":
        torch.cuda.set_device(first)  # the one that the clock waits for
    if random_weights:
        model = DEFAULT_SHAPE if model == defaults.MODEL else shape_of(model)

    def load() -> tuple["Family", Any]:
        if random_weights:
            dino = saliency_model or random_dino(where)
            return family_of(*random_model(model, where, precision)), dino
        return family_of(*load_model(model, device=where, dtype=precision)), saliency_model

    weights = " (random weights)" if random_weights else ""
    note(f"{model}{weights}, {frames} frames, {precision} on {where}, {repeats} rounds")
    with tempfile.TemporaryDirectory() as scratch:
        workloads = Workloads(load, Path(scratch), frames, max_pixels, max_new_tokens)
        results = bench(workloads, names, repeats)
    if as_json:
        show_json(results)
    else:
        show(_table(results), *(f"{name}: {CASES[name].description}" for name in results))


def _table(results: Mapping[str, Mapping[str, Any]]) -> "Table":
    from tricd_hf.display import table

    def row(name: str, ours: Mapping[str, Any]) -> tuple[str, ...]:
        sides = (ours, ours["baseline"])
        return (
            name,
            f"{ours['ratio']:.2f}",
            "-".join(f"{ratio:.2f}" for ratio in ours["spread"]),
            " / ".join(f"{side['seconds']:.3g}" for side in sides),
            " / ".join(f"{side['peak_bytes'] / 2**20:.0f}" for side in sides),
            " ".join(f"{part / ours['seconds']:.0%}" for part in ours["parts"].values()),
        )

    header = ("case", "ratio", "spread", "seconds", "peak MiB", "vision,\nlanguage, rest")
    return table(header, [[row(*result) for result in results.items()]])
