"""From captioned videos to a question file."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from tricd_hf.authoring import marks
from tricd_hf.authoring.attempts import AttemptLog
from tricd_hf.authoring.captions import named, read_clips
from tricd_hf.authoring.drafts import ChoiceDraft, Draft, DraftRequest
from tricd_hf.authoring.local_writer import LocalWriter
from tricd_hf.authoring.plan import plan
from tricd_hf.authoring.writer import Writer
from tricd_hf.data.question import Question
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.settings import SEARCH, Settings
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import failed_row, require_videos
from tricd_hf.evaluation.resuming import locked
from tricd_hf.files import refuse_existing
from tricd_hf.progress import track
from tricd_hf.scoring.bootstrap import Bootstrap
from tricd_hf.text.language import language_named
from tricd_hf.video.reading import Video

_SHOWN_TO_WRITER = ("model", "revision", "frames", "fps", "max_pixels", "sampling", "seed")


def generate(
    captions: Path,
    out: Path,
    settings: Settings,
    load: Callable[[Settings], Driver],
    language_name: str,
    per_video: int,
    retries: int,
    verify: bool,
    overwrite: bool,
) -> dict[str, Any]:
    """Write what `out` lacks, and return the counts. The attempts lie in a folder beside it."""
    if settings.sampling == SEARCH:
        raise TriCDError("There is no question to search for yet. Leave out --sampling search.")
    language, clips = language_named(language_name), read_clips(captions)
    require_videos(clips)
    driver = load(replace(settings, generate=True))
    writer = Writer if settings.endpoint else LocalWriter
    errors: dict[str, str] = {}

    def read(own: Sequence[Question]) -> Video:
        return driver.footage(own[0].video_file, own[0].start, own[0].end).video

    def write(own: Sequence[Question], video: Callable[[], Video]) -> None:
        """Write one clip's questions. An error uses up no attempt, so the next run tries again."""
        caption = own[0].extra[marks.CAPTION]
        for planned in filter(log.is_open, own):
            asked = [log.accepted[q.id].question for q in own if q.id in log.accepted]
            faults = log.faults[planned.id]  # It grows with each rejection.
            request = DraftRequest(planned, caption, language, asked, faults, settings.seed)
            try:
                with driver.model.open(video()) as backend:
                    while log.is_open(planned):
                        writer(driver.model, backend, request).attempt(log, verify)
            except (TriCDError, MemoryError, RuntimeError) as error:
                errors[planned.id] = failed_row(planned, error)["error"]

    with locked(folder := out.with_suffix(".work")):
        fixed = settings.stored(*_SHOWN_TO_WRITER) | {"language": language.name, "verify": verify}
        log = AttemptLog(folder, fixed, retries)
        if out.exists() and not log.wrote(out):
            refuse_existing(out, overwrite)
        plans = plan(named(clips, log.begun), per_video, settings.seed, log.begun)
        every = [planned for own in plans for planned in own]
        jobs = [own for own in plans if any(map(log.is_open, own))]
        try:
            with closing(driver.model.results(jobs, read, write)) as done:
                list(track(done, "Videos", len(jobs)))
        finally:
            accepted = (question for question in every if question.id in log.accepted)
            if written := [_written(q, log.accepted[q.id], language.name) for q in accepted]:
                log.write_output(out, written)
    decided = [question for question in every if not log.is_open(question)]
    faults = Counter(fault for question in every for fault in log.faults[question.id])
    return {
        "planned": len(every),
        "written": len(written),
        "left_out": len(decided) - len(written),
        "passed": len(written) / len(decided) if decided else None,
        "interval": Bootstrap(decided).interval([q.id in log.accepted for q in decided]),
        "rejected_drafts": dict(faults.most_common()),
        "answers": dict(sorted(Counter(question.answer for question in written).items())),
        "errors": errors,
    }


def _written(planned: Question, draft: Draft, language: str) -> Question:
    extra: dict[str, Any] = {marks.LANGUAGE: language, marks.LABEL_SOURCE: marks.MODEL_LABELLED}
    question = replace(planned, question=draft.question, rationale=draft.rationale)
    if isinstance(draft, ChoiceDraft):
        question = replace(question, options=draft.options(planned.answer))
        extra |= {marks.ALSO_RIGHT: [draft.also_right]} if draft.also_right else {}
    return replace(question, extra=extra)
