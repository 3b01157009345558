"""From captioned videos to a question file."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from tricd_hf.authoring import marks
from tricd_hf.authoring.attempts import AttemptLog
from tricd_hf.authoring.captions import CaptionedClip, read_captions
from tricd_hf.authoring.drafts import ChoiceDraft, Draft, DraftRequest
from tricd_hf.authoring.local_writer import LocalWriter
from tricd_hf.authoring.plan import LETTERS, QuestionSpec, plan
from tricd_hf.authoring.verifying import try_once
from tricd_hf.authoring.writer import Writer
from tricd_hf.backends.endpoint.failures import RequestError
from tricd_hf.data.question import Question
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.model import Model
from tricd_hf.driver.served_model import ServedModel
from tricd_hf.driver.settings import SEARCH, Settings
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.connection import as_finished
from tricd_hf.evaluation.folder import locked
from tricd_hf.evaluation.jobs import failed_row, require_videos
from tricd_hf.files import refuse_existing
from tricd_hf.progress import track
from tricd_hf.scoring.bootstrap import Bootstrap
from tricd_hf.text.language import language_named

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
    if settings.sampling == SEARCH:
        raise TriCDError("There is no question to search for yet. Leave out --sampling search.")
    tongue, clips = language_named(language), read_captions(captions)
    require_videos(clip.blank for clip in clips)
    driver = Driver.load(replace(settings, generate=True), device=device, concurrency=concurrency)
    model, errors = driver.model, dict[str, str]()

    def write(job: tuple[CaptionedClip, Sequence[QuestionSpec]]) -> None:
        """An error uses up no attempt, so the next run tries again."""
        clip, specs = job
        try:
            footage = driver.footage(clip.blank.video_file, clip.blank.start, clip.blank.end)
            with model.open(footage.video) as backend:
                writer = (Writer if settings.endpoint else LocalWriter)(model, backend)
                for spec in specs:
                    while attempts.is_open(spec) and spec.id not in errors:
                        asked = [draft.question for draft in map(attempts.accepted, specs) if draft]
                        faults = attempts.faults(spec)
                        request = DraftRequest(
                            spec, clip.caption, tongue, asked, faults, settings.seed
                        )
                        try:
                            try_once(writer, request, attempts, verify)
                        except RequestError as error:
                            errors[spec.id] = str(error)
        except (TriCDError, MemoryError, RuntimeError) as error:
            for spec in filter(attempts.is_open, specs):
                errors.setdefault(spec.id, failed_row(clip.blank, error)["error"])

    with locked(folder := out.with_suffix(".work")):
        fixed = settings.stored(*_SHOWN_TO_WRITER) | {"language": tongue.name, "verify": verify}
        attempts = AttemptLog(folder, fixed, retries)
        if out.exists() and not attempts.wrote(out):
            refuse_existing(out, overwrite)
        jobs = list(zip(clips, plan(clips, per_video, settings.seed, attempts.specs), strict=True))
        planned = [(clip, spec) for clip, specs in jobs for spec in specs]
        try:
            _run(model, write, [job for job in jobs if any(map(attempts.is_open, job[1]))])
        finally:
            drafts = [(clip, spec, attempts.accepted(spec)) for clip, spec in planned]
            questions = [_question(clip, spec, d, tongue.name) for clip, spec, d in drafts if d]
            if questions:
                attempts.write_output(out, questions)
    decided = [(clip.blank, bool(d)) for clip, spec, d in drafts if not attempts.is_open(spec)]
    faults = Counter(fault for _, spec in planned for fault in attempts.faults(spec))
    return {
        "planned": len(planned),
        "written": len(questions),
        "left_out": len(decided) - len(questions),
        "passed": len(questions) / len(decided) if decided else None,
        "interval": Bootstrap([q for q, _ in decided]).interval([float(ok) for _, ok in decided]),
        "rejected_drafts": dict(faults.most_common()),
        "answers": dict(sorted(Counter(question.answer for question in questions).items())),
        "errors": errors,
    }


def _run(model: Model, work: Callable[[Any], None], jobs: Sequence[Any]) -> None:
    """Do the jobs, on as many clips at once as the model can serve."""
    if not jobs:
        return
    if isinstance(model, ServedModel):
        done = as_finished(work, jobs, model.concurrency, model.client)
    else:
        with model.open(None):  # A model that cannot load is no fault of one clip.
            done = (result for result in map(work, jobs))
    with closing(done):
        list(track(done, "Videos", len(jobs)))


def _question(clip: CaptionedClip, spec: QuestionSpec, draft: Draft, language: str) -> Question:
    extra: dict[str, Any] = {marks.LANGUAGE: language, marks.LABEL_SOURCE: marks.MODEL_LABELLED}
    question = replace(clip.blank, **vars(spec), question=draft.question, rationale=draft.rationale)
    if isinstance(draft, ChoiceDraft):
        question = replace(question, options=draft.options(LETTERS.index(spec.answer)))
        extra |= {marks.ALSO_RIGHT: [draft.also_right]} if draft.also_right else {}
    return replace(question, extra=extra)
