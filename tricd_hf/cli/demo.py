"""`tricd demo`"""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from tricd_hf.cli import flags
from tricd_hf.cli.answers import as_dict, as_table, explanations
from tricd_hf.cli.check import shown
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.model_flags import DecodingFlags, ModelFlags
from tricd_hf.cli.open_video import OpenVideo
from tricd_hf.cli.output import show, show_json
from tricd_hf.files import refuse_existing, replacing
from tricd_hf.methods.prompting import free_question
from tricd_hf.progress import working

OPEN_QUESTION = "Describe the video in one short sentence."
TEXT = "A dog plays the piano under a blue sky, with mountains behind it."


@with_groups
def command(
    out: Annotated[
        Path | None, Option(help="A folder for the clip and the picture; by default a new one.")
    ] = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
    *,
    model: ModelFlags,
    decoding: DecodingFlags,
) -> None:
    """Draw a clip, ask about it plainly, with TriCD and with auto, and check a text about it."""
    from tricd_hf.data.probes import demo_clip

    folder = out or Path(tempfile.mkdtemp(prefix="tricd-demo-"))
    clip, picture = folder / "clip.mp4", folder / "picture.png"
    for path in (clip, picture):
        refuse_existing(path, overwrite)
    methods = ["plain", *(decoding.methods or ["auto"])]
    with replacing(clip) as scratch:  # a mistaken flag leaves no clip in the next try's way
        question = demo_clip(scratch)
        opened = OpenVideo(scratch.read_bytes(), model, decoding, methods=methods)

    with working("Answering"):
        prompt = free_question(question.question, question.options)
        chosen = opened.ask(prompt)
        described = opened.ask(free_question(OPEN_QUESTION))
        checked = opened.driver.check(opened.footage, TEXT)
        opened.draw(prompt, chosen, picture)
    if as_json:
        files = {"clip": str(clip), "picture": str(picture)}
        more = {"description": as_dict(described), "check": checked.to_dict()}
        show_json(as_dict(chosen) | files | more)
        return
    show(
        f"{question.question} (The true answer is {question.answer}.)",
        as_table(chosen, question.options),
        *explanations(chosen),
        OPEN_QUESTION,
        as_table(described, ()),
        "A check of a text. (The clip has no dog and no piano.)",
        *shown(checked),
        f"The clip is {clip}, and {picture} shows what each branch saw.",
    )
