"""What would a cut-off skip and change? From a run's stored logits, without the model.

python examples/cut_off.py RUN/tricd.jsonl [PLAUSIBILITY]

The run must have been made without a cut-off, so that every branch is there.
"""

import json
import sys
from pathlib import Path

from tricd_hf.decoding.labels import mix_labels, plausible


def main(file: Path, cut_off: float) -> None:
    rows = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
    rows = [row for row in rows if "logits" in row]
    skipped = changed = 0
    for row in rows:
        mixing = (row["logits"], row["alpha_positive"], row["alpha_negative"])
        skipped += plausible(row["logits"]["original"], cut_off).sum() == 1
        changed += mix_labels(*mixing, cut_off).argmax() != mix_labels(*mixing, 0).argmax()
    print(f"Of {len(rows)} questions, {skipped} need no branch, and {changed} get another answer.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 0.1)
