"""The built-in question set: clips drawn from a seed, with answers true by construction."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from tricd_hf.data.probes.scenes import PLACES, STILL, Scene, Thing
from tricd_hf.data.probes.splits import BLOCKS, DEFAULT_SEED, VERSION, Probe, make_split
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.files import refuse_existing
from tricd_hf.progress import track

__all__ = ["DEFAULT_SEED", "demo_clip", "demo_film", "load", "write_probes"]


def load(
    *,
    split: str = "test",
    data_dir: Path | None = None,
    limit: int | None = None,
    videos: bool = True,
) -> list[Question]:
    """The first `limit` questions of a split, or of "all".

    With `videos`, their clips are drawn unless they are there already: in `data_dir` if given,
    else in the Hugging Face cache.
    """
    clips: list[Probe] = []
    for name in BLOCKS if split == "all" else [split]:
        clips += make_split(name)
        if data_dir is not None:
            _refuse_other_probes(Path(data_dir) / f"{name}.jsonl", clips[-1])
    questions = [question for clip in clips for question in clip.questions][:limit]
    if not videos:
        return questions
    used = {question.video_id for question in questions}
    folder = _cache_folder() if data_dir is None else Path(data_dir)
    return _with_videos([clip for clip in clips if clip.name in used], folder)[:limit]


def write_probes(folder: Path, seed: int = DEFAULT_SEED, overwrite: bool = False) -> dict[str, int]:
    """Write `clips/` and a question file for each split. Returns each split's size."""
    from tricd_hf.data.question_file import write_questions

    files = {split: Path(folder) / f"{split}.jsonl" for split in BLOCKS}
    for file in files.values():
        refuse_existing(file, overwrite)
    sizes = {}
    for split, file in files.items():
        questions = _with_videos(make_split(split, seed), file.parent, redraw=overwrite)
        write_questions(file, questions)
        sizes[split] = len(questions)
    return sizes


def demo_clip(path: Path) -> Question:
    """Draw one fixed clip at `path`, and return a left-or-right question about it."""
    from tricd_hf.data.probes.drawing import write_clip

    things = (Thing("square", "blue", "blue"), Thing("circle", "red", "red", action="move up"))
    scene = Scene(
        things, False, STILL, "mountains", night=False, event_first=False, landscape_seed=0
    )
    write_clip(path, scene)
    return Question(
        id="demo",
        question="Where is the red circle?",
        options=("to the left of the blue square", "to the right of the blue square"),
        answer="B",
        video=Path(path),
        video_id="demo",
        task="s_mcqa",
        types=("relation",),
    )


def demo_film(path: Path) -> tuple[float, float]:
    """Draw three minutes at `path`, and return the seconds between which a triangle is seen."""
    from tricd_hf.data.probes.drawing import draw_frames
    from tricd_hf.video.writing import write_video

    def frames() -> Iterator[Any]:
        for number in range(30):
            shape, colour = ("triangle", "yellow") if number == 14 else ("square", "blue")
            things = (Thing(shape, colour, colour), Thing("circle", "red", "red"))
            scene = Scene(things, False, STILL, PLACES[number % 3], False, False, number)
            yield from islice(draw_frames(scene), 6)

    write_video(path, frames(), 1)
    return 14 * 6, 15 * 6


def _with_videos(clips: list[Probe], folder: Path, redraw: bool = False) -> list[Question]:
    paths = {clip.name: folder.resolve() / "clips" / f"{clip.name}.mp4" for clip in clips}
    # No lock is needed: two processes draw the same bytes, and each file appears whole.
    if missing := [clip for clip in clips if redraw or not paths[clip.name].exists()]:
        from tricd_hf.data.probes.drawing import write_clip

        for clip in track(missing, "Drawing clips"):
            write_clip(paths[clip.name], clip.scene)
    return [replace(each, video=paths[clip.name]) for clip in clips for each in clip.questions]


def _cache_folder() -> Path:
    from huggingface_hub import cached_assets_path

    return cached_assets_path("tricd_hf", namespace="probes", subfolder=f"v{VERSION}")


def _refuse_other_probes(file: Path, clip: Probe) -> None:
    if file.is_file() and clip.name.encode() not in file.read_bytes():
        raise TriCDError(
            f"{file} holds other questions than the built-in probes (another seed or version). "
            "To use them, give that file's path in place of 'probes'."
        )
