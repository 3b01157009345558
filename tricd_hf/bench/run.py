"""Timing cases in turns with their baselines."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Any

from tricd_hf.bench.cases import CASES, Case
from tricd_hf.bench.meter import Measurement, TokenClock, measure
from tricd_hf.bench.workloads import Workloads
from tricd_hf.progress import track


def bench(workloads: Workloads, names: Sequence[str], repeats: int) -> dict[str, dict[str, Any]]:
    """Each round runs every piece of work once, so that a drift in speed hits both sides."""
    cases = {name: CASES[name] for name in names}
    sides = list(dict.fromkeys(s for case in cases.values() for s in (case.baseline, case.ours)))
    readers = [s for case in cases.values() if case.reads_only for s in (case.baseline, case.ours)]
    for side in readers:
        getattr(workloads, side)()(TokenClock())
    if others := [side for side in sides if side not in readers]:
        workloads.warm_up(others)
    measured = defaultdict(list)
    for side in track(sides * repeats, "Timing"):
        parts = {} if side in readers else workloads.parts
        measured[side].append(measure(getattr(workloads, side)(), parts))
    return {
        name: _figures(case, measured[case.ours], measured[case.baseline])
        for name, case in cases.items()
    }


def _figures(case: Case, ours: list[Measurement], baseline: list[Measurement]) -> dict[str, Any]:
    ratios = [
        getattr(a, case.figure) / max(getattr(b, case.figure), 1e-9)
        for a, b in zip(ours, baseline, strict=True)
    ]
    return {
        "ratio": median(ratios),
        "spread": [min(ratios), max(ratios)],
        "repeats": len(ratios),
        **_medians(ours),
        "baseline": _medians(baseline),
    }


def _medians(runs: list[Measurement]) -> dict[str, Any]:
    further = median(run.further_token for run in runs)
    return {
        "seconds": median(run.seconds for run in runs),
        "peak_bytes": round(median(run.peak_bytes for run in runs)),
        "first_token_seconds": median(run.first_token for run in runs) if further else None,
        "tokens_per_second": 1 / further if further else None,
        "parts": {name: median(run.parts[name] for run in runs) for name in runs[0].parts},
    }
