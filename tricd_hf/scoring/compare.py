"""Is B really better than A on the same questions?"""

from collections.abc import Mapping, Sequence
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.display import gain_in_words
from tricd_hf.scoring.descriptions import compare_descriptions, trend
from tricd_hf.scoring.grader import Grader
from tricd_hf.scoring.score import split_descriptions
from tricd_hf.text.vocabulary import VocabularySource, load_vocabulary


def compare(
    questions: Sequence[Question],
    replies_a: Mapping[str, str],
    replies_b: Mapping[str, str],
    protocol: str | None = None,
    *,
    vocabulary: VocabularySource = None,
) -> dict[str, Any]:
    """Return what `tricd compare --json` prints. Differences are B minus A.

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
    if described and not graded:
        return result | {key: result["descriptions"][key] for key in ("total", "videos")}
    answers = Grader(graded, protocol).compare(replies_a, replies_b)
    verdict = f"{_verdict(answers)} {result.get('verdict', '')}".rstrip()
    return answers | result | {"verdict": verdict}


def _verdict(result: dict[str, Any]) -> str:
    points, (low, high), size = result["difference"], result["interval"], gain_in_words(result)
    change = "gain" if points > 0 else "loss" if points < 0 else "difference"
    if result["established"]:
        text = (
            f"B is {'better' if low > 0 else 'worse'} than A: the {change} is established ({size})."
        )
    elif low > 0 or high < 0:
        text = f"The {change} is not established: too few videos differ ({size})."
    else:
        text = f"{'The' if points else 'A'} {change} is not established: it may be chance ({size})."
    if false_yes := result.get("false_yes"):
        b = f"{false_yes['b']:,} of {false_yes['total']:,}"
        text += " " + trend('False "yes" answers', f"{false_yes['a']:,}", b, false_yes)
    if result["missing_a"] or result["missing_b"]:
        text += (
            f" A lacks {result['missing_a']:,} replies and B {result['missing_b']:,}; "
            "they count as wrong."
        )
    return text
