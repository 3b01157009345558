"""`tricd check`"""

import os
import sys
from pathlib import Path
from typing import Annotated

from rich.text import Text
from typer import Argument, Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.describe import THRESHOLD_HELP, fill_folder
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.model_flags import ModelFlags, PartFlags
from tricd_hf.cli.open_video import OpenVideo
from tricd_hf.cli.output import show_result
from tricd_hf.data.caption_file import read_captions
from tricd_hf.decoding.checked_text import CheckedText
from tricd_hf.display import Shown, TextTable, clock
from tricd_hf.errors import TriCDError
from tricd_hf.progress import working
from tricd_hf.text.vocabulary import load_vocabulary

_SOURCE = "A video, an image, a folder of frames or a URL; with --out, a table of video and text."
_TEXT = "An English text about the video; - reads it from standard input."
_THINGS = "This file replaces the built-in things: one a line, with its other names."
_OUT = "Check a table of captions into this folder. The same command resumes it."


@with_groups
def command(
    video: Annotated[str, Argument(help=_SOURCE)],
    text: Annotated[str | None, Argument(help=_TEXT)] = None,
    out: Annotated[Path | None, Option(help=_OUT)] = None,
    threshold: Annotated[float, Option(help=THRESHOLD_HELP)] = defaults.THRESHOLD,
    vocabulary: Annotated[Path | None, Option(help=_THINGS)] = None,
    endpoint: flags.Endpoint = None,
    as_json: flags.Json = False,
    *,
    model: ModelFlags,
    part: PartFlags,
) -> None:
    """Mark the words of a text, or of a table of captions, that the video does not bear out."""
    known = load_vocabulary(vocabulary)
    if out and text is None:
        captions = read_captions(Path(video), part.start, part.end)
        settings = model.settings(endpoint=endpoint, may_search=True)
        options = {"threshold": threshold, "vocabulary": vocabulary}
        return fill_folder(out, captions, settings, model, as_json, **options)
    if out or text is None:
        raise TriCDError(
            'Give a video and its text, as in `tricd check clip.mp4 "A dog runs."`, or a table of '
            "videos and captions and a folder, as in `tricd check captions.csv --out checked`."
        )
    if text == "-":
        text = sys.stdin.read().strip()
    elif "." in text and os.path.isfile(text):  # noqa: PTH113 - Path raises on a long text
        raise TriCDError(f"{text} is a file. To check its text: tricd check VIDEO - < {text}")
    opened = OpenVideo(video, model, part=part, endpoint=endpoint)
    with working("Checking"):
        checked = opened.driver.check(opened.footage, text, threshold, known)
    return show_result(as_json, checked.to_dict(), *shown(checked))


def shown(checked: CheckedText) -> list[Shown]:
    """The text with its marks, each claim's support, and the result in a sentence."""
    text = Text(checked.marked())
    text.highlight_words([f"[{claim.text}?]" for claim in checked.flagged], "bold red")
    rows = [
        [c.text, c.kind, f"{c.support:.2f}", "" if c.time is None else clock(c.time)]
        for c in checked.claims
    ]
    claims = [TextTable(["claim", "kind", "support", "time"], [rows])] if rows else []
    return [text, *claims, "", checked.summary, *checked.notes]
