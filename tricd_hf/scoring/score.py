"""All the figures of one set of replies, be they answers or descriptions."""

from collections.abc import Mapping, Sequence
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.scoring.descriptions import score_descriptions
from tricd_hf.scoring.grader import Grader
from tricd_hf.text.vocabulary import VocabularySource, load_vocabulary


def split_descriptions(questions: Sequence[Question]) -> tuple[list[Question], list[Question]]:
    """The questions that are graded, and the requests for a description."""
    graded = [question for question in questions if question.kind != "description"]
    return graded, [question for question in questions if question.kind == "description"]


def score(
    questions: Sequence[Question],
    replies: Mapping[str, str],
    protocol: str | None = None,
    *,
    vocabulary: VocabularySource = None,
) -> dict[str, Any]:
    """Return what `tricd score --json` prints.

    ```python
    print(score(questions, {"1": "Yes.", "2": "B"})["accuracy"])
    ```

    Args:
        questions: What `load_questions` returned. Rows with an answer give the accuracy, and
            rows with `objects` give CHAIR's figures.
        replies: Question id -> the reply as written. Replies to other questions are left aside.
        protocol: "video-toc" scores a benchmark by that protocol.
        vocabulary: The things that descriptions are judged on, if not the built-in ones: a file,
            or a mapping from each thing to its other names.
    """
    graded, described = split_descriptions(questions)
    known = load_vocabulary(vocabulary)
    if not described:
        return Grader(graded, protocol).score(replies)
    result = score_descriptions(described, replies, known)
    if graded:
        return Grader(graded, protocol).score(replies) | result
    return result | {key: result["descriptions"][key] for key in ("total", "missing", "videos")}
