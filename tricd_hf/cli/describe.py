"""`tricd describe`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.check import THRESHOLD_HELP
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.loading import model_for
from tricd_hf.cli.model_flags import DecodingFlags, ModelFlags
from tricd_hf.cli.output import show, show_json
from tricd_hf.display import counted
from tricd_hf.errors import TriCDError
from tricd_hf.methods.prompting import free_question
from tricd_hf.progress import note
from tricd_hf.video.finding import find_videos

MOST_SHOWN = 10


@with_groups
def command(
    videos: Annotated[list[Path], Argument(help="Videos, images, or folders that hold videos.")],
    out: Annotated[Path, Option(help="The folder for the results. The same command resumes it.")],
    prompt: Annotated[str, Option(help="What to ask of each video.")] = defaults.DESCRIBE,
    threshold: Annotated[
        float | None, Option(help=THRESHOLD_HELP, show_default=str(defaults.THRESHOLD))
    ] = None,
    endpoint: flags.Endpoint = None,
    as_json: flags.Json = False,
    *,
    model: ModelFlags,
    decoding: DecodingFlags,
) -> None:
    """Describe videos, and mark the things that the model named but does not see."""
    request, files = free_question(prompt), find_videos(videos)
    names = decoding.methods or ["plain" if endpoint else "checked"]
    if len(set(names)) > 1:
        raise TriCDError("`describe` takes one --method. To compare several, use `tricd eval`.")

    from tricd_hf.backends.local.refusals import refuse_blind
    from tricd_hf.decoding.checking import CheckedText
    from tricd_hf.evaluation.describing import REPORT, ROWS, describe_videos
    from tricd_hf.evaluation.processes import Processes
    from tricd_hf.methods.checked import Checked, validate_threshold

    (resolver,) = decoding.resolvers(model, names)
    refuse_blind(resolver)
    if threshold is None:
        threshold = (resolver.method if isinstance(resolver.method, Checked) else Checked).threshold
    validate_threshold(threshold)
    if isinstance(resolver.method, Checked):
        resolver = replace(resolver, method=replace(resolver.method, threshold=threshold))
    settings = model.settings(
        endpoint=endpoint, max_new_tokens=decoding.max_new_tokens, generate=True
    )
    processes = Processes()
    engine = model_for(settings, [resolver], processes.device(model.device))
    rows = describe_videos(files, engine, request, threshold, out)
    if not processes.is_main:
        return
    failed = [row for row in rows if "error" in row]
    described = [row for row in rows if "error" not in row]
    flagged = sum(any(claim["flagged"] for claim in row["claims"]) for row in described)
    for row in failed[:MOST_SHOWN]:
        note(f"{Path(row['video']).name} failed: {row['error']}")
    if as_json:
        paths = {"descriptions": str(out / ROWS), "report": str(out / REPORT)}
        show_json({"videos": len(rows), "failed": len(failed), "flagged": flagged, **paths})
    else:
        for row in described if len(described) <= MOST_SHOWN else ():
            checked = CheckedText.from_dict(row)
            cut = "" if row["stopped"] else " [cut off]"
            show(row["video"], checked.marked() + cut, checked.summary, "")
        show(
            f"{counted(len(rows), 'video')}: {len(failed):,} failed, and {flagged:,} with a "
            f"flagged thing. See {out / REPORT} and {out / ROWS}."
        )
    if not described:
        raise Exit(1)
