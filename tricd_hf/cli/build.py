"""`tricd build`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tricd_hf import defaults
from tricd_hf.authoring import summaries
from tricd_hf.cli import flags
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.model_flags import ModelFlags
from tricd_hf.cli.output import show_result
from tricd_hf.data.probes import DEFAULT_SEED, write_probes
from tricd_hf.data.question_file import read_questions, write_questions
from tricd_hf.data.splits import SPLITS
from tricd_hf.data.video_groups import video_groups
from tricd_hf.display import counted, tally
from tricd_hf.errors import TriCDError
from tricd_hf.files import refuse_existing

# A local model writes one field at a time. A served one writes all, and may reason first.
LOCAL_TOKENS, SERVED_TOKENS = 64, 2048
_TOKENS = f"{LOCAL_TOKENS}; {SERVED_TOKENS} with --endpoint"

command = Typer(help="Make a benchmark from your own videos.", no_args_is_help=True)


def _json_lines(path: Path) -> Path:
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".json") or path.is_dir():
        raise TriCDError(f"Questions are written as JSON Lines. Give --out a .jsonl, not {path}.")
    return path


def _share(share: float) -> float:
    if not 0 <= share <= 1:
        raise TriCDError(f"A share lies between 0 and 1, not at {share:g}. Write 15% as 0.15.")
    return share


QuestionFile = Annotated[Path, Argument(help="Read the questions from this file.")]
QuestionsOut = Annotated[Path, Option(help="Write this .jsonl file.", callback=_json_lines)]
Decisions = Annotated[Path, Argument(help="Read one reviewer's decisions from this table.")]


@command.command()
@with_groups
def generate(
    captions: Annotated[Path, Argument(help="Read this table of video and caption.")],
    out: QuestionsOut,
    language: Annotated[str, Option(help="Write in this language, by name or code.")] = "English",
    per_video: Annotated[int, Option(min=1, max=100, help="Plan this many questions a video.")] = 8,
    retries: Annotated[int, Option(min=0, max=10, help="Redo a bad draft this many times.")] = 2,
    verify: Annotated[bool, Option(help="Keep only what the model answers as planned.")] = True,
    max_new_tokens: Annotated[
        int | None, Option(min=1, help="Stop a reply after this many tokens.", show_default=_TOKENS)
    ] = None,
    seed: flags.Seed = defaults.SEED,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
    *,
    model: ModelFlags,
) -> None:
    """Have a model write balanced questions on captioned videos. The same command resumes."""
    from tricd_hf.authoring.generate import generate

    tokens = max_new_tokens or (SERVED_TOKENS if model.endpoint else LOCAL_TOKENS)
    settings = model.settings(max_new_tokens=tokens, seed=seed)
    result = generate(
        captions, out, settings, model.driver, language, per_video, retries, verify, overwrite
    )
    show_result(as_json, result, *summaries.generation_summary(result, out))
    if not result["written"]:
        raise TriCDError(
            f"No question passed, so {out} was not written. "
            "Mend any errors above, raise --retries, or use a larger --model."
        )


@command.command()
def inject(
    questions: QuestionFile,
    out: QuestionsOut,
    share: Annotated[
        float, Option(help="Change this share of multiple-choice questions.", callback=_share)
    ] = 0.27,
    language: Annotated[
        str | None, Option(help="Word the option in this language.", show_default="each row's own")
    ] = None,
    all_text: Annotated[str, Option(help='Write this in place of "All others are correct".')] = "",
    none_text: Annotated[str, Option(help='Write this for "None of the others is correct".')] = "",
    seed: flags.Seed = defaults.SEED,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Add "all others" and "none of the others" options that are right only by chance."""
    from tricd_hf.authoring.inject import inject
    from tricd_hf.text.language import Language, language_named

    refuse_existing(out, overwrite)
    wording = language_named(language) if language else None
    if all_text or none_text:
        if not (all_text.strip() and none_text.strip()):
            raise TriCDError("Give both --all-text and --none-text, or neither.")
        wording = Language("", (), all_text.strip(), none_text.strip())
    changed, result = inject(read_questions(questions), share, seed, language=wording)
    write_questions(out, changed)
    show_result(as_json, result, *summaries.injection_summary(result, out))


@command.command()
def review(
    questions: QuestionFile,
    out: Annotated[Path, Option(help="Write this .html page, or with --apply this .jsonl file.")],
    apply: Annotated[
        list[Path] | None, Option(help="Merge this file of decisions. Repeat the flag for several.")
    ] = None,
    sample: Annotated[
        float, Option(help="Show only this share of each task, such as 0.15.", callback=_share)
    ] = 1.0,
    seed: flags.Seed = defaults.SEED,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Write a page for accepting, correcting and rejecting questions, or merge its decisions."""
    from tricd_hf.authoring.decisions import apply_decisions, fingerprints
    from tricd_hf.authoring.review import stratified_sample, write_pages

    asked = read_questions(questions)
    if apply:
        if sample < 1:
            raise TriCDError("--sample is for writing a page. Leave it out with --apply.")
        refuse_existing(_json_lines(out), overwrite)
        kept, counts = apply_decisions(asked, apply)
        write_questions(out, kept)
        told = f"{out}: {counted(len(kept), 'question')} ({tally(counts)})."
        show_result(as_json, {"total": len(kept), **counts}, told)
    elif out.suffix.lower() in (".html", ".htm"):
        shown = stratified_sample(asked, sample, seed) if sample < 1 else asked
        pages = [str(page) for page in write_pages(shown, fingerprints(asked), out, overwrite)]
        told = f"{counted(len(shown), 'question')} to review. Open in a browser:"
        show_result(as_json, {"total": len(shown), "pages": pages}, told, *pages)
    else:
        raise TriCDError(f"Give --out an .html file, not {out}, or add --apply DECISIONS.")


@command.command()
def agreement(a: Decisions, b: Decisions, as_json: flags.Json = False) -> None:
    """Give Cohen's kappa between two reviewers, and list where they disagree."""
    from tricd_hf.authoring.agreement import agreement

    result = agreement(a, b)
    show_result(as_json, result, *summaries.agreement_summary(result))


@command.command()
def split(
    questions: QuestionFile,
    out: Annotated[Path, Option(help="Write train, validation and test.jsonl to this folder.")],
    ratio: Annotated[str, Option(help="Divide the videos as train:validation:test.")] = "7:2:1",
    seed: flags.Seed = defaults.SEED,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Divide questions into splits that share no video."""
    from tricd_hf.authoring.split import split

    files = {name: out / f"{name}.jsonl" for name in SPLITS}
    for file in files.values():
        refuse_existing(file, overwrite)
    parts, sizes, lines = split(read_questions(questions), ratio, seed), {}, []
    for name, part in parts.items():
        write_questions(files[name], part)
        sizes[name] = {"total": len(part), "videos": (videos := len(set(video_groups(part))))}
        lines.append(f"{files[name]}: questions {len(part):,}, videos {videos:,}")
    for name in files.keys() - parts.keys():  # An earlier split's file would share videos.
        files[name].unlink(missing_ok=True)
    show_result(as_json, sizes, *lines)


@command.command()
def audit(
    questions: Annotated[
        list[str], Argument(help="Audit a named set, a folder of splits, or one file a split.")
    ],
    split: flags.Split = "all",
    data_dir: flags.DataDir = None,
    as_json: flags.Json = False,
) -> None:
    """Show a question set's make-up, its shortcuts, its duplicates and its shared videos."""
    from tricd_hf.authoring.audit import audit, load_parts

    result = audit(load_parts(questions, split, data_dir))
    show_result(as_json, result, *summaries.audit_summary(result))


@command.command()
def probes(
    out: Annotated[Path, Option(help="Write the clips and the question files to this folder.")],
    seed: flags.Seed = DEFAULT_SEED,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Write the built-in probes as clips and question files of your own."""
    sizes = write_probes(out, seed, overwrite)
    lines = (f"{out / name}.jsonl: {size:,} questions" for name, size in sizes.items())
    show_result(as_json, {"folder": str(out), "questions": sizes}, *lines)
