"""Filling the store, video by video."""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import NamedTuple

from rich.filesize import decimal

from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import by_footage
from tricd_hf.evaluation.processes import Processes
from tricd_hf.methods.views import Original, View
from tricd_hf.policy.policy import NO_NEGATIVE, NO_POSITIVE
from tricd_hf.progress import note, track
from tricd_hf.training.environment import Environment
from tricd_hf.training.objectives import fixed_actions
from tricd_hf.training.store import Store
from tricd_hf.video.reading import Video, video_length
from tricd_hf.video.saliency_maps import saliency_model


class VideoWork(NamedTuple):
    """One video's questions, and the views to run them under."""

    questions: list[Question]
    views: list[View]


_SMALLEST_FILE = 4096  # bytes on most disks


def fill_store(environment: Environment, processes: Processes) -> None:
    """Run and store all that is known to be needed before training starts."""
    store, options = environment.store, environment.options

    def fill(job: VideoWork, video: Callable[[], Video]) -> None:
        for view in job.views:
            store.fill(job.questions, view, video())

    # All processes get the main one's answer, so that their shares fit together. Only flags pass
    # between them, since a plugin's tool cannot be pickled.
    needed = list(_needed(environment))
    flags = processes.on_main(
        lambda: [[bool(store.lacking(group, view)) for view in views] for group, views in needed]
    )
    work = [
        VideoWork(group, list(compress(views, lacks)))
        for (group, views), lacks in zip(needed, flags, strict=True)
        if any(lacks)
    ]
    processes.on_main(lambda: _require_readable(work))
    is_drawn = options.objective == "reinforce"
    if options.alpha_positive and (work or is_drawn):
        saliency_model(options.saliency_model)  # It comes first, since the paper's is gated.
    if is_drawn and processes.is_main:
        draws = options.epochs * (len(environment.train) + len(environment.validation))
        note(f"Training runs the model on {draws:,} draws, unless the store has them.")
    if not (mine := processes.share_of(work)):
        return
    done: Iterator = store.model.results(mine, lambda job: store.video(job.questions[0]), fill)
    if processes.is_main:
        note(
            f"Storing {sum(len(views) for _, views in work):,} branches of {len(work):,} videos "
            f"in {store.path}, which takes about {_size(store, work)} of disk."
        )
        done = track(done, "Storing", len(mine))
    list(done)


def _needed(environment: Environment) -> Iterator[VideoWork]:
    """The views of every action, unless actions are drawn, and for validation the controls' too."""
    options = environment.options
    negatives, positives = ([], []) if options.objective == "reinforce" else fixed_actions(options)
    if options.objective == "expected":
        positives = [{"beta": beta, "alpha_positive": 1} for beta in options.grid.betas]
    actions = [a | NO_POSITIVE for a in negatives] + [a | NO_NEGATIVE for a in positives]
    with_controls = [*actions, *({"tools": (tool,)} for tool in options.tools)]
    for questions, taken in ((environment.train, actions), (environment.validation, with_controls)):
        views = [Original(), *(view for a in taken for _, view in options.branches(a).values())]
        yield from (VideoWork(own, list(dict.fromkeys(views))) for own in by_footage(questions))


def _require_readable(work: list[VideoWork]) -> None:
    """List every broken video at once, rather than stop at each, hours into the work."""
    faults = []
    for video in dict.fromkeys(questions[0].video_file for questions, _ in work):
        try:
            video_length(video)
        except TriCDError as error:
            faults.append(str(error))
    if faults:
        raise TriCDError("\n  ".join(["Replace these videos, or remove their questions:", *faults]))


def _size(store: Store, work: list[VideoWork]) -> str:
    """A small file a view, and the originals' hidden states. The first question stands for all."""
    first, _ = work[0]
    store.fill(first, Original())
    whole, own = (store.hidden(first[0], context).numel() for context in ("prompt", "question"))
    count = sum(whole + own * (len(group) - 1) for group, views in work if Original() in views)
    files = sum(len(views) for _, views in work)
    return decimal(count * store.model.family.model.dtype.itemsize + files * _SMALLEST_FILE)
