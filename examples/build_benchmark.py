"""From captioned videos to an audited benchmark.

    python examples/build_benchmark.py captions.jsonl my-benchmark Qwen/Qwen3-VL-8B-Instruct

Further flags, such as --endpoint or --per-video, go to `tricd build generate`. Review the questions
on my-benchmark/review.html, save the decisions into that folder, and run the same line again: it
writes no question twice, and makes the page and the splits anew.
"""

import argparse
import subprocess
import sys
from pathlib import Path


def build(*arguments: object) -> None:
    command = [sys.executable, "-m", "tricd_hf", "build", *map(str, arguments)]
    if status := subprocess.run(command).returncode:
        sys.exit(status)


parser = argparse.ArgumentParser(description="Build a benchmark.", allow_abbrev=False)
parser.add_argument("captions", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("model")
given, flags = parser.parse_known_args()
out = given.out

written, questions = out / "written.jsonl", out / "injected.jsonl"
build("generate", given.captions, "--out", written, "--model", given.model, *flags)
build("inject", written, "--out", questions, "--overwrite")
build("review", questions, "--out", out / "review.html", "--overwrite")
if (decisions := out / "review-decisions.jsonl").exists():
    build("review", questions, "--apply", decisions, "--out", out / "reviewed.jsonl", "--overwrite")
    questions = out / "reviewed.jsonl"
build("split", questions, "--out", out / "splits", "--overwrite")
build("audit", out / "splits")
