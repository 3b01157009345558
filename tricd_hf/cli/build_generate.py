"""`tricd build generate`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.build_flags import QuestionsOut
from tricd_hf.cli.groups import with_groups
from tricd_hf.cli.model_flags import ModelFlags
from tricd_hf.cli.output import show, show_json
from tricd_hf.errors import TriCDError

# A local model writes one field at a time. A served one writes all, and may reason first.
LOCAL_TOKENS, SERVED_TOKENS = 64, 2048


@with_groups
def command(
    captions: Annotated[Path, Argument(help="A table with the columns video and caption.")],
    out: QuestionsOut,
    language: Annotated[str, Option(help="Of the questions: a name, or a code.")] = "English",
    per_video: Annotated[int, Option(min=1, max=100, help="Questions to plan a video.")] = 8,
    retries: Annotated[int, Option(min=0, max=10, help="Further drafts after a bad one.")] = 2,
    verify: Annotated[bool, Option(help="Keep only what the writer answers as planned.")] = True,
    endpoint: Annotated[
        str | None, Option(help="Write with this server's --model; the key is TRICD_ENDPOINT_KEY.")
    ] = None,
    concurrency: Annotated[int, Option(min=1, max=256, help="Videos at a time, with it.")] = 4,
    max_new_tokens: Annotated[
        int | None,
        Option(
            min=1, help="The longest reply.", show_default=f"{LOCAL_TOKENS}; served {SERVED_TOKENS}"
        ),
    ] = None,
    seed: flags.Seed = defaults.SEED,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
    *,
    model: ModelFlags,
) -> None:
    """Have a model write balanced questions on captioned videos. The same command resumes."""
    from tricd_hf.authoring.generate import generate

    tokens = max_new_tokens or (SERVED_TOKENS if endpoint else LOCAL_TOKENS)
    result = generate(
        captions,
        out,
        model.settings(endpoint=endpoint, max_new_tokens=tokens, seed=seed),
        language=language,
        per_video=per_video,
        retries=retries,
        verify=verify,
        device=model.device,
        concurrency=concurrency,
        overwrite=overwrite,
    )
    if as_json:
        show_json(result)
    else:
        _show(result, out)
    if not result["written"]:
        raise TriCDError(
            f"No question passed, so {out} was not written. "
            "Mend any errors above, raise --retries, or use a larger --model."
        )


def _show(result: dict[str, Any], out: Path) -> None:
    from tricd_hf.display import percent, table, tally

    if result["written"]:
        show(
            f"{out}: {result['written']:,} of {result['planned']:,} planned questions, "
            f"model-labelled. Answers: {tally(result['answers'])}.",
            f"{percent(result['passed'])} passed the checks (95% interval "
            f"{' to '.join(map(percent, result['interval']))}); {result['left_out']:,} left out.",
        )
    if rejected := result["rejected_drafts"]:
        rows = [(reason, f"{count:,}") for reason, count in rejected.items()]
        show(table(("rejected, as it", "drafts"), [rows]))
    if errors := result["errors"]:
        show(
            f"Errors stopped {len(errors):,} questions. The same command tries them again:",
            *(f"  {error}" for error in list(dict.fromkeys(errors.values()))[:10]),
        )
