"""`tricd score` and `tricd compare`, which judge files of replies."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import tricd_hf
from tricd_hf.cli import flags
from tricd_hf.cli.groups import flag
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


@dataclass(frozen=True)
class ScoringFlags:
    """Which questions count, and by which rules."""

    split: flags.Split = "test"
    data_dir: flags.DataDir = None
    limit: flags.Limit = None
    protocol: str | None = flag(
        "Give video-toc to score as Video-ToC does.", shown="the authors' own rules"
    )
    vocabulary: flags.Vocabulary = None
    references: flags.References = None

    def judged(self, judge: Any, questions: str, *files: Path) -> Any:
        """What `judge`, which is `score` or `compare`, makes of the replies in `files`."""
        from tricd_hf.data.sources import load_answered

        selection = {"split": self.split, "data_dir": self.data_dir, "references": self.references}
        asked, replies = load_answered(questions, files, limit=self.limit, **selection)
        return judge(asked, *replies, self.protocol, vocabulary=self.vocabulary)


def score(
    questions: Questions,
    answers: Annotated[
        Path | None, Argument(help=_REPLIES, show_default="the question file")
    ] = None,
    *,
    scoring: ScoringFlags,
    as_json: flags.Json = False,
) -> None:
    """Score a file of replies."""
    from tricd_hf.evaluation.report.replies import score_parts

    if answers is None and not user_path(questions).is_file():
        raise TriCDError(f"Name the file of replies too: tricd score {questions} REPLIES")
    result = scoring.judged(tricd_hf.score, questions, answers or user_path(questions))
    show_result(as_json, result, *score_parts(result))


def compare(
    questions: Questions,
    a: Annotated[Path, Argument(help=_BASELINE)],
    b: Annotated[Path, Argument(help="This file holds the replies that may be better.")],
    scoring: ScoringFlags,
    as_json: flags.Json = False,
) -> None:
    """Tell whether the replies in B are really better than those in A."""
    from tricd_hf.evaluation.report.replies import comparison_parts

    result = scoring.judged(tricd_hf.compare, questions, a, b)
    show_result(as_json, result, f"A: {a}", f"B: {b}", *comparison_parts(result))
