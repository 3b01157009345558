"""Run folders made from known logits, with no model."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from tricd_hf.data.question import TYPES, Question
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.evaluation.jobs import by_footage

SETTINGS = {"model": "lab/model", "prompt": "{question}", "frames": 4, "protocol": None}


def make_questions(videos=20, prefix="v", choices=True):
    """Four a video: a yes, a no, and two with three options (or another yes and no)."""
    questions = []
    for video in range(videos):
        for number in range(4):
            lettered = choices and number > 1
            questions.append(
                Question(
                    id=f"{prefix}{video}-{number}",
                    question=f"Question {number} on clip {video}?",
                    answer="ABC"[(video + number) % 3] if lettered else ("yes", "no")[number % 2],
                    video=Path(f"/gone/{prefix}{video}.mp4"),
                    video_id=f"{prefix}{video}",
                    options=("left", "right", "None of the others is correct") if lettered else (),
                    task=f"{'sc'[video % 2]}_{'mcqa' if lettered else 'ynqa'}",
                    domain="real" if video % 3 else "generated",
                    types=(TYPES[(video + number) % len(TYPES)],),
                    adversarial=lettered and number == 3,
                    extra={"unseen_wording": video % 5 == 0},
                )
            )
    return questions


def mixed(logits, alpha_positive, alpha_negative, plausibility=0.0):
    """The paper's formula, written apart from the package's."""
    original = logits["original"]
    positive, negative = logits.get("positive", original), logits.get("negative", original)
    return [
        o + alpha_positive * (p - o) + alpha_negative * (o - n)
        if np.exp(o - max(original)) >= plausibility
        else -np.inf
        for o, p, n in zip(original, positive, negative, strict=True)
    ]


def logit_row(question, alphas=(0.8, 0.4), plausibility=0.0, tools=("reverse",), **branches):
    """As a run stores it: a branch is absent if its alpha is 0, or the cut-off left one label."""
    logits = {name: list(map(float, values)) for name, values in branches.items()}
    alphas = [
        a if b in logits else 0 for a, b in zip(alphas, ("positive", "negative"), strict=True)
    ]
    scores = mixed(logits, *alphas, plausibility)
    if np.isfinite(scores).sum() == 1:
        logits = {"original": logits["original"]}
    return {
        "id": question.id,
        "prediction": question.labels[np.argmax(scores)].capitalize(),
        "tools": list(tools) if alphas[1] else [],
        "beta": 0.5,
        "alpha_positive": alphas[0],
        "alpha_negative": alphas[1],
        "plausibility": plausibility,
        "labels": list(question.labels),
        "logits": logits,
    }


def text_row(question, reply, **more):
    return {"id": question.id, "prediction": reply, **more}


def noisy_rows(questions, *, sight=0.0, bias=0.0, branches=("positive", "negative"), **settings):
    """A weak model that leans to its first label by `bias`. Its branches add `sight` to the truth.

    The original logits are the same in every call, as they are for the methods of one run.
    """
    random, rows = np.random.default_rng(len(questions)), []
    for question in questions:
        truth = np.array([label == question.answer for label in question.labels], dtype=float)
        noise = random.normal(size=(3, len(truth)))
        original = 0.7 * truth + noise[0] + bias * np.eye(len(truth))[0]
        others = {
            "positive": original + 0.5 * noise[1] + sight * truth / 2,
            "negative": original + 0.5 * noise[2] - sight * truth,
        }
        ran = {name: others[name] for name in branches}
        rows.append(logit_row(question, original=original, **ran, **settings))
    return rows


def plain_rows(questions, bias=0.0):
    return noisy_rows(questions, bias=bias, branches=())


def make_run(path, questions, rows, definitions=None, previews=False, **settings):
    """`rows` maps each method to the rows that it has so far."""
    path.mkdir(parents=True)
    folder = RunFolder(path)
    described = {
        name: {"weighting": "centered", "policy": None, **(definitions or {}).get(name, {})}
        for name in rows
    }
    folder.prepare({"questions": "clips.jsonl"}, SETTINGS | settings, described, questions)
    folder.add(rows)
    for number, group in enumerate(by_footage(questions) if previews else []):
        picture = io.BytesIO()
        Image.new("RGB", (300, 100), (5 * number % 256, 90, 160)).save(picture, "JPEG")
        folder.keep_preview(group[0], picture.getvalue())
    return RunFolder(path)


def make_usual_run(path, questions=None, *, sight=3.0, bias=0.0, **more):
    questions = questions or make_questions()
    tricd = noisy_rows(questions, sight=sight, bias=bias)
    return make_run(path, questions, {"plain": plain_rows(questions, bias), "tricd": tricd}, **more)


def by_id(rows):
    return {row["id"]: row for row in rows}


def accuracy(questions, rows):
    replies = {row["id"]: row["prediction"].lower() for row in rows}
    return sum(replies.get(q.id) == q.answer.lower() for q in questions) / len(questions)


def simulate_auto(seed, videos=50, each=12, prefix="v"):
    """Yes/no questions, with the rows of plain and auto. Some videos are harder than others.

    The original logits lean to yes. `crossed` runs on every third question: it has no such bias,
    is right more often, and has far smaller margins.
    """
    random, questions, rows = np.random.default_rng(seed), [], {"plain": [], "auto": []}
    for video, ease in enumerate(random.gamma(4, 1 / 4, videos)):
        for number in range(each):
            sign, is_side = random.choice([1, -1]), number % 3 == 0
            question = Question(
                f"{prefix}{video}-{number}",
                f"Is thing {number} left of the door?",
                "yes" if sign > 0 else "no",
                video_id=f"{prefix}{video}",
                types=("side" if is_side else "object",),
            )
            margin = 1.0 + (0.1 if is_side else 1.0) * sign * ease + random.normal()
            row = logit_row(question, original=[margin, 0])
            own = {"rule": "plain", "mixed": [margin, 0], "margins": {"original": margin}}
            if is_side:
                crossed = 0.1 * (1.5 * sign * ease + random.normal())
                own = {
                    "rule": "crossed",
                    "mixed": [crossed, 0],
                    "prediction": "Yes" if crossed > 0 else "No",
                    "tools": ["horizontal_mirror"],
                    "questions": {"swapped": question.question.replace("left", "<right>")},
                    "margins": {"original": margin, "flipped": 0.25, "swapped": -0.5},
                }
            questions.append(question)
            rows["plain"].append(row)
            rows["auto"].append(row | own)
    return questions, rows
