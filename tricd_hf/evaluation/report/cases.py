"""A bounded choice of the questions that methods fixed or broke, grouped by video."""

from itertools import zip_longest
from typing import Any

import numpy as np

from tricd_hf.evaluation.stored import PLAIN, StoredRun
from tricd_hf.scoring.grader import Grader

MOST_QUESTIONS = 24
MOST_CHARACTERS = 600


def changed_questions(run: StoredRun, grader: Grader) -> dict[str, Any]:
    """Each method's fixed and broken questions take turns, so that neither kind is hidden."""
    plain = run.replies(PLAIN)
    before = grader.credits(plain) >= 1
    changes: dict[int, dict[str, str]] = {}
    queues: list[list[int]] = []
    for method in sorted(run.contenders, key=lambda name: name != run.main):
        replies = run.replies(method)
        found: dict[str, list[int]] = {"fixed": [], "broken": []}
        for position in np.flatnonzero(before != (grader.credits(replies) >= 1)).tolist():
            name = run.questions[position].id
            if name in plain and name in replies:
                change = "broken" if before[position] else "fixed"
                found[change].append(position)
                changes.setdefault(position, {})[method] = change
        queues += found.values()
    in_turn = dict.fromkeys(n for turn in zip_longest(*queues) for n in turn if n is not None)
    videos: dict[str, dict[str, Any]] = {}
    for position in list(in_turn)[:MOST_QUESTIONS]:
        question = run.questions[position]
        preview = str(run.folder.preview(question))
        video = {"video": question.video_id, "preview": preview, "questions": []}
        videos.setdefault(preview, video)["questions"].append(
            _case(run, position, changes[position])
        )
    shown = min(len(changes), MOST_QUESTIONS)
    return {"total": len(changes), "shown": shown, "videos": list(videos.values())}


def _case(run: StoredRun, position: int, changes: dict[str, str]) -> dict[str, Any]:
    question = run.questions[position]
    replies = []
    for method, change in {PLAIN: "", **changes}.items():
        row = run.rows[method][question.id]
        reply = f"failed: {row['error']}" if "error" in row else row["prediction"]
        replies.append(
            {
                "method": method,
                "change": change,
                "reply": shortened(reply),
                "tools": row.get("tools", []),
                "rule": row.get("rule"),
                "questions": {n: shortened(q) for n, q in row.get("questions", {}).items()},
                "margins": row.get("margins", {}),
            }
        )
    return {
        "id": question.id,
        "question": shortened(question.question),
        "options": dict(zip(question.labels, map(shortened, question.options), strict=False)),
        "answer": question.answer,
        "tags": [tag for tag in (question.task, *question.types) if tag],
        "replies": replies,
    }


def shortened(text: str) -> str:
    """Both ends stay, since a long reply has its answer last."""
    half = MOST_CHARACTERS // 2
    return text if len(text) <= MOST_CHARACTERS else f"{text[:half]} […] {text[-half:]}"
