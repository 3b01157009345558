"""`tricd describe` and `tricd check`, which both give checked texts."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.text import Text
from typer import Argument, Exit, Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.model_flags import DecodingFlags, ModelFlags, PartFlags
from tricd_hf.cli.output import show_result
from tricd_hf.cli.report import show_descriptions
from tricd_hf.data.caption_file import read_captions
from tricd_hf.data.question import Question
from tricd_hf.decoding.checked_text import CheckedText
from tricd_hf.display import Shown, TextTable, clock
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.description_folder import DescriptionFolder
from tricd_hf.evaluation.folder import REPORT
from tricd_hf.evaluation.processes import Processes
from tricd_hf.methods.prompt import free_question
from tricd_hf.progress import working
from tricd_hf.text.vocabulary import load_vocabulary
from tricd_hf.video.finding import find_videos
from tricd_hf.video.stretches import check_every

if TYPE_CHECKING:
    from tricd_hf.driver.driver import Driver

_THRESHOLD = "A claim is flagged if its support, from 0 to 1, is below this."
_SOURCE = "A video, an image, a folder of frames or a URL; with --out, a table of video and text."
_TEXT = "An English text about the video; - reads it from standard input."
_THINGS = "This file replaces the built-in things: one a line, with its other names."
_OUT = "Check a table of captions into this folder. The same command resumes it."
_EVERY = (
    "Describe each stretch of so many seconds, and write WebVTT; 0 keeps a video whole. By "
    "default, only a video whose frames would be over 8 seconds apart is cut."
)


def describe(
    videos: Annotated[list[str], Argument(help="Videos, images, or folders that hold videos.")],
    out: Annotated[
        Path, Option(help="The results go to this folder. The same command resumes it.")
    ],
    prompt: Annotated[str, Option(help="The model is asked this.")] = defaults.DESCRIBE,
    every: Annotated[float | None, Option(help=_EVERY, metavar="SECONDS")] = None,
    threshold: Annotated[
        float | None, Option(help=_THRESHOLD, show_default=str(defaults.THRESHOLD))
    ] = None,
    as_json: flags.Json = False,
    *,
    decoding: DecodingFlags,
    part: PartFlags,
) -> None:
    """Describe videos, and remove or mark the words that the model cannot confirm."""
    check_every(every)
    request = free_question(prompt)
    found = [Question("", "", "", v, start=part.start, end=part.end) for v in find_videos(videos)]
    if len(set(names := decoding.methods or ["checked"])) > 1:
        raise TriCDError("`describe` takes one --method. To compare several, use `tricd eval`.")
    (resolver,) = decoding.resolvers(names)
    resolver.require_video()
    resolver = resolver.with_flags(threshold=threshold)
    if threshold is None:
        threshold = getattr(resolver.method, "threshold", defaults.THRESHOLD)
    driver = decoding.driver(decoding.settings(generate=True), [resolver])
    _fill_folder(out, driver, found, as_json, threshold, task=(request, resolver), every=every)


def check(
    video: Annotated[str, Argument(help=_SOURCE)],
    text: Annotated[str | None, Argument(help=_TEXT)] = None,
    out: Annotated[Path | None, Option(help=_OUT)] = None,
    threshold: Annotated[float, Option(help=_THRESHOLD)] = defaults.THRESHOLD,
    vocabulary: Annotated[Path | None, Option(help=_THINGS)] = None,
    as_json: flags.Json = False,
    *,
    model: ModelFlags,
    part: PartFlags,
) -> None:
    """Mark the words of a text, or of a table of captions, that the video does not bear out."""
    from tricd_hf.video.sources import open_video

    known = load_vocabulary(vocabulary)
    settings = model.settings(may_search=True)
    if out and text is None:
        captions = read_captions(Path(video), part.start, part.end)
        driver = model.driver(settings)
        return _fill_folder(out, driver, captions, as_json, threshold, vocabulary=vocabulary)
    if out or text is None:
        raise TriCDError(
            'Give a video and its text, as in `tricd check clip.mp4 "A dog runs."`, or a table of '
            "videos and captions and a folder, as in `tricd check captions.csv --out checked`."
        )
    if text == "-":
        text = sys.stdin.read().strip()
    elif "." in text and os.path.isfile(text):  # noqa: PTH113 - Path raises on a long text
        raise TriCDError(f"{text} is a file. To check its text: tricd check VIDEO - < {text}")
    source = open_video(video)  # A bad file is found before torch is even imported.
    driver = model.driver(settings)
    with working("Checking"):
        checked = driver.check(driver.footage(source, part.start, part.end), text, threshold, known)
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


def _fill_folder(
    out: Path, driver: "Driver", rows: list[Question], as_json: bool, threshold: float, **more: Any
) -> None:
    """Describe or check into `out`, and show the result. `more` goes to `Describer`."""
    from tricd_hf.evaluation.describing import Describer

    folder = DescriptionFolder(out)
    results = Describer(folder, driver, threshold, **more).run(rows)
    if Processes().is_main:
        show_descriptions(folder, results, out / REPORT, as_json)
        if all("error" in row for row in results):
            raise Exit(1)
