"""`tricd eval`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.model_flags import DecodingFlags, Template
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import RECORD, RunFolder


def eval(
    out: Annotated[
        Path, Option(help="The run is written to this folder. The same command resumes it.")
    ],
    questions: Annotated[
        str,
        Argument(
            help="Name your own file, probes, omnivchall, a benchmark, or video-toc for all seven."
        ),
    ] = "probes",
    generate: Annotated[
        bool, Option("--generate", help="Generate text and parse it, as reasoning models need.")
    ] = False,
    validation: Annotated[
        Path | None, Option(help="Fit the report's controls on this run of validation questions.")
    ] = None,
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Count questions without their video as wrong.")
    ] = False,
    no_answers: Annotated[
        bool, Option("--no-answers", help="Take questions without answers; only write the replies.")
    ] = False,
    calibration: flags.Calibration = None,
    prompt: Template = None,
    as_json: flags.Json = False,
    *,
    which: flags.QuestionFlags,
    decoding: DecodingFlags,
) -> None:
    """Run a model over questions, with plain, tricd and auto unless --method says otherwise."""
    from tricd_hf.cli.eval_results import show_replies, show_run, show_suite
    from tricd_hf.data.benchmarks.protocol import PROTOCOL
    from tricd_hf.decoding.calibration import as_calibration
    from tricd_hf.evaluation.processes import Processes
    from tricd_hf.evaluation.source import Source
    from tricd_hf.evaluation.validation import check_validation
    from tricd_hf.text.vocabulary import load_vocabulary

    suite, processes = questions.lower() == PROTOCOL, Processes()
    settings = decoding.settings(
        prompt=prompt,
        generate=generate,
        protocol=which.protocol or (PROTOCOL if suite else None),
        seed=defaults.SEED if decoding.seed is None else decoding.seed,
    )
    if suite and (validation or calibration or which.references or no_answers):
        raise TriCDError(
            "--validation, --calibration, --references and --no-answers serve one question set. "
            "`tricd report` takes the first two later."
        )
    if no_answers and (validation or calibration or which.references or which.vocabulary):
        raise TriCDError(
            "--no-answers only writes the replies. Leave out --validation, --calibration, "
            "--references and --vocabulary."
        )
    check_validation(validation)
    known = load_vocabulary(which.vocabulary)
    source = Source(questions, allow_missing, not no_answers, **which.selection())
    asked = [] if suite else source.load()
    methods = list(dict.fromkeys(decoding.methods or _default_methods(decoding, out)))
    loaded = as_calibration(calibration, methods)
    resolvers = decoding.resolvers(methods)

    from tricd_hf.evaluation.evaluator import Evaluator

    if decoding.endpoint and (generate or settings.protocol) and any(r.needs for r in resolvers):
        raise TriCDError(
            "With --endpoint, only plain and blind generate their answers. "
            "Leave out the other methods, or --generate and --protocol."
        )
    driver = decoding.driver(settings, resolvers)

    if suite:
        benchmarks, skipped = source.load_suite()
        folders = {
            one.questions: Evaluator(out / one.questions, driver, resolvers).run(one, own)
            for one, own in benchmarks.items()
        }
        if processes.is_main:
            show_suite(folders, skipped, as_json)
    else:
        check_validation(validation, asdict(driver.model.settings), asked)
        folder = Evaluator(out, driver, resolvers).run(source, asked)
        if processes.is_main and no_answers:
            show_replies(folder, as_json)
        elif processes.is_main:
            show_run(folder, validation, as_json, loaded, known)


def _default_methods(decoding: DecodingFlags, out: Path) -> list[str]:
    """A run that was begun without `auto` goes on without it."""
    if decoding.endpoint:
        return ["plain"]
    records = (*out.glob(RECORD), *out.glob(f"*/{RECORD}"))  # A suite has a folder a benchmark.
    begun = [RunFolder(record.parent) for record in records]
    without_auto = any(run.has_answers(*run.methods) and "auto" not in run.methods for run in begun)
    return ["plain", "tricd", *([] if decoding.preset or without_auto else ["auto"])]
