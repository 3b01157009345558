"""The three splits: their clips, and their questions in an order that keeps any prefix mixed."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from random import Random

from tricd_hf.data.probes.asking import ask
from tricd_hf.data.probes.scenes import Scene, make_scenes
from tricd_hf.data.question import Question
from tricd_hf.files import digest

# Raise it with any change to the clips or the questions: it is in their ids and cache paths.
VERSION = 1
DEFAULT_SEED = 2025
# The sizes of each split's blocks of clips. Answers are balanced within a block.
BLOCKS = {"train": (24,) * 5, "validation": (24,), "test": (32,)}

Probe = tuple[Question, Scene]


def make_split(split: str, seed: int = DEFAULT_SEED) -> list[Probe]:
    """Each question of a split, with the scene that it is about."""
    rng = Random(f"probes {VERSION} {seed} {split}")
    endless_scenes = make_scenes(rng)
    clips: list[tuple[Scene, list[Question]]] = []
    for size in BLOCKS[split]:
        scenes = list(islice(endless_scenes, size))
        clips += _mixed(scenes, ask(scenes, rng, unseen_wordings=split == "test"))
    probes = []
    for place, (scene, questions) in enumerate(clips):
        name = f"{split}-{place:03}-" + digest(f"{VERSION} {scene}", 6)
        for number, question in enumerate(questions):
            probes.append((replace(question, id=f"{name}-{number}", video_id=name), scene))
    return probes


def _mixed(
    scenes: list[Scene], asked: list[list[Question]]
) -> Iterator[tuple[Scene, list[Question]]]:
    """Order clips, and each one's questions, so that what has been seen least comes next."""
    waiting = {clip: Counter(chain(*map(_traits, each))) for clip, each in enumerate(asked)}
    totals = sum(waiting.values(), Counter[str]())
    seen = Counter[str]()

    def imbalance(clip: int) -> tuple[int, float]:
        """Were this clip next: the traits still absent, and the distance from the block's mix."""
        counts = seen + waiting[clip]
        share = counts.total() / totals.total()
        chi_squared = math.fsum((counts[name] - share * n) ** 2 / n for name, n in totals.items())
        return len(totals) - len(counts), chi_squared

    while waiting:
        clip = min(waiting, key=imbalance)
        del waiting[clip]
        rest, ordered = list(asked[clip]), []
        while rest:
            ordered.append(min(rest, key=lambda each: [seen[trait] for trait in _traits(each)]))
            rest.remove(ordered[-1])
            seen.update(_traits(ordered[-1]))
        yield scenes[clip], ordered


def _traits(question: Question) -> tuple[str, ...]:
    return question.task, question.answer, *question.types
