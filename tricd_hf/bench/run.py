"""Timing cases in turns with their baselines."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Any

from tricd_hf.bench.cases import CASES, Case, Workload
from tricd_hf.bench.floors import PromptShape, floor
from tricd_hf.bench.meter import Measurement, TokenClock, measure
from tricd_hf.bench.workloads import Workloads
from tricd_hf.progress import track


class Bench:
    """It keeps what is measured, so that an interruption or a lack of memory loses nothing."""

    def __init__(self, names: Sequence[str]) -> None:
        self._cases = {name: CASES[name] for name in names}
        self._measured: dict[Workload, list[Measurement]] = defaultdict(list)
        self._shape: PromptShape | None = None

    def run(self, workloads: Workloads, repeats: int) -> None:
        """Each round runs every piece of work once, so that a drift in speed hits both sides."""
        sides = {s: case for case in self._cases.values() for s in (case.baseline, case.ours)}
        readers = [side for side, case in sides.items() if case.reads_only]
        for side in readers:
            workloads.prepare(side)(TokenClock())
        if others := [side for side in sides if side not in readers]:
            workloads.warm_up(others)
            self._shape = workloads.shape()
        for side in track([*sides] * repeats, "Timing"):
            parts = {} if side in readers else workloads.parts
            self._measured[side].append(measure(workloads.prepare(side), parts))

    def results(self) -> dict[str, dict[str, Any]]:
        """Each case, over the rounds in which both of its sides have run."""
        results = {}
        for name, case in self._cases.items():
            ours, baseline = self._measured[case.ours], self._measured[case.baseline]
            if rounds := min(len(ours), len(baseline)):
                figures = _figures(case, ours[:rounds], baseline[:rounds])
                least, seconds = case.floor, figures["baseline"]["parts"]
                if self._shape and seconds and case.ours.passes and case.baseline.passes:
                    least = floor(case.ours.passes, case.baseline.passes, seconds, self._shape)
                results[name] = figures | {"floor": least}
        return results


def _figures(case: Case, ours: list[Measurement], baseline: list[Measurement]) -> dict[str, Any]:
    ratios = [
        getattr(a, case.figure) / max(getattr(b, case.figure), 1e-9)
        for a, b in zip(ours, baseline, strict=True)
    ]
    return {
        "ratio": median(ratios),
        "spread": [min(ratios), max(ratios)],
        "repeats": len(ratios),
        "figure": case.figure,
        "against": case.baseline.description,
        **_medians(ours),
        "baseline": _medians(baseline),
    }


def _medians(runs: list[Measurement]) -> dict[str, Any]:
    token = median(run.token_seconds for run in runs)
    return {
        "seconds": median(run.seconds for run in runs),
        "peak_bytes": round(median(run.peak_bytes for run in runs)),
        "first_token_seconds": median(run.first_token for run in runs) if token else None,
        "token_seconds": token or None,
        "tokens_per_second": 1 / token if token else None,
        "parts": {name: median(run.parts[name] for run in runs) for name in runs[0].parts},
    }
