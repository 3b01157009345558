"""The three splits: their clips, and their questions in an order that keeps any prefix mixed."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from random import Random

from tricd_hf.data.probes.asking import ask
from tricd_hf.data.probes.scenes import Scene, make_scenes
from tricd_hf.data.question import Question

# Raise it with any change to the clips or the questions: it is in their ids and cache paths.
VERSION = 1
DEFAULT_SEED = 2025
# The sizes of each split's blocks of clips. Answers are balanced within a block.
BLOCKS = {"train": (24,) * 5, "validation": (24,), "test": (32,)}


@dataclass(frozen=True)
class Clip:
    name: str
    scene: Scene
    questions: list[Question]


def make_split(split: str, seed: int = DEFAULT_SEED) -> list[Clip]:
    key = f"probes {VERSION} {seed} {split}"
    rng, digest = Random(key), hashlib.sha256(key.encode()).hexdigest()[:6]
    endless_scenes = make_scenes(rng)
    clips: list[Clip] = []
    seen: Counter[object] = Counter()
    for size in BLOCKS[split]:
        scenes = list(islice(endless_scenes, size))
        for scene, asked in zip(scenes, ask(scenes, rng, split == "test"), strict=True):
            name = f"{split}-{digest}-{len(clips):03}"
            questions = [
                replace(question, id=f"{name}-{number}", video_id=name)
                for number, question in enumerate(_rarest_first(asked, seen))
            ]
            clips.append(Clip(name, scene, questions))
    return clips


def _rarest_first(questions: list[Question], seen: Counter[object]) -> list[Question]:
    """Order a clip's questions so that each adds the task, answer and types seen least so far."""

    def familiarity(question: Question) -> tuple[int, int, int]:
        return (
            seen[question.task],
            seen[question.answer],
            min(map(seen.__getitem__, question.types)),
        )

    waiting, ordered = list(questions), []
    while waiting:
        question = min(waiting, key=familiarity)
        waiting.remove(question)
        ordered.append(question)
        seen.update([question.task, question.answer, *question.types])
    return ordered
