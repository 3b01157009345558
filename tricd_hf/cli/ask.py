"""`tricd ask`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich import box
from rich.table import Table
from typer import Argument, Option

from tricd_hf.cli import flags
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.model_flags import DecodingFlags, ModelFlags
from tricd_hf.cli.output import show, show_json
from tricd_hf.errors import TriCDError
from tricd_hf.files import refuse_existing
from tricd_hf.progress import working

if TYPE_CHECKING:
    from tricd_hf.decoding.answering import Answer
    from tricd_hf.evaluation.side_by_side import SideBySide

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


@with_groups
def command(
    video: Annotated[Path, Argument(help="A video file.")],
    question: Annotated[str, Argument(help="What you want to know about it.")],
    options: Annotated[
        list[str] | None, Option("--option", help="Repeat it to make the question multiple choice.")
    ] = None,
    picture: Annotated[
        Path | None, Option(help="Draw the frames, negative frames and saliency into this PNG.")
    ] = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
    *,
    model: ModelFlags,
    decoding: DecodingFlags,
) -> None:
    """Answer a question about a video, plainly and with TriCD."""
    from tricd_hf.decoding.prompts import free_question

    options = options or []
    free_question(question, options)
    if picture is not None:
        if picture.suffix.lower() not in PICTURE_SUFFIXES:
            raise TriCDError(f"--picture {picture} must end in {', '.join(PICTURE_SUFFIXES)}.")
        refuse_existing(picture, overwrite)
    asker = open_video(video, model, decoding)
    with working("Answering"):
        answers = asker.ask(question, options)
    if as_json:
        show_json(as_dict(answers))
    else:
        show(as_table(answers, options))
    if picture is not None:
        asker.draw(main_answer(answers).method, picture)


def open_video(path: Path, model: ModelFlags, decoding: DecodingFlags) -> "SideBySide":
    """Read the video first, so that a bad file is found before torch is even imported."""
    from tricd_hf.video.reading import read_video

    settings = model.settings(max_new_tokens=decoding.max_new_tokens, generate=True)
    video = read_video(path, settings.frames, fps=settings.fps, max_pixels=settings.max_pixels)

    from tricd_hf.evaluation.local import LocalModel
    from tricd_hf.evaluation.side_by_side import SideBySide

    recipes = decoding.recipes(model, ["plain", *(decoding.methods or ["tricd"])])
    local = LocalModel(settings, recipes, model.device)
    _ = local.family
    return SideBySide(local, video)


def main_answer(answers: Mapping[str, "Answer"]) -> "Answer":
    """The first method's after plain."""
    return list(answers.values())[:2][-1]


def as_dict(answers: Mapping[str, "Answer"]) -> dict[str, Any]:
    def one(answer: "Answer") -> dict[str, Any]:
        return {
            "answer": answer.text,
            "tools": answer.tools,
            "beta": answer.beta,
            "alpha_positive": answer.method.alpha_positive,
            "alpha_negative": answer.method.alpha_negative,
            "probabilities": answer.probabilities,
        }

    return one(main_answer(answers)) | {
        "plain_answer": answers["plain"].text,
        "plain_probabilities": answers["plain"].probabilities,
        "methods": {name: one(answer) for name, answer in answers.items()},
    }


def as_table(answers: Mapping[str, "Answer"], options: Sequence[str]) -> Table:
    from tricd_hf.decoding.views import Weighted

    def beta(answer: "Answer") -> str:
        views = [view for _, view in answer.method.branches().values()]
        return f"{answer.beta:.2f}" if any(isinstance(view, Weighted) for view in views) else "-"

    table = Table("", *answers, box=box.SIMPLE_HEAD, pad_edge=False)
    given = list(answers.values())
    table.add_row("answer", *(a.text if a.stopped else f"{a.text} [cut off]" for a in given))
    for label, option in zip(given[0].probabilities, options, strict=True):
        table.add_row(f"{label}. {option}", *(f"{a.probabilities[label]:.1%}" for a in given))
    table.add_section()
    table.add_row("tools", *(", ".join(a.tools) or "-" for a in given))
    table.add_row("beta", *map(beta, given))
    return table
