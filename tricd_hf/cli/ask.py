"""`tricd ask`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf.cli import flags
from tricd_hf.cli.answers import as_dict, as_table, explanations
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.model_flags import DecodingFlags, ModelFlags, PartFlags
from tricd_hf.cli.open_video import OpenVideo
from tricd_hf.cli.output import show, show_json
from tricd_hf.driver.messages import prompts_of
from tricd_hf.errors import TriCDError
from tricd_hf.files import refuse_existing
from tricd_hf.progress import working

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


@with_groups
def command(
    video: Annotated[str, Argument(help="A video, an image, a folder of frames or a URL.")],
    question: Annotated[str, Argument(help="What you want to know about it.")],
    options: Annotated[
        list[str] | None,
        Option(
            "--option", help="An option of a multiple-choice question; repeat the flag for each."
        ),
    ] = None,
    system: Annotated[str | None, Option(help="Give the model this system prompt.")] = None,
    picture: Annotated[
        Path | None, Option(help="Draw the frames, edited frames and saliency into this PNG.")
    ] = None,
    endpoint: flags.Endpoint = None,
    calibration: flags.Calibration = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
    *,
    model: ModelFlags,
    part: PartFlags,
    decoding: DecodingFlags,
) -> None:
    """Answer a question about a video: plainly and with auto."""
    options = options or []
    (prompt,) = prompts_of(question, options, system)
    if picture is not None:
        if endpoint:
            raise TriCDError("--picture shows what a local model saw. Leave it or --endpoint out.")
        if picture.suffix.lower() not in PICTURE_SUFFIXES:
            raise TriCDError(f"--picture {picture} must end in {', '.join(PICTURE_SUFFIXES)}.")
        refuse_existing(picture, overwrite)
    methods = decoding.beside_plain(model)
    opened = OpenVideo(video, model, decoding, part, methods, endpoint, calibration)
    with working("Answering"):
        answers = opened.ask(prompt)
    if as_json:
        show_json(as_dict(answers))
    else:
        show(as_table(answers, options), *explanations(answers))
    if picture is not None:
        opened.draw(prompt, answers, picture)
