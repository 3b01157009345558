"""`tricd build inject`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.build_flags import QuestionFile, QuestionsOut, share_of_one
from tricd_hf.cli.output import show, show_json
from tricd_hf.errors import TriCDError
from tricd_hf.files import refuse_existing


def command(
    questions: QuestionFile,
    out: QuestionsOut,
    share: Annotated[
        float, Option(help="Of the multiple-choice questions, 0..1.", callback=share_of_one)
    ] = 0.27,
    language: Annotated[str | None, Option(help="Of the option; by default each row's.")] = None,
    all_text: Annotated[str, Option(help='Your words for "All others are correct".')] = "",
    none_text: Annotated[str, Option(help='And for "None of the others is correct".')] = "",
    seed: flags.Seed = defaults.SEED,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Add "all others" and "none of the others" options that are right only by chance."""
    from tricd_hf.authoring.inject import inject
    from tricd_hf.authoring.languages import Language, language_named
    from tricd_hf.data.question_file import read_questions, write_questions

    refuse_existing(out, overwrite)
    wording = language_named(language) if language else None
    if all_text or none_text:
        if not (all_text.strip() and none_text.strip()):
            raise TriCDError("Give both --all-text and --none-text, or neither.")
        wording = Language("", (), all_text.strip(), none_text.strip())
    changed, result = inject(read_questions(questions), share, seed, language=wording)
    write_questions(out, changed)
    if as_json:
        show_json(result)
    else:
        show(*_injected(result, out))


def _injected(result: dict[str, Any], out: Path) -> list[str]:
    lines = [
        f"{out}: an option was added to {result['injected']:,} of {result['multiple_choice']:,} "
        "multiple-choice questions."
    ]
    for kind in ("all", "none"):
        if added := result[kind]["added"]:
            lines.append(
                f'"{kind}" is in {added:,}, and the answer in {result[kind]["is_answer"]:,}.'
            )
    if result["all"]["added"] < result["injected"] // 2:
        lines.append(
            '"all" can be true only where the column also_right has spare true answers. '
            'Too few rows have them, so "none" was used in its place.'
        )
    if result["already_adversarial"]:
        lines.append(
            f"{result['already_adversarial']:,} had such an option, and count as they are."
        )
    if result["unfit"]:
        lines.append(
            f"{result['unfit']:,} cannot take one: they have two options, equal options, "
            'two right ones or one like "Other", name letters, or rank their options.'
        )
    return lines
