"""How far two reviewers agree, beyond what chance gives."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from tricd_hf.authoring.decisions import ReviewDecision, read_decisions
from tricd_hf.errors import TriCDError
from tricd_hf.scoring.bootstrap import RESAMPLES

_CELLS = ((True, True), (True, False), (False, True), (False, False))


def agreement(file_a: Path, file_b: Path) -> dict[str, Any]:
    """Over the ids that both decide. Kappa is None if both give one and the same verdict to all."""
    a, b = read_decisions(file_a), read_decisions(file_b)
    verdicts = {n: (a[n].valid, b[n].valid) for n in a if n in b and _same_question(a[n], b[n])}
    if not verdicts:
        raise TriCDError(
            f"The files share no question: one has the id {next(iter(a))!r}, the other "
            f"{next(iter(b))!r}. Give two reviews of the same questions on the same videos."
        )
    tally, total = Counter(verdicts.values()), len(verdicts)
    counts = np.array([tally[cell] for cell in _CELLS])
    kappa = _kappas(counts[None])
    resampled = _kappas(np.random.default_rng(0).multinomial(total, counts / total, RESAMPLES))
    disagreements = [{"id": name, "a": x, "b": y} for name, (x, y) in verdicts.items() if x != y]
    return {
        "kappa": float(kappa[0]) if len(kappa) else None,
        "interval": np.percentile(resampled, [2.5, 97.5]).tolist() if len(kappa) else None,
        "agreement": 1 - len(disagreements) / total,
        "total": total,
        "only_in_a": len(a) - total,
        "only_in_b": len(b) - total,
        "disagreements": disagreements,
    }


def _same_question(a: ReviewDecision, b: ReviewDecision) -> bool:
    """Only fingerprints of one format can tell that an id stands for two questions."""
    return a.fingerprint == b.fingerprint or len(a.fingerprint) != len(b.fingerprint)


def _kappas(tables: np.ndarray) -> np.ndarray:
    """Cohen's kappa of each row of `_CELLS` counts that has one."""
    both, only_a, only_b, neither = tables.T
    room = (both + only_a) * (only_a + neither) + (both + only_b) * (only_b + neither)
    return 2 * (both * neither - only_a * only_b)[room > 0] / room[room > 0]
