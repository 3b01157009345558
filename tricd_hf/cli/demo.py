"""`tricd demo`"""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from tricd_hf.cli import flags
from tricd_hf.cli.answers import as_dict, as_table, explanations, remarks
from tricd_hf.cli.check import shown
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.model_flags import DecodingFlags, ModelFlags
from tricd_hf.cli.open_video import OpenVideo
from tricd_hf.cli.output import show_result
from tricd_hf.files import refuse_existing, replacing
from tricd_hf.methods.prompting import free_question
from tricd_hf.progress import working

FALSE_PREMISE = "What breed is the dog?"
TEXT = "A red circle rises beside a green square."
WHEN = "When does the yellow triangle appear?"


@with_groups
def command(
    out: Annotated[
        Path | None,
        Option(help="Draw the videos into this folder.", show_default="a temporary one"),
    ] = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
    *,
    model: ModelFlags,
    decoding: DecodingFlags,
) -> None:
    """Draw two videos; deny a false premise, mark a wrong word and find a moment in them."""
    from tricd_hf.data.probes import demo_clip, demo_film

    folder = out or Path(tempfile.mkdtemp(prefix="tricd-demo-"))
    clip, film, picture = (folder / name for name in ("clip.mp4", "film.mp4", "picture.png"))
    for path in (clip, film, picture):
        refuse_existing(path, overwrite)
    methods = decoding.beside_plain(model)
    with replacing(clip) as scratch:  # A mistaken flag leaves no clip in the next try's way.
        question = demo_clip(scratch)
        opened = OpenVideo(scratch.read_bytes(), model, decoding, methods=methods)
    with replacing(film) as scratch:
        start, end = demo_film(scratch)

    with working("Answering"):
        prompt = free_question(question.question, question.options)
        chosen, denied = opened.ask(prompt), opened.ask(free_question(FALSE_PREMISE))
        checked = opened.driver.check(opened.footage, TEXT)
        opened.draw(prompt, chosen, picture)
    opened.footage = opened.driver.footage(film)
    found = opened.ask(free_question(WHEN))
    files = {"clip": str(clip), "film": str(film), "picture": str(picture)}
    more = {"premise": as_dict(denied), "check": checked.to_dict(), "when": as_dict(found)}
    show_result(
        as_json,
        as_dict(chosen) | files | more,
        f"{question.question} (The true answer is {question.answer}.)",
        as_table(chosen, question.options),
        *explanations(chosen),
        f"\n{FALSE_PREMISE} (There is none.)",
        as_table(denied, ()),
        "A check of a caption. (The square is blue.)",
        *shown(checked),
        f"\n{WHEN} (It is there from second {start:.0f} to second {end:.0f} of {film.name}.)",
        as_table(found, ()),
        *remarks(found),
        f"\nThe videos are {clip} and {film}, and {picture} has the mirrored frames.",
    )
