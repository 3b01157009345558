"""`tricd check`"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from typer import Argument, Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.loading import model_and_video
from tricd_hf.cli.model_flags import ModelFlags
from tricd_hf.cli.output import show, show_json
from tricd_hf.errors import TriCDError
from tricd_hf.progress import working
from tricd_hf.text.vocabulary import load_vocabulary

if TYPE_CHECKING:
    from tricd_hf.decoding.checked_text import CheckedText

THRESHOLD_HELP = "Flag a thing whose support is below this, 0..1."


@with_groups
def command(
    video: Annotated[str, Argument(help="A video, an image, a folder of frames or a URL.")],
    text: Annotated[
        str, Argument(help="An English text about it; - reads it from standard input.")
    ],
    threshold: Annotated[float, Option(help=THRESHOLD_HELP)] = defaults.THRESHOLD,
    vocabulary: Annotated[
        Path | None, Option(help="Your own things to look for: one a line, with its other names.")
    ] = None,
    endpoint: flags.Endpoint = None,
    as_json: flags.Json = False,
    *,
    model: ModelFlags,
) -> None:
    """Mark the things in a text that the model does not see in the video."""
    from tricd_hf.decoding.checking import check, validate_text
    from tricd_hf.methods.checked import validate_threshold

    validate_threshold(threshold)
    if text == "-":
        text = sys.stdin.read().strip()
    elif "." in text and os.path.isfile(text):  # noqa: PTH113 - Path raises on a long text
        raise TriCDError(f"{text} is a file. To check its text: tricd check VIDEO - < {text}")
    validate_text(text)
    known, settings = load_vocabulary(vocabulary), model.settings(endpoint=endpoint)
    engine, frames = model_and_video(settings, video, list, model.device)
    backend = engine.open(frames)
    with working("Checking"):
        checked = check(backend, text, len(frames.frames), threshold, known)
    if as_json:
        show_json(checked.to_dict())
    else:
        show(*shown(checked))


def shown(checked: "CheckedText") -> list[RenderableType]:
    """The text with its marks, each thing's support, and the result in a sentence."""
    text = Text(checked.marked())
    text.highlight_words([f"[{claim.text}?]" for claim in checked.flagged], "bold red")
    if not checked.claims:
        return [text, checked.summary]
    table = Table("thing", "support", "", box=box.SIMPLE_HEAD, pad_edge=False)
    for name, claim in {claim.text.lower(): claim for claim in checked.claims}.items():
        table.add_row(name, f"{claim.support:.2f}", "not seen" if claim.flagged else "")
    return [text, table, f"{checked.summary} Colours, counts, places and actions are not checked."]
