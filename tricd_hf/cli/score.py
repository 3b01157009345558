"""`tricd score`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from tricd_hf.cli import flags
from tricd_hf.cli.output import show_result
from tricd_hf.errors import TriCDError
from tricd_hf.files import user_path


def command(
    questions: flags.Questions,
    answers: Annotated[
        Path | None,
        Argument(
            help="The replies are a table with the columns id and prediction, or what lmms-eval or "
            "VLMEvalKit saved.",
            show_default="the question file",
        ),
    ] = None,
    split: flags.Split = "test",
    data_dir: flags.DataDir = None,
    limit: flags.Limit = None,
    protocol: flags.Protocol = None,
    vocabulary: flags.Vocabulary = None,
    references: flags.References = None,
    as_json: flags.Json = False,
) -> None:
    """Score a file of replies."""
    from tricd_hf.data.sources import load_answered
    from tricd_hf.evaluation.report.replies import score_parts
    from tricd_hf.scoring.score import score

    if answers is None and not user_path(questions).is_file():
        raise TriCDError(f"Name the file of replies too: tricd score {questions} REPLIES")
    files = [answers or user_path(questions)]
    asked, [replies] = load_answered(
        questions, files, split=split, data_dir=data_dir, limit=limit, references=references
    )
    result = score(asked, replies, protocol, vocabulary=vocabulary)
    show_result(as_json, result, *score_parts(result))
