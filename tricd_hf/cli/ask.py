"""`tricd ask`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf.cli import flags
from tricd_hf.cli.model_flags import DecodingFlags, PartFlags
from tricd_hf.cli.output import show_result
from tricd_hf.driver.messages import prompts_of
from tricd_hf.errors import TriCDError
from tricd_hf.files import refuse_existing

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


def ask(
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
    calibration: flags.Calibration = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
    *,
    decoding: DecodingFlags,
    part: PartFlags,
) -> None:
    """Answer a question about a video: plainly and with auto."""
    from tricd_hf.video.sources import open_video

    (prompt,) = prompts_of(question, options, system)
    if picture is not None:
        if decoding.endpoint:
            raise TriCDError("--picture shows what a local model saw. Leave it or --endpoint out.")
        if picture.suffix.lower() not in PICTURE_SUFFIXES:
            raise TriCDError(f"--picture {picture} must end in {', '.join(PICTURE_SUFFIXES)}.")
        refuse_existing(picture, overwrite)
    source = open_video(video)  # A bad file is found before torch is even imported.

    from tricd_hf.cli.answers import SideBySide

    driver, resolvers = decoding.load(decoding.beside_plain(), calibration)
    answers = SideBySide(driver, resolvers, driver.footage(source, part.start, part.end), prompt)
    show_result(as_json, answers.to_dict(), answers.table(), *answers.explanations())
    if picture is not None:
        answers.draw(picture)
