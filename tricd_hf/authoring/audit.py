"""What a question set is made of, and what can be scored on it without the videos."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from tricd_hf.authoring import marks
from tricd_hf.data.question import Question
from tricd_hf.data.sources import NAMED_SETS, has_splits, load_questions
from tricd_hf.data.splits import SPLITS, split_files, split_named
from tricd_hf.data.video_groups import video_groups
from tricd_hf.errors import TriCDError
from tricd_hf.scoring.bootstrap import Bootstrap
from tricd_hf.scoring.metrics import grouped
from tricd_hf.text.language import words
from tricd_hf.text.options import adversarial_letter

# On fewer, a lucky rule has an interval of no width.
FEWEST_TO_JUDGE = 20
SMALLEST_SHORTCUT = 0.03


def load_parts(
    sources: Sequence[str], split: str, data_dir: Path | None
) -> dict[str, list[Question]]:
    """Each file or split by its name. A folder stands for its train, validation and test files."""
    parts: dict[str, list[Question]] = {}
    for source in sources:
        if has_splits(source) and split.lower() == "all":
            prefix = f"{source} " if len(sources) > 1 else ""
            for name in SPLITS:
                parts[prefix + name] = load_questions(source, split=name, data_dir=data_dir)
        elif source.lower() not in NAMED_SETS and Path(source).is_dir():
            files = split_files(Path(source))
            for name in files if split.lower() == "all" else [split_named(split) or split]:
                if name not in files:
                    raise TriCDError(f"{source} has no {name} file. Leave out --split.")
                parts[str(files[name])] = load_questions(files[name], data_dir=data_dir)
        else:
            parts[source] = load_questions(source, split=split, data_dir=data_dir)
    return parts


def audit(parts: Mapping[str, Sequence[Question]]) -> dict[str, Any]:
    questions = [question for part in parts.values() for question in part]
    homes = [name for name, part in parts.items() for _ in part]
    videos = video_groups(questions)
    homes_of = {video: list(dict.fromkeys(own)) for video, own in grouped(videos, homes).items()}
    videos_in = Counter(home for found in homes_of.values() for home in found)
    domains = grouped((question.domain or "none" for question in questions), questions)
    closed = [question for question in questions if question.labels]
    return {
        "total": len(questions),
        "videos": len(homes_of),
        "splits": {n: {"total": len(part), "videos": videos_in[n]} for n, part in parts.items()},
        "by_task": _by_task(questions),
        "by_domain": {name: {"by_task": _by_task(own)} for name, own in sorted(domains.items())},
        "answers": dict(sorted(Counter(question.answer for question in closed).items())),
        "label_sources": dict(
            Counter(str(q.extra.get(marks.LABEL_SOURCE) or "not stated") for q in questions)
        ),
        "blind_rules": _blind_rules(closed),
        "duplicates": _duplicates(questions, videos),
        "shared_videos": {video: found for video, found in homes_of.items() if len(found) > 1},
    }


def _by_task(questions: Sequence[Question]) -> dict[str, Any]:
    tasks = grouped((question.task or question.kind for question in questions), questions)
    return {
        task: {
            "total": len(group),
            "adversarial": sum(adversarial_letter(question) is not None for question in group),
            "types": dict(Counter(kind for question in group for kind in question.types)),
        }
        for task, group in sorted(tasks.items())
    }


def _blind_rules(questions: Sequence[Question]) -> dict[str, dict[str, Any]]:
    """Each rule on the questions that it applies to."""
    yes_no = [question for question in questions if not question.options]
    choices = [question for question in questions if question.options]
    adversarial = [question for question in choices if adversarial_letter(question)]
    letters = Counter(question.answer for question in choices)
    commonest = max(sorted(letters), key=letters.__getitem__, default="")

    def longest(question: Question) -> list[str]:
        lengths = dict(zip(question.labels, map(len, question.options), strict=True))
        return [letter for letter, length in lengths.items() if length == max(lengths.values())]

    rules: dict[str, tuple[list[Question], Callable[[Question], list]]] = {
        "always_no": (yes_no, lambda question: ["no"]),
        "always_yes": (yes_no, lambda question: ["yes"]),
        "commonest_letter": (choices, lambda question: [commonest]),
        "longest_option": (choices, longest),
        "adversarial_option": (adversarial, lambda question: [adversarial_letter(question)]),
        "not_the_adversarial_option": (
            [question for question in adversarial if len(question.options) > 1],
            lambda q: [letter for letter in q.labels if letter != adversarial_letter(q)],
        ),
    }
    scores = {name: _score(asked, guess) for name, (asked, guess) in rules.items() if asked}
    if choices:
        scores["commonest_letter"]["letter"] = commonest
    return scores


def _score(questions: Sequence[Question], guess: Callable[[Question], list]) -> dict[str, Any]:
    """A rule that is left with several options gets what a draw among them would."""
    credits = [fmean(letter == q.answer for letter in guess(q)) for q in questions]
    chance = fmean(1 / len(question.labels) for question in questions)
    low, high = Bootstrap(questions).interval(credits)
    accuracy, correct = fmean(credits), round(sum(credits), 2)
    return {
        "correct": int(correct) if correct.is_integer() else correct,
        "total": len(questions),
        "accuracy": accuracy,
        "interval": [low, high],
        "chance": chance,
        "is_shortcut": len(questions) >= FEWEST_TO_JUDGE
        and low > chance
        and accuracy - chance >= SMALLEST_SHORTCUT,
    }


def _duplicates(questions: Sequence[Question], videos: Sequence[str]) -> list[dict[str, Any]]:
    """The same words about the same part of a video, with the same options in any order."""

    def wording(question: Question, video: str) -> Hashable:
        options = frozenset(option.casefold() for option in question.options)
        return video, question.start, question.end, tuple(words(question.question)), options

    def answer(question: Question) -> str:
        texts = dict(zip(question.labels, question.options, strict=False))
        return texts.get(question.answer, question.answer).casefold()

    return [
        {"ids": [q.id for q in group], "conflict": len({answer(q) for q in group}) > 1}
        for group in grouped(map(wording, questions, videos), questions).values()
        if len(group) > 1
    ]
