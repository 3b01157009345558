"""A bounded choice of the questions that methods fixed or broke, grouped by video."""

from collections import defaultdict
from itertools import compress, zip_longest
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.evaluation.jobs import Row
from tricd_hf.evaluation.stored import PLAIN, StoredRun

MOST_QUESTIONS = 24
MOST_CHARACTERS = 600


def changed_questions(run: StoredRun) -> dict[str, Any]:
    """Each method's fixed and broken questions take turns, so that neither kind is hidden."""
    plain, queues = run.replies(PLAIN), []
    was_right = run.grader.credits(plain) >= 1
    changes: dict[str, dict[str, str]] = defaultdict(lambda: {PLAIN: ""})
    for method in sorted(run.contenders, key=lambda name: name != run.main):
        is_right = run.grader.credits(replies := run.replies(method)) >= 1
        for change, mask in {"fixed": is_right > was_right, "broken": is_right < was_right}.items():
            found = [q for q in compress(run.questions, mask) if q.id in plain and q.id in replies]
            queues.append(found)
            for question in found:
                changes[question.id][method] = change
    in_turn = {q.id: q for turn in zip_longest(*queues) for q in turn if q}
    videos: dict[str, dict[str, Any]] = {}
    for question in (shown := list(in_turn.values())[:MOST_QUESTIONS]):
        preview = str(run.folder.preview(question))
        video: dict[str, Any] = {"video": question.video_id, "preview": preview, "questions": []}
        videos.setdefault(preview, video)["questions"].append(
            _case(run, question, changes[question.id])
        )
    return {"total": len(changes), "shown": len(shown), "videos": list(videos.values())}


def _case(run: StoredRun, question: Question, changes: dict[str, str]) -> dict[str, Any]:
    return {
        "id": question.id,
        "question": shortened(question.question),
        "options": dict(zip(question.labels, map(shortened, question.options), strict=False)),
        "answer": question.answer,
        "tags": [tag for tag in (question.task, *question.types) if tag],
        "replies": [_reply(name, run.rows[name][question.id], changes[name]) for name in changes],
    }


def _reply(method: str, row: Row, change: str) -> dict[str, Any]:
    return {
        "method": method,
        "change": change,
        "reply": shortened(f"failed: {row['error']}" if "error" in row else row["prediction"]),
        "tools": row.get("tools", []),
        "rule": row.get("rule"),
        "questions": {name: shortened(text) for name, text in row.get("questions", {}).items()},
        "margins": row.get("margins", {}),
    }


def shortened(text: str) -> str:
    """Both ends stay, since a long reply has its answer last."""
    half = MOST_CHARACTERS // 2
    return text if len(text) <= MOST_CHARACTERS else f"{text[:half]} […] {text[-half:]}"
