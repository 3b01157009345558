"""Filling the store, video by video."""

from collections.abc import Sequence

from rich.filesize import decimal

from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import by_footage, read_ahead
from tricd_hf.evaluation.processes import Processes
from tricd_hf.methods.views import Original, View
from tricd_hf.progress import note, track
from tricd_hf.training import fixed
from tricd_hf.training.examples import TrainingSplits
from tricd_hf.training.grid import views_of
from tricd_hf.training.options import TrainingOptions
from tricd_hf.training.outputs import ModelOutputs
from tricd_hf.video.reading import video_length
from tricd_hf.video.saliency_maps import saliency_model

Work = list[tuple[list[Question], list[View]]]
"""For each video, its questions and the views that the store lacks for them."""


def fill_store(
    outputs: ModelOutputs, examples: TrainingSplits, options: TrainingOptions, processes: Processes
) -> None:
    """Run and store all that is known to be needed before training starts."""
    negatives, positives = fixed.candidates(options)
    if options.objective == "expected":
        positives = [options.method(beta=beta, alpha_positive=1) for beta in options.grid.betas]
    actions = views_of(negatives, "negative") + views_of(positives, "positive")
    is_drawn = options.objective == "reinforce"
    if is_drawn:
        actions = []
    controls = [view for each in options.single_tools() for _, view in each.branches().values()]
    work = _lacking(outputs, examples.train, actions, processes)
    work += _lacking(outputs, examples.validation, actions + controls, processes)
    processes.on_main(lambda: _require_readable(work))
    if options.alpha_positive and (work or is_drawn):
        saliency_model(options.saliency_model)  # It comes first, since the paper's is gated.
    if is_drawn and processes.is_main:
        draws = options.epochs * (len(examples.train) + len(examples.validation))
        note(f"Training runs the model on {draws:,} draws, unless the store has them.")
    if not work:
        return
    if mine := processes.share_of(work):
        _ = outputs.model.family  # Otherwise the reading thread would load it.
    read = read_ahead(mine, lambda each: outputs.model.read_video(each[0][0]))
    if processes.is_main:
        note(
            f"Storing {sum(len(views) for _, views in work):,} branches of {len(work):,} videos "
            f"in {outputs.store.path}, which takes about {_size(outputs, work)} of disk."
        )
        read = track(read, "Storing", len(mine))
    for (questions, views), video in read:
        for view in views:
            outputs.fill(questions, view, video.result())


def _lacking(
    outputs: ModelOutputs,
    questions: Sequence[Question],
    views: Sequence[View],
    processes: Processes,
) -> Work:
    """All processes get the main one's answer, so that their shares fit together."""
    groups, wanted = by_footage(questions), list(dict.fromkeys([Original(), *views]))
    # Only numbers pass between the processes, since a plugin's tool cannot be pickled.
    lacking = processes.on_main(
        lambda: [[n for n, view in enumerate(wanted) if outputs.lacking(g, view)] for g in groups]
    )
    return [(g, [wanted[n] for n in ns]) for g, ns in zip(groups, lacking, strict=True) if ns]


def _require_readable(work: Work) -> None:
    """List every broken video at once, rather than stop at each, hours into the work."""
    faults = []
    for video in dict.fromkeys(questions[0].video for questions, _ in work):
        assert video is not None
        try:
            video_length(video)
        except TriCDError as error:
            faults.append(str(error))
    if faults:
        raise TriCDError("\n  ".join(["Replace these videos, or remove their questions:", *faults]))


def _size(outputs: ModelOutputs, work: Work) -> str:
    """Nearly all of it is the hidden states of the originals. The first question stands for all."""
    first, _ = work[0]
    outputs.fill(first, Original())
    whole, own = (outputs.hidden(first[0], context).numel() for context in ("prompt", "question"))
    count = sum(whole + own * (len(group) - 1) for group, views in work if Original() in views)
    return decimal(count * outputs.model.family.model.dtype.itemsize)
