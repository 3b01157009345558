"""Does TriCD harm free text? Describe clips plainly and with TriCD, with and without a cut-off.

python examples/free_text.py QUESTIONS OUT [flags of tricd eval, such as --limit 20 --frames 2]
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import mean, stdev

from tricd_hf import Method, register_method

PROMPT = "Describe this video in one sentence."
CUT_OFFS = {"tricd-uncut": 0.0, "tricd-cut": 0.1}


def repetition(text: str) -> float:
    """The share of a text's word trigrams that repeat an earlier one."""
    words = text.lower().split()
    trigrams = list(zip(words, words[1:], words[2:], strict=False))
    return 1 - len(set(trigrams)) / len(trigrams) if trigrams else 0.0


def with_margin(values: list[float]) -> str:
    """The mean, and about its 95% interval."""
    return f"{mean(values):.1f} ± {2 * stdev(values) / len(values) ** 0.5:.1f}"


def read_rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def main(questions: Path, out: Path, flags: list[str]) -> None:
    videos = dict.fromkeys(questions.parent / row["video"] for row in read_rows(questions))
    unscored = {"question": PROMPT, "answer": "unknown", "kind": "text"}
    out.mkdir(parents=True, exist_ok=True)
    (out / "describe.jsonl").write_text(
        "".join(json.dumps({"video": str(video.resolve()), **unscored}) + "\n" for video in videos)
    )
    methods = ["plain", *CUT_OFFS]
    command = [sys.executable, "-m", "tricd_hf", "eval", str(out / "describe.jsonl"), *flags]
    command += ["--out", str(out / "run"), "--prompt", "{question}", "--plugin", __file__]
    command += [f"--method={method}" for method in methods]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    for method in methods:
        rows = read_rows(out / "run" / f"{method}.jsonl")
        print(
            f"{method}: {with_margin([row['new_tokens'] for row in rows])} tokens, "
            f"{with_margin([100 * repetition(row['prediction']) for row in rows])}% repeated, "
            f"{sum(not row['stopped'] for row in rows)} of {len(rows)} did not stop"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
else:  # as the plugin of the command above
    for name, cut_off in CUT_OFFS.items():
        register_method(Method(name, plausibility=cut_off))
