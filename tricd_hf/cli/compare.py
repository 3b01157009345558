"""`tricd compare`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from tricd_hf.cli import flags
from tricd_hf.cli.output import show_result


def command(
    questions: flags.Questions,
    a: Annotated[
        Path, Argument(help="This file holds the baseline's replies, as for `tricd score`.")
    ],
    b: Annotated[Path, Argument(help="This file holds the replies that may be better.")],
    split: flags.Split = "test",
    data_dir: flags.DataDir = None,
    limit: flags.Limit = None,
    protocol: flags.Protocol = None,
    vocabulary: flags.Vocabulary = None,
    references: flags.References = None,
    as_json: flags.Json = False,
) -> None:
    """Tell whether the replies in B are really better than those in A."""
    from tricd_hf.data.sources import load_answered
    from tricd_hf.evaluation.report.replies import comparison_parts
    from tricd_hf.scoring.compare import compare

    asked, (replies_a, replies_b) = load_answered(
        questions, [a, b], split=split, data_dir=data_dir, limit=limit, references=references
    )
    result = compare(asked, replies_a, replies_b, protocol, vocabulary=vocabulary)
    show_result(as_json, result, f"A: {a}", f"B: {b}", *comparison_parts(result))
