"""Timing cases in turns with their baselines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

from tricd_hf.bench.cases import CASES, Case
from tricd_hf.bench.meter import Measurement, TokenClock, measure
from tricd_hf.bench.workloads import Workloads
from tricd_hf.progress import track

Result = dict[str, Any]


def time_cases(names: Sequence[str], work: Workloads, repeats: int) -> Iterator[dict[str, Result]]:
    """The results so far, after each measurement, so that an interruption loses nothing.

    Each round runs every piece of work once, so that a drift in speed hits both sides.
    """
    sides = {side.prepare: name for name in names for side in (CASES[name].baseline, CASES[name])}
    readers = [prepare for prepare, name in sides.items() if name.startswith("read")]
    for prepare in readers:
        prepare(work)(TokenClock())
    if others := [prepare for prepare in sides if prepare not in readers]:
        work.warm_up(prepare(work) for prepare in others)
    measured: dict[object, list[Measurement]] = defaultdict(list)
    for prepare in track([*sides] * repeats, "Timing"):
        measured[prepare].append(measure(prepare(work), {} if prepare in readers else work.parts))
        yield {
            name: _result(CASES[name], ours, baseline, work)
            for name in names
            if (ours := measured[CASES[name].prepare])
            and (baseline := measured[CASES[name].baseline.prepare])
        }


def _result(
    case: Case, ours: list[Measurement], baseline: list[Measurement], work: Workloads
) -> Result:
    """Over the rounds in which both sides have run."""
    ratios = [
        getattr(a, case.figure) / max(getattr(b, case.figure), 1e-9)
        for a, b in zip(ours, baseline, strict=False)
    ]
    floor, plain = case.floor, _medians(baseline[: len(ratios)])
    if case.passes and case.baseline.passes:
        # The ratio if each pass took as long as the baseline's, and nothing else took any time.
        needed, done = case.passes.work(*work.shape), case.baseline.passes.work(*work.shape)
        least = sum(seconds * needed[part] / done[part] for part, seconds in plain["parts"].items())
        floor = least / sum(plain["parts"].values())
    return {
        "ratio": median(ratios),
        "spread": [min(ratios), max(ratios)],
        "repeats": len(ratios),
        "figure": case.figure,
        "against": case.baseline.description,
        **_medians(ours[: len(ratios)]),
        "baseline": plain,
        "floor": floor,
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
