"""Several methods' answers to one question, as a table or as JSON."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Table

from tricd_hf.display import clock

if TYPE_CHECKING:
    from tricd_hf.decoding.answer import Answer

MOST_QUESTIONS = 4


def as_dict(answers: Mapping[str, "Answer"]) -> dict[str, Any]:
    """It leads with the first method after plain."""
    settings = ("beta", "alpha_positive", "alpha_negative")
    methods = {
        method: {"answer": a.text, **a.to_dict(), **{name: getattr(a, name) for name in settings}}
        for method, a in answers.items()
    }
    return list(methods.values())[:2][-1] | {
        "plain_answer": answers["plain"].text,
        "plain_probabilities": answers["plain"].probabilities,
        "methods": methods,
    }


def as_table(answers: Mapping[str, "Answer"], options: Sequence[str]) -> Table:
    def text(answer: "Answer") -> str:
        if answer.checked:
            return answer.checked.marked()
        return answer.text if answer.stopped else f"{answer.text} [cut off]"

    table = Table("", *answers, box=box.SIMPLE_HEAD, pad_edge=False)
    given = list(answers.values())
    table.add_row("answer", *map(text, given))
    names = dict(zip(ascii_uppercase, options, strict=False))
    for label in dict.fromkeys(label for answer in given for label in answer.probabilities):
        shares = (
            f"{a.probabilities[label]:.1%}" if label in a.probabilities else "-" for a in given
        )
        table.add_row(f"{label}. {names[label]}" if names else label, *shares)
    # Only the paper's methods have tools and a beta of their own.
    rows: dict[str, list[Any]] = {
        "rule": [answer.rule for answer in given],
        "tools": [not answer.rule and ", ".join(answer.tools) for answer in given],
        "beta": [_is_weighted(answer) and f"{answer.beta:.2f}" for answer in given],
    }
    for name, cells in rows.items():
        if any(cells):
            table.add_row(name, *(cell or "-" for cell in cells))
    return table


def explanations(answers: Mapping[str, "Answer"]) -> list[str]:
    """The first few other questions that each method asked, with their margins, and all notes."""
    lines = []
    for name, answer in answers.items():
        if answer.reasoning:
            lines.append(f"{name} reasoned: {answer.reasoning}")
        if answer.checked:
            lines.append(f"{name}: {answer.checked.summary}")
        asked = {
            " ".join(text.split()): None
            for b, text in answer.questions.items()
            if b in answer.margins and not b.startswith("unrelated")
        }
        lines += [f"{name} also asked: {text}" for text in list(asked)[:MOST_QUESTIONS]]
        if len(asked) > MOST_QUESTIONS:
            lines.append("--json has its other questions, and their margins.")
    return lines + remarks(answers)


def remarks(answers: Mapping[str, "Answer"]) -> list[str]:
    """The frames' times and the notes, each once, with the methods that it concerns."""
    owners: dict[str, list[str]] = {}
    for name, answer in answers.items():
        seen = [f"Saw frames at {', '.join(map(clock, answer.times))}."] if answer.times else []
        for remark in (*seen, *answer.notes):
            owners.setdefault(remark, []).append(name)
    return [f"{', '.join(names)}: {remark}" for remark, names in owners.items()]


def _is_weighted(answer: "Answer") -> bool:
    return any(hasattr(view, "beta") for view in answer.views.values())
