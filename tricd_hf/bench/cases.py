"""What is timed against what."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """`ours` and `baseline` name methods of `Workloads`."""

    description: str
    ours: str
    baseline: str
    figure: str = "seconds"
    """The field of `Measurement` whose ratio counts."""
    reads_only: bool = False
    """Whether it needs decord, and no model."""


CASES = {
    "reverse": Case("one short answer, reverse", "short_reverse", "short_plain"),
    "blur": Case("one short answer, blur", "short_blur", "short_plain"),
    "straightforward": Case("three full passes, each encoded anew", "three_passes", "short_plain"),
    "token": Case("each further token, wrapper", "long_wrapper", "long_plain", "further_token"),
    "cut-off": Case("long answer, plausibility 0.1 against 0", "long_cut_off", "long_processor"),
    "cut-off-sure": Case("short answer, all branches skipped", "short_sure", "short_reverse"),
    "questions": Case("10 yes/no questions, reverse", "many_reverse", "many_plain"),
    "questions-shared": Case("... against plain with sharing", "many_reverse", "many_shared"),
    "policy": Case("10 yes/no questions, four tools", "many_policy", "many_plain"),
    "policy-shared": Case("... against plain with sharing", "many_policy", "many_shared"),
    "read-720p": Case(
        "read 10 s of 720p, against decord", "pyav_720p", "decord_720p", reads_only=True
    ),
    "read-360p": Case(
        "read 5 min of 360p, against decord", "pyav_360p", "decord_360p", reads_only=True
    ),
    "memory": Case("peak memory, 32 frames", "wide_reverse", "wide_plain", "peak_bytes"),
}
