"""Pages on which a person judges questions. Each holds its clips, and so can be sent as a file."""

import math
import tempfile
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

import jinja2

from tricd_hf.authoring.decisions import FORMAT_VERSION, SHOWN
from tricd_hf.data.question import TYPES, Question
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import by_footage
from tricd_hf.files import refuse_existing, replacing
from tricd_hf.progress import note, track
from tricd_hf.records import shareable
from tricd_hf.video.reading import read_video, video_length
from tricd_hf.video.sources import open_video
from tricd_hf.video.writing import write_video

CLIP_PIXELS, CLIP_FPS, CLIP_FRAMES = 640 * 360, 12, 480
PAGE_BYTES = 150_000_000  # Browsers slow down on larger pages.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tricd_hf.authoring", ""), autoescape=True
)


def stratified_sample(questions: Sequence[Question], share: float, seed: int) -> list[Question]:
    """Every task has its share to within one question, as has each domain and type within it."""
    rng = Random(seed)
    ranked = sorted(
        sorted(questions, key=lambda question: question.id),
        key=lambda q: (q.task, q.domain, q.adversarial, q.types, rng.random()),
    )
    size, offset = max(1, round(share * len(ranked))), rng.random()
    drawn = {ranked[int((number + offset) * len(ranked) / size)].id for number in range(size)}
    return [question for question in questions if question.id in drawn]


def write_pages(
    questions: Sequence[Question], fingerprints: Mapping[str, str], out: Path, overwrite: bool
) -> list[Path]:
    """Write `out`, and as many more pages as the clips need: review-2.html and so on."""
    refuse_existing(out, overwrite)
    with tempfile.TemporaryDirectory() as folder:
        pages = _paginated(questions, Path(folder))
        paths = [out, *(out.with_stem(f"{out.stem}-{n + 1}") for n in range(1, len(pages)))]
        for path in paths:
            refuse_existing(path, overwrite)
        for number, (path, page) in enumerate(zip(paths, pages, strict=True)):
            items = [
                {name: getattr(question, name) for name in ("id", "labels", "kind", *SHOWN)}
                | {"fingerprint": fingerprints[question.id], "clip": place}
                | {"unreadable": None if clip.exists() else shareable(question.video_id)}
                for place, (clip, group) in enumerate(page.items())
                for question in group
            ]
            data = {
                "formatVersion": FORMAT_VERSION,
                "pages": [each.name for each in paths],
                "page": number,
                "fileName": f"{path.stem}-decisions.jsonl",
                "types": TYPES,
                "items": items,
            }
            clips = (b64encode(c.read_bytes()).decode() if c.exists() else "" for c in page)
            template = _TEMPLATES.get_template("review.html")
            with replacing(path) as scratch:
                template.stream(title=path.stem, data=data, clips=clips).dump(str(scratch))
    return paths


def _paginated(questions: Sequence[Question], folder: Path) -> list[dict[Path, list[Question]]]:
    """For each page, its clips and their questions. The clips are written to `folder`."""
    pages: list[dict[Path, list[Question]]] = []
    room = 0
    for number, group in enumerate(track(by_footage(questions), "Videos")):
        clip, size = folder / f"{number}.mp4", 0
        try:
            _write_playable(group[0], clip)
            size = clip.stat().st_size * 4 // 3  # in base64
        except TriCDError as error:
            note(f"Warning: {error}")
        if size >= room:
            pages.append({})
            room = PAGE_BYTES
        pages[-1][clip] = group
        room -= size
    return pages


def _write_playable(question: Question, path: Path) -> None:
    """Write the question's part of the video as small H.264, whatever the file holds."""
    source, start, end = open_video(question.video_file), question.start, question.end
    length, _ = video_length(source)
    seconds = max(min(length if end is None else end, length) - (start or 0), 1 / CLIP_FPS)
    count = min(max(math.ceil(seconds * CLIP_FPS), 1), CLIP_FRAMES)
    video = read_video(source, count, start=start, end=end, max_pixels=CLIP_PIXELS)
    write_video(path, video.frames, len(video.frames) / seconds)
