"""`tricd score` and `tricd compare`, which judge files of replies."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import tricd_hf
from tricd_hf.cli import flags
from tricd_hf.cli.output import show_result
from tricd_hf.errors import TriCDError
from tricd_hf.files import user_path

Questions = Annotated[
    str,
    Argument(help="Name a question file of your own, omnivchall, probes, or a public benchmark."),
]
_REPLIES = (
    "The replies are a table with the columns id and prediction, or what lmms-eval or "
    "VLMEvalKit saved."
)
_BASELINE = "This file holds the baseline's replies, as for `tricd score`."


def score(
    questions: Questions,
    answers: Annotated[
        Path | None, Argument(help=_REPLIES, show_default="the question file")
    ] = None,
    *,
    which: flags.QuestionFlags,
    as_json: flags.Json = False,
) -> None:
    """Score a file of replies."""
    from tricd_hf.evaluation.report.replies import score_parts

    if answers is None and not user_path(questions).is_file():
        raise TriCDError(f"Name the file of replies too: tricd score {questions} REPLIES")
    result = _judged(tricd_hf.score, which, questions, answers or user_path(questions))
    show_result(as_json, result, *score_parts(result))


def compare(
    questions: Questions,
    a: Annotated[Path, Argument(help=_BASELINE)],
    b: Annotated[Path, Argument(help="This file holds the replies that may be better.")],
    which: flags.QuestionFlags,
    as_json: flags.Json = False,
) -> None:
    """Tell whether the replies in B are really better than those in A."""
    from tricd_hf.evaluation.report.replies import comparison_parts

    result = _judged(tricd_hf.compare, which, questions, a, b)
    show_result(as_json, result, f"A: {a}", f"B: {b}", *comparison_parts(result))


def _judged(judge: Any, which: flags.QuestionFlags, source: str, *files: Path) -> Any:
    """What `score` or `compare` makes of the replies in `files`, which may go on beyond --limit."""
    asked = tricd_hf.load_questions(source, **which.selection())
    # The whole set comes first, since a log of lmms-eval names a question by its place in it.
    unlimited: dict[str, Any] = which.selection() | {"limit": None}
    whole = tricd_hf.load_questions(source, **unlimited) if which.limit else []
    replies = [tricd_hf.read_answers(file, whole + asked) for file in files]
    return judge(asked, *replies, which.protocol, vocabulary=which.vocabulary)
