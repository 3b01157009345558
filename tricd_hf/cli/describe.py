"""`tricd describe`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.model_flags import DecodingFlags, ModelFlags, PartFlags
from tricd_hf.cli.report import show_descriptions
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.description_folder import DescriptionFolder
from tricd_hf.evaluation.folder import REPORT
from tricd_hf.evaluation.processes import Processes
from tricd_hf.methods.prompting import free_question
from tricd_hf.video.finding import find_videos
from tricd_hf.video.stretches import check_every

if TYPE_CHECKING:
    from tricd_hf.driver.settings import Settings

THRESHOLD_HELP = "A claim is flagged if its support, from 0 to 1, is below this."
_EVERY = (
    "Describe each stretch of so many seconds, and write WebVTT; 0 keeps a video whole. By "
    "default, only a video whose frames would be over 8 seconds apart is cut."
)


@with_groups
def command(
    videos: Annotated[list[str], Argument(help="Videos, images, or folders that hold videos.")],
    out: Annotated[
        Path, Option(help="The results go to this folder. The same command resumes it.")
    ],
    prompt: Annotated[str, Option(help="The model is asked this.")] = defaults.DESCRIBE,
    every: Annotated[float | None, Option(help=_EVERY, metavar="SECONDS")] = None,
    threshold: Annotated[
        float | None, Option(help=THRESHOLD_HELP, show_default=str(defaults.THRESHOLD))
    ] = None,
    endpoint: flags.Endpoint = None,
    as_json: flags.Json = False,
    *,
    model: ModelFlags,
    part: PartFlags,
    decoding: DecodingFlags,
) -> None:
    """Describe videos, and remove or mark the words that the model cannot confirm."""
    check_every(every)
    request = free_question(prompt)
    found = [Question("", "", "", v, start=part.start, end=part.end) for v in find_videos(videos)]
    if len(set(names := decoding.methods or ["checked"])) > 1:
        raise TriCDError("`describe` takes one --method. To compare several, use `tricd eval`.")
    (resolver,) = decoding.resolvers(model, names)
    resolver.require_video()
    resolver = resolver.with_threshold(threshold)
    if threshold is None:
        threshold = getattr(resolver.method, "threshold", defaults.THRESHOLD)
    longest, task = decoding.max_new_tokens, (request, resolver)
    settings = model.settings(endpoint=endpoint, max_new_tokens=longest, generate=True)
    fill_folder(out, found, settings, model, as_json, threshold=threshold, task=task, every=every)


def fill_folder(
    out: Path,
    questions: list[Question],
    settings: "Settings",
    model: ModelFlags,
    as_json: bool,
    **options: Any,
) -> None:
    """Describe or check into `out`, and show the result. `options` are those of `Describer`."""
    from tricd_hf.driver.checking import validate_threshold
    from tricd_hf.driver.driver import Driver
    from tricd_hf.evaluation.describing import Describer

    validate_threshold(options["threshold"])
    processes, folder = Processes(), DescriptionFolder(out)
    resolvers = options.get("task", ())[1:]
    driver = Driver.load(settings, resolvers, device=processes.device(model.device))
    rows = Describer(folder, driver, **options).run(questions)
    if processes.is_main:
        show_descriptions(folder, rows, out / REPORT, as_json)
        if all("error" in row for row in rows):
            raise Exit(1)
