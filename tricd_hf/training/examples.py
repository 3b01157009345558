"""The questions to train on, and those held out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tricd_hf.data.question import Question
from tricd_hf.data.sources import has_splits, load_questions
from tricd_hf.data.video_groups import video_groups
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import require_videos
from tricd_hf.progress import note

HELD_OUT_SHARE = 0.2


def load_examples(
    sources: Sequence[str],
    validation_sources: Sequence[str],
    data_dir: str | Path | None,
    limit: int | None,
    validation_limit: int | None,
    seed: int,
) -> tuple[list[Question], list[Question]]:
    """The training and the validation questions.

    Each id starts with the number of its source, and `domain` is the source's name.
    """

    def load(number: int, source: str, split: str, most: int | None) -> list[Question]:
        split = split if has_splits(source) else "test"
        asked = load_questions(source, split=split, data_dir=data_dir, limit=most, videos=True)
        usable = [question for question in asked if question.labels]
        if len(usable) < len(asked):
            note(f"Leaving out {len(asked) - len(usable):,} open questions of {source}.")
        return [
            replace(
                question,
                id=f"{number}:{split}:{question.id}",
                video_id=f"{number}:{name}",
                domain=Path(source).name,
                extra={k: v for k, v in question.extra.items() if k in ("benchmark", "hint")},
            )
            for question, name in zip(usable, video_groups(usable), strict=True)
        ]

    train: list[Question] = []
    validation: list[Question] = []
    for number, source in enumerate(sources):
        questions, held = load(number, source, "train", limit), set()
        if not validation_sources and has_splits(source):
            validation += load(number, source, "validation", validation_limit)
        elif not validation_sources:
            held = _held_out_videos(questions, source, seed)
            validation += [q for q in questions if q.video_id in held][:validation_limit]
        train += [question for question in questions if question.video_id not in held]
    for number, source in enumerate(validation_sources, start=len(sources)):
        validation += load(number, source, "validation", validation_limit)

    if not train or not validation:
        raise TriCDError("Training needs yes/no or multiple-choice questions, also to validate on.")
    require_videos(train + validation)
    seen, unseen = ({q.video_file.resolve() for q in part} for part in (train, validation))
    if shared := seen & unseen:
        raise TriCDError(
            f"{len(shared):,} videos, such as {min(shared)}, are in both the training and the "
            "validation questions. Split by video: tricd build split."
        )
    return train, validation


def _held_out_videos(questions: Sequence[Question], source: str, seed: int) -> set[str]:
    videos = list(dict.fromkeys(question.video_id for question in questions))
    if len(videos) < 2:
        raise TriCDError(
            f"{source} has yes/no or multiple-choice questions on fewer than two videos, so none "
            "can be held out. Add videos, or give --validation."
        )
    order = np.random.default_rng(seed).permutation(len(videos))
    return {videos[index] for index in order[: max(1, round(HELD_OUT_SHARE * len(videos)))]}
