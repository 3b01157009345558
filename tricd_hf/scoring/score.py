"""The figures of one set of replies or of two, be they answers or descriptions."""

from collections.abc import Mapping, Sequence
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.scoring.descriptions import compare_descriptions, score_descriptions
from tricd_hf.scoring.grader import Grader
from tricd_hf.scoring.verdicts import on_accuracy, on_descriptions, on_false_yes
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
    result = score_descriptions(described, replies, known) if described else {}
    if described and not graded:
        return result | {key: result["descriptions"][key] for key in ("total", "missing", "videos")}
    return Grader(graded, protocol).score(replies) | result


def compare(
    questions: Sequence[Question],
    replies_a: Mapping[str, str],
    replies_b: Mapping[str, str],
    protocol: str | None = None,
    *,
    vocabulary: VocabularySource = None,
) -> dict[str, Any]:
    """Return what `tricd compare --json` prints: is B really better? Differences are B minus A.

    ```python
    print(compare(questions, plain_replies, auto_replies)["verdict"])
    ```

    Args:
        questions: What `load_questions` returned. Rows with an answer give the accuracy, and
            rows with `objects` give CHAIR's figures.
        replies_a: Question id -> the baseline's reply.
        replies_b: Question id -> the reply that may be better.
        protocol: "video-toc" scores a benchmark by that protocol.
        vocabulary: The things that descriptions are judged on, if not the built-in ones: a file,
            or a mapping from each thing to its other names.
    """
    graded, described = split_descriptions(questions)
    known = load_vocabulary(vocabulary)
    result = compare_descriptions(described, replies_a, replies_b, known) if described else {}
    told = [on_descriptions("B", "A", result)] if described else []
    counts = [result["descriptions"]] if described else []
    if graded or not described:
        counts.append(gain := Grader(graded, protocol).compare(replies_a, replies_b))
        told = [on_accuracy("B", "A", gain), *on_false_yes("B", "A", gain, also_fewer=True), *told]
        result = gain | result
    lacks_a, lacks_b = (sum(each[f"missing_{side}"] for each in counts) for side in "ab")
    if lacks_a or lacks_b:
        told.append(f"A lacks {lacks_a:,} replies and B {lacks_b:,}; they count as wrong or empty.")
    size = {key: counts[-1][key] for key in ("total", "videos")}
    return result | size | {"verdict": " ".join(told)}
