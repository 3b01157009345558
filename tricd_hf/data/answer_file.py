"""Files of replies: a table with `id` and `prediction`, or what lmms-eval or VLMEvalKit saved."""

import json
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tricd_hf.data import cells
from tricd_hf.data.question import Question
from tricd_hf.data.tables import claim_id, read_rows
from tricd_hf.errors import TriCDError, in_row

_REQUIRED = ("id|doc_id|index", "prediction|filtered_resps")
_BELONG = "Check that these answers belong to this question set and --split."
_PRINTED_MESSAGE = re.compile(r"""\[*\{\s*["'](?:role|content|type|generated_text)["']""")


def read_answers(path: str | Path, questions: Sequence[Question]) -> dict[str, str]:
    """Return question id -> the reply as it was written. A row with an `error` has an empty one.

    ```python
    replies = read_answers("runs/first/auto.jsonl", questions)
    ```

    Args:
        path: A table with the columns `id` and `prediction`, a sample log of lmms-eval, or a
            result file of VLMEvalKit.
        questions: What `load_questions` returned, in its order.
    """
    # The exact spelling of an id wins over one whose accents are stored in another way.
    known = {_composed(q.id): q for q in questions} | {q.id: q for q in questions}
    indexed = {str(q.extra["index"]): q for q in questions if "index" in q.extra}
    replies: dict[str, str] = {}
    seen: dict[str, int] = {}
    for number, row in read_rows(path, _REQUIRED):
        with in_row(path, number):
            if "id" in row:
                name = cells.filled(row, "id")
                question = known.get(name) or known.get(_composed(name))
                if question is None:
                    first = questions[0].id
                    raise TriCDError(
                        f"no question has the id {name!r}; the first is {first!r}. {_BELONG}"
                    )
            else:
                question = _logged_question(row, questions, known, indexed)
            claim_id(seen, question.id, number)
        reply = row["prediction"] if "prediction" in row else row["filtered_resps"]
        replies[question.id] = "" if _is_error(row.get("error")) else _reply(reply)
    return replies


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _logged_question(
    row: dict[str, Any],
    questions: Sequence[Question],
    known: dict[str, Question],
    indexed: dict[str, Question],
) -> Question:
    """A place fits any question set, so what else the row says of its question must agree."""
    column = "doc_id" if "doc_id" in row else "index"
    place = cells.filled(row, column)
    doc = row["doc"] if isinstance(row.get("doc"), dict) else row
    if column == "index" and "question" not in row:
        raise TriCDError("an index alone does not say which question it is. Name the column id.")
    question = indexed.get(place) if column == "index" else None
    question = question or known.get(str(doc.get("id", doc.get("question_id", ""))))
    if question is None:
        if not place.isdecimal() or int(place) >= len(questions):
            raise TriCDError(f"there is no question at {column} {place}, counted from 0. {_BELONG}")
        question = questions[int(place)]
    theirs, ours = (
        " ".join(_composed(str(text)).split())
        for text in (doc.get("question", ""), question.question)
    )
    target = str(row.get("target")).lower()
    labels = [label.lower() for label in question.labels]
    if (theirs not in ours and ours not in theirs) or (
        not theirs and target in labels and target != question.answer.lower()
    ):
        raise TriCDError(f"{column} {place} is not the question {question.id!r}. {_BELONG}")
    return question


def _is_error(value: Any) -> bool:
    """A table holds as text what JSON holds as false or null."""
    return bool(value) and str(value).lower() not in ("false", "0", "0.0", "none", "null", "nan")


def _reply(value: Any) -> str:
    """The text inside what `batch_decode`, a pipeline or a chat API returned."""
    if isinstance(value, str) and _PRINTED_MESSAGE.match(value):
        value = cells.structure(value)
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        if "role" in value:
            return _reply(value.get("content")) if value["role"] in ("assistant", "model") else ""
        for key in ("generated_text", "choices", "message"):
            inner = value.get(key)
            if inner and (key == "generated_text" or _has(inner, "role") or _has(inner, "message")):
                return _reply(inner)
    elif not isinstance(value, list):
        return cells.text(value)
    elif _has(value, "role"):  # A whole chat.
        return _reply(value[-1])
    elif _has(value, "type") and any("text" in part for part in value):
        # Parts of other types hold reasoning or media.
        parts = [part for part in value if part["type"] in ("text", "output_text")]
        return "".join(str(part.get("text") or "") for part in parts)
    elif len(value) == 1:
        return _reply(value[0])
    return json.dumps(value, ensure_ascii=False)


def _has(value: Any, key: str) -> bool:
    """Whether the value is an object with this key, or a list of such."""
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(item, dict) and key in item for item in items)
