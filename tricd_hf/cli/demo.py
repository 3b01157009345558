"""`tricd demo`"""

import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from tricd_hf.cli import flags
from tricd_hf.cli.describe import shown
from tricd_hf.cli.model_flags import DecodingFlags, is_local
from tricd_hf.cli.output import show_result
from tricd_hf.files import refuse_existing, replacing
from tricd_hf.methods.prompt import free_question
from tricd_hf.progress import working

FALSE_PREMISE = "What breed is the dog?"
TEXT = "A red circle rises beside a green square."
WHEN = "When does the yellow triangle appear?"


def demo(
    out: Annotated[
        Path | None,
        Option(help="Draw the videos into this folder.", show_default="a temporary one"),
    ] = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
    *,
    decoding: Annotated[DecodingFlags, is_local],
) -> None:
    """Draw two videos; deny a false premise, mark a wrong word and find a moment in them."""
    from tricd_hf.data.probes import demo_clip, demo_film

    folder = out or Path(tempfile.mkdtemp(prefix="tricd-demo-"))
    clip, film, picture = (folder / name for name in ("clip.mp4", "film.mp4", "picture.png"))
    for path in (clip, film, picture):
        refuse_existing(path, overwrite)
    with replacing(clip) as scratch:  # A mistaken flag leaves no clip in the next try's way.
        question = demo_clip(scratch)
        driver, resolvers = decoding.load(decoding.beside_plain())
    with replacing(film) as scratch:
        start, end = demo_film(scratch)

    from tricd_hf.cli.answers import SideBySide

    footage = driver.footage(clip)
    ask = partial(SideBySide, driver, resolvers)
    chosen = ask(footage, free_question(question.question, question.options))
    denied = ask(footage, free_question(FALSE_PREMISE))
    with working("Checking"):
        checked = driver.check(footage, TEXT)
        chosen.draw(picture)
    found = ask(driver.footage(film), free_question(WHEN))
    files = {"clip": str(clip), "film": str(film), "picture": str(picture)}
    more = {"premise": denied.to_dict(), "check": checked.to_dict(), "when": found.to_dict()}
    show_result(
        as_json,
        chosen.to_dict() | files | more,
        f"{question.question} (The true answer is {question.answer}.)",
        chosen.table(),
        *chosen.explanations(),
        f"\n{FALSE_PREMISE} (There is none.)",
        denied.table(),
        "A check of a caption. (The square is blue.)",
        *shown(checked),
        f"\n{WHEN} (It is there from second {start:.0f} to second {end:.0f} of {film.name}.)",
        found.table(),
        *found.remarks(),
        f"\nThe videos are {clip} and {film}, and {picture} has the mirrored frames.",
    )
