"""How each public benchmark is scored: by its own rule, or by the Video-ToC protocol."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from tricd_hf.data.benchmarks.protocol import PAPER_SIX, PROTOCOL, SUITE
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.scoring.benchmarks.rules import Rules, TempCompass, VideoMME, VSIBench, is_regression
from tricd_hf.scoring.benchmarks.video_toc import VideoToC, VideoToCEstimates
from tricd_hf.scoring.benchmarks.videohallucer import VideoHallucer

__all__ = ["Rules", "rules_for", "suite_averages"]

OFFICIAL: Mapping[str, Rules] = {
    "vsibench": VSIBench(),
    "videommmu": Rules(),
    "mmvu": Rules(),
    "mvbench": Rules(),
    "tempcompass": TempCompass(),
    "videomme": VideoMME(),
    "videohallucer": VideoHallucer(),
    PROTOCOL: Rules(),  # one of the protocol's files on some other benchmark
}


def rules_for(questions: Sequence[Question], protocol: str | None = None) -> Rules | None:
    """The rules that score these questions; None for ordinary questions without a protocol."""
    names = {str(question.extra.get("benchmark")) for question in questions}
    official = OFFICIAL.get(names.pop()) if len(names) == 1 else None
    if official and not all(map(official.covers, questions)):
        official = Rules()
    if protocol is None:
        return official
    if protocol != PROTOCOL:
        raise TriCDError(f"There is no protocol {protocol!r}. Use {PROTOCOL}, or leave it out.")
    if isinstance(official, VSIBench) or any(map(is_regression, questions)):
        return VideoToCEstimates(Rules())
    return VideoToC(official or Rules())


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
