"""Filling the store, video by video, after saying what that will take."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from rich.filesize import decimal

from tricd_hf.data.question import Question
from tricd_hf.decoding.prompts import reply_labels
from tricd_hf.decoding.session import Session
from tricd_hf.decoding.views import Original, Perturbed, View
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import by_footage, read_ahead
from tricd_hf.evaluation.processes import Processes
from tricd_hf.progress import track
from tricd_hf.training.evidence import ModelEvidence
from tricd_hf.video.reading import video_length
from tricd_hf.video.tools import TemporalTool

_LOGITS_BYTES = 110  # of one question in one view, with their entry in the file's header


@dataclass(frozen=True)
class Need:
    """The views that one video's questions lack."""

    questions: list[Question]
    views: list[View]


def needs(
    evidence: ModelEvidence, questions: Sequence[Question], views: Sequence[View]
) -> list[Need]:
    wanted = list(dict.fromkeys([Original(), *views]))
    found = [
        Need(group, [view for view in wanted if evidence.lacking(group, view)])
        for group in by_footage(questions)
    ]
    return [need for need in found if need.views]


def require_readable(work: Sequence[Need]) -> None:
    """List every broken video at once, rather than stop at each, hours into the work."""
    faults = []
    for video in dict.fromkeys(need.questions[0].video for need in work):
        assert video is not None
        try:
            video_length(video)
        except TriCDError as error:
            faults.append(str(error))
    if faults:
        raise TriCDError("\n  ".join(["Replace these videos, or remove their questions:", *faults]))


def fill(evidence: ModelEvidence, work: Sequence[Need], processes: Processes) -> None:
    if not work:
        return
    mine = processes.share_of(work)
    read = read_ahead(mine, lambda need: evidence.model.settings.read_video(need.questions[0]))
    for need, video in track(read, "Storing", len(mine)) if processes.is_main else read:
        for view in need.views:
            evidence.fill(need.questions, view, video.result())


def estimate(
    evidence: ModelEvidence,
    work: Sequence[Need],
    training: Sequence[Question],
    draws: int,
    processes: int,
) -> str:
    """From the time that the first video's original branch takes.

    `draws` is how many more times training itself may run the model.
    """
    questions = work[0].questions if work else by_footage(training)[0]
    settings = evidence.model.settings
    if evidence.model.device != "cpu":  # a GPU's first pass is far slower than the rest
        trial = Session(
            evidence.model.family, settings.read_video(questions[0]), settings.max_pixels
        )
        trial.read(
            [trial.prompt(settings.text(questions[0]), reply_labels(questions[0]))], Original()
        )
    session = evidence.session(questions[0])
    assert session.video is not None
    prompts = [session.prompt(settings.text(q), reply_labels(q)) for q in questions]
    start = time.perf_counter()
    features = session.video.features.cpu()
    encoding = time.perf_counter() - start
    session.read(prompts, Original())
    prefix, each = prompts[0].question_start, sum(len(p.suffix) for p in prompts) / len(prompts)
    per_token = (time.perf_counter() - start - encoding) / (prefix + each * len(prompts))

    in_pairs = len(session.video.clip.pixels) > session.video.clip.grid[0]

    def encodes(view: View) -> bool:
        tools = view.tools if isinstance(view, Perturbed) else ()
        return any(in_pairs or not isinstance(tool, TemporalTool) for tool in tools)

    seconds = stored_tokens = 0.0
    for need in work:
        tokens = prefix + each * len(need.questions)
        seconds += encoding * (1 + sum(map(encodes, need.views)))
        seconds += per_token * tokens * len(need.views)
        stored_tokens += tokens * (Original() in need.views)
    logits = _LOGITS_BYTES * sum(len(need.questions) * len(need.views) for need in work)
    size = decimal(round(stored_tokens * features.shape[-1] * features.element_size()) + logits)
    text = (
        f"Storing {sum(len(need.views) for need in work):,} branches of {len(work):,} videos in "
        f"{evidence.store.path} will take about {_clock(seconds / processes)} and {size} of disk."
    )
    sentences = [text] if work else []
    if draws:
        drawing = draws * (encoding + 2 * per_token * (prefix + each))
        sentences.append(f"Training runs the model on {draws:,} draws: about {_clock(drawing)}.")
    return " ".join(sentences)


def _clock(seconds: float) -> str:
    return f"{timedelta(seconds=round(seconds))} (h:mm:ss)"
