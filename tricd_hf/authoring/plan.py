"""Each question's task, types and answer, decided before any of it is written."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from tricd_hf.authoring.captions import CaptionedClip
from tricd_hf.data.question import TASKS, TYPES

LETTERS = ("A", "B", "C")


@dataclass(frozen=True)
class QuestionSpec:
    id: str
    task: str
    types: tuple[str, ...]
    answer: str

    @property
    def is_choice(self) -> bool:
        return self.task.endswith("mcqa")


def plan(
    clips: Sequence[CaptionedClip], per_video: int, seed: int, begun: Mapping[str, QuestionSpec]
) -> list[list[QuestionSpec]]:
    """For each clip. Those in `begun` stay, so a longer or shorter list costs nothing twice.

    Each takes whatever is rarest so far, so any first part of the plan is balanced too.
    """
    tally: Counter[object] = Counter()
    specs: list[list[QuestionSpec]] = [[] for _ in clips]
    for clip, own in zip(clips, specs, strict=True):
        for number in range(1, per_video + 1):
            name = f"{clip.name}-{number}"
            spec = begun.get(name) or _rarest_spec(name, tally, own, Random(f"{seed} {name}"))
            own.append(spec)
            tally.update([spec.task, (spec.task, spec.answer), spec.answer])
            for kind in spec.types:
                tally.update([kind, (spec.task, kind), (kind, spec.answer)])
    return specs


def _rarest_spec(
    name: str, tally: Counter[object], own: Sequence[QuestionSpec], rng: Random
) -> QuestionSpec:
    def rarest(items: Iterable[str], count: Callable[[str], Any]) -> list[str]:
        return sorted(items, key=lambda item: (count(item), rng.random()))

    on_clip = Counter(kind for spec in own for kind in spec.types)
    task = rarest(TASKS, lambda task: tally[task])[0]
    types = rarest(TYPES, lambda kind: (tally[task, kind], on_clip[kind], tally[kind]))
    types = types[: 2 if task.startswith("c_") else 1]
    answer = rarest(
        LETTERS if task.endswith("mcqa") else ("yes", "no"),
        lambda label: (tally[task, label], sum(tally[kind, label] for kind in types), tally[label]),
    )[0]
    return QuestionSpec(name, task, tuple(sorted(types, key=TYPES.index)), answer)
