"""Is B really better than A on the same questions?"""

from collections.abc import Mapping, Sequence
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.scoring.benchmarks import Rules, rules_for
from tricd_hf.scoring.bootstrap import by_video, headline, is_established, paired_interval
from tricd_hf.scoring.descriptions import compare_descriptions
from tricd_hf.scoring.metrics import Grade, group
from tricd_hf.scoring.score import grade, split_descriptions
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
    if not described:
        return _compare_answers(graded, replies_a, replies_b, protocol)
    result = compare_descriptions(described, replies_a, replies_b, known)
    if not graded:
        return result | {key: result["descriptions"][key] for key in ("total", "videos")}
    answers = _compare_answers(graded, replies_a, replies_b, protocol)
    return answers | result | {"verdict": f"{answers['verdict']} {result['verdict']}"}


def _compare_answers(
    questions: Sequence[Question],
    replies_a: Mapping[str, str],
    replies_b: Mapping[str, str],
    protocol: str | None,
) -> dict[str, Any]:
    a, b = grade(questions, replies_a, protocol), grade(questions, replies_b, protocol)
    result = _comparison(questions, a, b, rules_for(questions, protocol))
    for grouping in ("by_task", "by_adversarial"):
        result[grouping] = {
            name: _comparison(
                [questions[row] for row in rows], [a[row] for row in rows], [b[row] for row in rows]
            )
            for name, rows in group(questions, grouping).items()
        }
    return {**result, "verdict": _verdict(result)}


def _comparison(
    questions: Sequence[Question],
    a: Sequence[Grade],
    b: Sequence[Grade],
    rules: Rules | None = None,
) -> dict[str, Any]:
    credits_a, credits_b = [item.credit for item in a], [item.credit for item in b]
    result = {
        "accuracy_a": headline(questions, credits_a, rules),
        "accuracy_b": headline(questions, credits_b, rules),
        **_change(questions, credits_a, credits_b, rules),
        "fixed": sum(x < 1 <= y for x, y in zip(credits_a, credits_b, strict=True)),
        "broken": sum(y < 1 <= x for x, y in zip(credits_a, credits_b, strict=True)),
        **{
            f"{status}_{side}": sum(item.status == status for item in grades)
            for status in ("unparsed", "missing")
            for side, grades in (("a", a), ("b", b))
        },
    }
    if rows := [row for row, question in enumerate(questions) if question.answer == "no"]:
        yes_a, yes_b = ([grades[row].parsed == "yes" for row in rows] for grades in (a, b))
        result["false_yes"] = {
            "a": sum(yes_a),
            "b": sum(yes_b),
            **_change([questions[row] for row in rows], yes_a, yes_b, None),
        }
    return result


def _change(
    questions: Sequence[Question], a: Sequence[float], b: Sequence[float], rules: Rules | None
) -> dict[str, Any]:
    low, high = paired_interval(questions, a, b, rules)
    videos = by_video(questions)
    changed = sum(any(a[row] != b[row] for row in rows) for rows in videos)
    return {
        "difference": headline(questions, b, rules) - headline(questions, a, rules),
        "interval": [low, high],
        "established": is_established([low, high], changed),
        "total": len(questions),
        "videos": len(videos),
    }


def _verdict(result: dict[str, Any]) -> str:
    points = 100 * result["difference"]
    low, high = (100 * bound for bound in result["interval"])
    size = f"{points:+.1f} points, 95% interval {low:+.1f} to {high:+.1f}"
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
        text += f" {_false_yes_sentence(false_yes)}"
    if result["missing_a"] or result["missing_b"]:
        text += (
            f" A lacks {result['missing_a']:,} replies and B {result['missing_b']:,}; "
            "they count as wrong."
        )
    return text


def _false_yes_sentence(change: dict[str, Any]) -> str:
    a, b, total = change["a"], change["b"], change["total"]
    if a == b:
        return f'False "yes" answers stayed at {a:,} of {total:,}.'
    return (
        f'False "yes" answers {"rose" if b > a else "fell"} from {a:,} to {b:,} of {total:,}, '
        f"which {'is beyond' if change['established'] else 'may be'} chance."
    )
