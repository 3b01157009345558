"""A bench's results as tables and sentences for a terminal."""

from collections.abc import Mapping
from typing import Any

from tricd_hf.bench.cases import CASES
from tricd_hf.bench.run import Result
from tricd_hf.display import Shown, TextTable, counted

# What a ratio can be of -> its unit, the size of that unit, and the format.
_UNITS = {
    "seconds": ("s", 1, ".3g"),
    "token_seconds": ("ms", 1e-3, ".3g"),
    "peak_bytes": ("MiB", 2**20, ".0f"),
}


def bench_parts(results: Mapping[str, Result], setup: Mapping[str, Any]) -> list[Shown]:
    shares = "vision,\nlanguage,\nrest"
    header = ("case", "ratio", "floor", "spread", "measured", "peak memory", shares)
    parts: list[Shown] = [TextTable(header, [[_row(*item) for item in results.items()]])]
    if speeds := [
        (name, _pair(result, "first_token_seconds"), _pair(result, "tokens_per_second"))
        for name, result in results.items()
        if result["figure"] == "token_seconds"
    ]:
        parts.append(TextTable(("case", "seconds to the first token", "tokens a second"), [speeds]))
    return [
        _setup(setup),
        *parts,
        "Ratios and pairs are ours / baseline, as medians over the rounds.",
        "A floor is the ratio if only the passes that the case needs took any time.",
        *(f"{n}: {CASES[n].description}, against {results[n]['against']}." for n in results),
    ]


def _setup(setup: Mapping[str, Any]) -> str:
    words = [setup["hardware"], counted(setup["threads"], "thread")]
    if "model" in setup:
        model = setup["model"] + " (random weights)" * setup["random_weights"]
        shown = [counted(setup["frames"], "frame"), f"{setup['max_new_tokens']} new tokens"]
        words = [model, f"{setup['dtype']} on {setup['device']}", *shown, *words]
    return ", ".join([*words, *map(" ".join, setup["versions"].items())])


def _row(name: str, result: Result) -> tuple[str, ...]:
    spread = "-".join(f"{ratio:.2f}" for ratio in result["spread"])
    shares = " ".join(f"{part / result['seconds']:.0%}" for part in result["parts"].values())
    return (
        name,
        f"{result['ratio']:.2f}",
        "" if result["floor"] is None else f"{result['floor']:.2f}",
        spread if result["repeats"] > 1 else "1 round",
        _pair(result, result["figure"]),
        _pair(result, "peak_bytes"),
        shares if "vision" in result["parts"] else "",
    )


def _pair(result: Result, figure: str) -> str:
    unit, size, form = _UNITS.get(figure, ("", 1, ".3g"))
    ours, baseline = (format(side[figure] / size, form) for side in (result, result["baseline"]))
    return f"{ours}/{baseline} {unit}".rstrip()
