"""`tricd export`"""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf.bare_names import DATASET, METRIC
from tricd_hf.cli import flags
from tricd_hf.cli.output import show_result
from tricd_hf.errors import TriCDError


def export(
    folder: Annotated[Path, Argument(help="Write the dataset and the metric below this folder.")],
    questions: Annotated[
        Path | None,
        Option(help="Export this question file, or folder of splits.", show_default="OmniVCHall"),
    ] = None,
    name: Annotated[
        str | None, Option(help="Give the dataset this name.", show_default="its source's")
    ] = None,
    data_dir: flags.DataDir = None,
    videos: Annotated[
        bool | None,
        Option(help="Download the videos too, or leave them out.", show_default="only local ones"),
    ] = None,
    push: Annotated[
        str | None,
        Option(metavar="OWNER", help="Upload both to this Hub account.", show_default="no upload"),
    ] = None,
    public: Annotated[
        bool, Option("--public", help="Let everyone see the uploads.", show_default="private")
    ] = False,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Write the dataset and the metric as they go to the Hub."""
    from tricd_hf.export import folders
    from tricd_hf.export.dataset import default_name, write_omnivchall, write_question_set
    from tricd_hf.export.metric import write_metric

    name = name or (default_name(questions) if questions else DATASET)
    if name == METRIC or not re.fullmatch(r"\w([\w.-]*\w)?", name, re.ASCII):
        raise TriCDError(f"{name!r} cannot name the dataset. Give --name letters, digits, - or _.")
    dataset, metric = folder / name, folder / METRIC
    folders.check_target(dataset, overwrite)
    # The metric holds none of the user's work, and several datasets may share it.
    folders.check_target(metric, overwrite=True)
    if questions:
        write_question_set(dataset, questions, videos is not False)
    else:
        write_omnivchall(dataset, data_dir, videos)
    write_metric(metric)
    result = {"dataset": str(dataset), "metric": str(metric)}
    if push:
        result["dataset_url"] = folders.push(dataset, push, "dataset", private=not public)
        # evaluate looks for metrics among the Hub's Spaces.
        result["metric_url"] = folders.push(metric, push, "space", private=not public)
    show_result(as_json, result, *(f"{key.replace('_', ' ')}: {v}" for key, v in result.items()))
