"""The built-in question set: clips drawn from a seed, with answers true by construction."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from tricd_hf.data.probes.scenes import PLACES, Scene, Thing
from tricd_hf.data.probes.splits import BLOCKS, DEFAULT_SEED, VERSION, Probe, make_split
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.files import refuse_existing
from tricd_hf.progress import track


def load(split: str, data_dir: Path | None, limit: int | None, videos: bool) -> list[Question]:
    """The first `limit` questions of a split, or of "all".

    With `videos`, their clips are drawn unless they are there already: in `data_dir` if given,
    else in the Hugging Face cache.
    """
    probes: list[Probe] = []
    for name in BLOCKS if split == "all" else [split]:
        probes += make_split(name)
        file, last_clip = data_dir and data_dir / f"{name}.jsonl", probes[-1][0].video_id
        if file and file.is_file() and last_clip.encode() not in file.read_bytes():
            raise TriCDError(
                f"{file} holds other questions than the built-in probes (another seed or version). "
                "To use them, give that file's path in place of 'probes'."
            )
    if not videos:
        return [question for question, _ in probes[:limit]]
    from huggingface_hub import cached_assets_path

    folder = data_dir or cached_assets_path("tricd_hf", "probes", f"v{VERSION}")
    return _with_videos(probes[:limit], folder)


def write_probes(folder: Path, seed: int = DEFAULT_SEED, overwrite: bool = False) -> dict[str, int]:
    """Write `clips/` and a question file for each split. Returns each split's size."""
    from tricd_hf.data.question_file import write_questions

    files = {split: Path(folder) / f"{split}.jsonl" for split in BLOCKS}
    for file in files.values():
        refuse_existing(file, overwrite)
    splits = {split: make_split(split, seed) for split in BLOCKS}
    for split, file in files.items():
        write_questions(file, _with_videos(splits[split], file.parent, redraw=overwrite))
    return {split: len(probes) for split, probes in splits.items()}


def demo_clip(path: Path) -> Question:
    """Draw one fixed clip at `path`, and return a left-or-right question about it."""
    from tricd_hf.data.probes.drawing import write_clip

    things = (Thing("square", "blue", "blue"), Thing("circle", "red", "red", action="move up"))
    write_clip(path, Scene(things, place="mountains"))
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

    def scene(number: int) -> Scene:
        shape, colour = ("triangle", "yellow") if number == 14 else ("square", "blue")
        things = (Thing(shape, colour, colour), Thing("circle", "red", "red"))
        return Scene(things, place=PLACES[number % 3], landscape_seed=number)

    frames = (frame for number in range(30) for frame in islice(draw_frames(scene(number)), 6))
    write_video(path, frames, 1)
    return 14 * 6, 15 * 6


def _with_videos(probes: list[Probe], folder: Path, redraw: bool = False) -> list[Question]:
    scenes = {question.video_id: scene for question, scene in probes}
    paths = {name: folder.resolve() / "clips" / f"{name}.mp4" for name in scenes}
    # No lock is needed: two processes draw the same bytes, and each file appears whole.
    if missing := [name for name, path in paths.items() if redraw or not path.exists()]:
        from tricd_hf.data.probes.drawing import write_clip

        for name in track(missing, "Drawing clips"):
            write_clip(paths[name], scenes[name])
    return [replace(question, video=paths[question.video_id]) for question, _ in probes]
