"""From captioned videos to a question file."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from tricd_hf.authoring.attempts import Attempts
from tricd_hf.authoring.captions import CaptionedClip, read_captions
from tricd_hf.authoring.drafts import Writer
from tricd_hf.authoring.plan import Slot, plan
from tricd_hf.authoring.served_writer import ServedWriter
from tricd_hf.authoring.writing import Author
from tricd_hf.data.question import Question
from tricd_hf.driver.settings import Settings
from tricd_hf.evaluation.folder import locked
from tricd_hf.evaluation.jobs import require_videos
from tricd_hf.files import refuse_existing
from tricd_hf.progress import track
from tricd_hf.scoring.bootstrap import Bootstrap
from tricd_hf.text.language import language_named

Jobs = Sequence[tuple[CaptionedClip, Sequence[Slot]]]
_SHOWN_TO_WRITER = ("model", "revision", "frames", "fps", "max_pixels", "sampling", "seed")


def generate(
    captions: Path,
    out: Path,
    settings: Settings,
    language: str,
    per_video: int,
    retries: int,
    verify: bool,
    device: str | None,
    concurrency: int,
    overwrite: bool,
) -> dict[str, Any]:
    """Write what `out` lacks, and return the counts. The attempts lie in a folder beside it."""
    tongue, clips = language_named(language), read_captions(captions)
    require_videos(clip.blank for clip in clips)
    writer = _writer(settings, device, concurrency)
    fixed = settings.stored(*_SHOWN_TO_WRITER)
    folder = out.with_suffix(".work")
    with locked(folder):
        attempts = Attempts(folder, fixed | {"language": tongue.name, "verify": verify})
        if out.exists() and not attempts.wrote(out):
            refuse_existing(out, overwrite)
        author = Author(writer, attempts, tongue, retries, verify, settings.seed)
        jobs = list(zip(clips, plan(clips, per_video, settings.seed, attempts.slots), strict=True))
        errors: dict[str, str] = {}
        try:
            if todo := [job for job in jobs if any(map(author.is_open, job[1]))]:
                with closing(writer.each(author.write, todo)) as results:
                    for failed in track(results, "Videos", len(todo)):
                        errors |= failed
        finally:
            questions = [
                author.question(clip, slot, draft)
                for clip, slots in jobs
                for slot in slots
                if (draft := author.accepted(slot))
            ]
            if questions:
                attempts.write_output(out, questions)
    return _summary(author, jobs, questions) | {"errors": errors}


def _writer(settings: Settings, device: str | None, concurrency: int) -> Writer:
    if settings.endpoint:
        return ServedWriter(settings, concurrency)
    from tricd_hf.authoring.local_writer import LocalWriter

    return LocalWriter(replace(settings, generate=True), device)


def _summary(author: Author, jobs: Jobs, questions: Sequence[Question]) -> dict[str, Any]:
    decided = [(clip, slot) for clip, slots in jobs for slot in slots if not author.is_open(slot)]
    passed = [float(author.accepted(slot) is not None) for _, slot in decided]
    faults = Counter(fault for _, slots in jobs for slot in slots for fault in author.faults(slot))
    return {
        "planned": sum(len(slots) for _, slots in jobs),
        "written": len(questions),
        "left_out": len(decided) - len(questions),
        "passed": len(questions) / len(decided) if decided else None,
        "interval": Bootstrap([clip.blank for clip, _ in decided]).interval(passed),
        "rejected_drafts": dict(faults.most_common()),
        "answers": dict(sorted(Counter(question.answer for question in questions).items())),
    }
