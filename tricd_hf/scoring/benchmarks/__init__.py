"""How each public benchmark is scored: by its own rule, or by the Video-ToC protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from tricd_hf.data.benchmarks.protocol import PAPER_SIX, PROTOCOL, SUITE
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.scoring.benchmarks.rules import (
    TEMPCOMPASS,
    USUAL,
    VIDEOMME,
    VSIBENCH,
    Rules,
    is_regression,
)
from tricd_hf.scoring.benchmarks.video_toc import ESTIMATES, tagged_grade
from tricd_hf.scoring.benchmarks.videohallucer import VIDEOHALLUCER

OFFICIAL: Mapping[str, Rules] = {
    # The protocol's name stands for one of its files on some other benchmark.
    **dict.fromkeys(("videommmu", "mmvu", "mvbench", PROTOCOL), USUAL),
    "vsibench": VSIBENCH,
    "tempcompass": TEMPCOMPASS,
    "videomme": VIDEOMME,
    "videohallucer": VIDEOHALLUCER,
}


def rules_for(questions: Sequence[Question], protocol: str | None = None) -> Rules:
    """The rules of the one benchmark that all these questions are from, or else plain accuracy."""
    names = {str(question.extra.get("benchmark")) for question in questions}
    rules = OFFICIAL.get(names.pop(), Rules()) if len(names) == 1 else Rules()
    if not all(map(rules.covers, questions)):
        rules = USUAL
    if protocol is None:
        return rules
    if protocol != PROTOCOL:
        raise TriCDError(f"There is no protocol {protocol!r}. Use {PROTOCOL}, or leave it out.")
    if rules is VSIBENCH or any(map(is_regression, questions)):
        return ESTIMATES
    return replace(rules, grade=tagged_grade)


def suite_averages(accuracies: Mapping[str, float]) -> dict[str, dict[str, Any]]:
    """The mean over the six benchmarks of the Video-ToC paper's table, and over all seven.

    Each has `accuracy` (None if no benchmark has a score), `benchmarks` and `missing`.
    """
    averages = {}
    for key, names in (("average_of_six", PAPER_SIX), ("average_of_seven", SUITE)):
        scored = [name for name in names if name in accuracies]
        averages[key] = {
            "accuracy": fmean(accuracies[name] for name in scored) if scored else None,
            "benchmarks": scored,
            "missing": [name for name in names if name not in scored],
        }
    return averages
