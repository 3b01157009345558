"""OmniVCHall's metrics as a module of the evaluate library."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import datasets
import evaluate

# An exported copy gets only the files that this one imports by name, so all are named here.
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.scoring.metrics import grade_reply, report
from tricd_hf.text.choices import Choices  # noqa: F401
from tricd_hf.text.labels import number  # noqa: F401
from tricd_hf.text.markup import plain
from tricd_hf.text.reasoning import split_reasoning  # noqa: F401
from tricd_hf.text.replies import parse_reply

_INPUTS = """
Args:
    predictions: the model's replies as it wrote them. None counts as missing.
    references: "yes", "no" or an option's letter.
    options (optional): each question's options, so that a reply may give one by its text.
    tasks, domains (optional): one name a question, for the breakdowns.
    types (optional): a list of names a question.
    adversarial (optional): one bool a question.
    `add` takes one question's values, under the same names or as task and domain.
Returns:
    accuracy (0 to 1), correct, total, unparsed, missing, the yes/no and macro figures, and the
    same again in by_task, by_domain, by_type, by_domain_task and by_adversarial.
"""
_TEXT = datasets.Value("string")
_FEATURES = {
    "predictions": _TEXT,
    "references": _TEXT,
    "options": datasets.Sequence(_TEXT),
    "tasks": _TEXT,
    "domains": _TEXT,
    "types": datasets.Sequence(_TEXT),
    "adversarial": datasets.Value("bool"),
}
_SINGULAR = {"task": "tasks", "domain": "domains"}


# evaluate takes the first metric class that it finds here, so Metric is not imported by name.
class OmnivchallAcc(evaluate.Metric):
    """Accuracy on raw replies. One that cannot be read is wrong, and is counted."""

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=self.__doc__,
            citation="Xing et al., 2026, arXiv:2602.00559",
            inputs_description=_INPUTS,
            features=datasets.Features({**_FEATURES, "missing": datasets.Value("bool")}),
        )

    # evaluate has no optional inputs, so these three fill in what was left out.
    def add(self, *, prediction: str | None = None, reference: Any = None, **more: Any) -> None:
        """Add one reply."""
        columns = {name: [value] for name, value in more.items()}
        self.add_batch(predictions=[prediction], references=[reference], **columns)

    def add_batch(self, *, predictions: Any = None, references: Any = None, **more: Any) -> None:
        """Add several replies."""
        columns = _columns(predictions, references, more)
        if columns["references"]:
            super().add_batch(**columns)

    def compute(self, *, predictions: Any = None, references: Any = None, **more: Any) -> Any:
        """Score these replies, with all that were added since the last call."""
        if predictions is not None or references is not None or more:
            self.add_batch(predictions=predictions, references=references, **more)
        if len(self) == 0 and self.num_process == 1:
            raise TriCDError("There is nothing to score. Pass predictions and references.")
        return super().compute()

    def _compute(self, **columns: Sequence[Any]) -> dict[str, Any]:
        # Without options, the letters run to the last one that is ever right, and at least to C.
        last = max(["C", *(answer for answer in columns["references"] if len(answer) == 1)])
        unknown = ("",) * (ascii_uppercase.index(last) + 1)
        questions = [
            Question(
                id=str(row),
                question="",
                answer=answer,
                options=tuple(columns["options"][row] or (unknown if len(answer) == 1 else ())),
                task=columns["tasks"][row],
                domain=columns["domains"][row],
                types=tuple(dict.fromkeys(columns["types"][row])),
                adversarial=bool(columns["adversarial"][row]),
            )
            for row, answer in enumerate(columns["references"])
        ]
        replies = zip(columns["predictions"], columns["missing"], strict=True)
        given = [None if missing else reply for reply, missing in replies]
        result = report(questions, list(map(grade_reply, questions, given)))
        if None in columns["adversarial"]:
            result["by_adversarial"] = {}
        return result


def _columns(predictions: Any, references: Any, more: dict[str, Any]) -> dict[str, list[Any]]:
    if predictions is None or references is None:
        raise TriCDError("Pass both predictions and references.")
    given = {"predictions": predictions, "references": references}
    given |= {_SINGULAR.get(name, name): value for name, value in more.items() if value is not None}
    for name, values in given.items():
        if name not in _FEATURES:
            raise TriCDError(f"There is no input {name!r}. There are: {', '.join(_FEATURES)}.")
        if isinstance(values, str):
            raise TriCDError(f"{name} must be a list with one entry a question, not one string.")
        if len(values) != len(references):
            raise TriCDError(f"There are {len(values)} {name} for {len(references)} references.")
    columns = {name: list(given.get(name, [None] * len(references))) for name in _FEATURES}
    if not all(reply is None or isinstance(reply, str) for reply in columns["predictions"]):
        raise TriCDError("predictions must be the replies as text. Decode token ids first.")
    # evaluate refuses None in a column of text.
    columns["missing"] = [reply is None for reply in columns["predictions"]]
    for name in ("predictions", "tasks", "domains"):
        columns[name] = ["" if value is None else str(value) for value in columns[name]]
    columns["types"] = [_as_list(names) for names in columns["types"]]
    columns["options"] = [_unlettered(_as_list(options)) for options in columns["options"]]
    columns["references"] = list(map(_reference, columns["references"], columns["options"]))
    return columns


def _as_list(value: Any) -> list[str]:
    return [] if value is None else [value] if isinstance(value, str) else list(value)


def _unlettered(options: list[str]) -> list[str]:
    pairs = zip(ascii_uppercase, options, strict=False)
    if all(option.startswith((f"{letter}.", f"{letter})")) for letter, option in pairs):
        return [option[2:].strip() for option in options]
    return options


def _reference(reference: Any, options: list[str]) -> str:
    text = plain(str(reference))
    is_letter = len(text) == 1 and text.upper() in ascii_uppercase
    answer = text.upper() if is_letter and not options else parse_reply(text, options)
    if answer is None:
        expected = "one of its options" if options else "yes, no or an option's letter"
        raise TriCDError(f"The reference {reference!r} is not {expected}.")
    return answer
