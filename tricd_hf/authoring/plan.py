"""Each question's task, types and answer, decided before any of it is written."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from tricd_hf.data.question import TASKS, TYPES, Question

LETTERS = ("A", "B", "C")
Choices = tuple[str, tuple[str, ...], str]
"""A question's task, types and answer."""


def plan(
    clips: Sequence[Question], per_video: int, seed: int, begun: Mapping[str, Choices]
) -> list[list[Question]]:
    """Each clip's questions, without their text.

    Those in `begun` stay, so a longer or shorter list costs nothing twice. Each other one takes
    whatever is rarest so far, so any first part of the plan is balanced too.
    """
    tally: Counter[object] = Counter()
    plans: list[list[Question]] = [[] for _ in clips]
    for clip, own in zip(clips, plans, strict=True):
        for number in range(1, per_video + 1):
            name = f"{clip.id}-{number}"
            task, types, answer = begun.get(name) or _rarest(tally, own, Random(f"{seed} {name}"))
            own.append(replace(clip, id=name, task=task, types=types, answer=answer))
            tally.update([task, (task, answer), answer])
            for kind in types:
                tally.update([kind, (task, kind), (kind, answer)])
    return plans


def _rarest(tally: Counter[object], own: Sequence[Question], rng: Random) -> Choices:
    def ranked(items: Iterable[str], count: Callable[[str], Any]) -> list[str]:
        return sorted(items, key=lambda item: (count(item), rng.random()))

    on_clip = Counter(kind for question in own for kind in question.types)
    task = ranked(TASKS, lambda task: tally[task])[0]
    types = ranked(TYPES, lambda kind: (tally[task, kind], on_clip[kind], tally[kind]))
    types = types[: 2 if task.startswith("c_") else 1]
    answer = ranked(
        LETTERS if task.endswith("mcqa") else ("yes", "no"),
        lambda label: (tally[task, label], sum(tally[kind, label] for kind in types), tally[label]),
    )[0]
    return task, tuple(sorted(types, key=TYPES.index)), answer
