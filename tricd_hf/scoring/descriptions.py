"""CHAIR's figures (Rohrbach et al., 2018): how many of the things in a description are invented."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tricd_hf.data.question import Question
from tricd_hf.data.video_groups import video_name
from tricd_hf.scoring.bootstrap import is_established, ratio, ratio_interval
from tricd_hf.text.mentions import find_mentions, invented_mentions
from tricd_hf.text.reasoning import split_reasoning
from tricd_hf.text.vocabulary import Vocabulary

# Each figure is one count over another, both summed over the texts.
FIGURES = {
    "invented_share": ("invented", "named"),
    "texts_with_invented": ("inventing_texts", "texts"),
    "recall": ("recalled", "listed"),
    "words": ("word_count", "texts"),
}
_COMMONEST = 10


class _Tally:
    """The counts of one set of texts, summed for each video. A thing counts once in a text."""

    def __init__(
        self, questions: Sequence[Question], texts: Sequence[str], vocabulary: Vocabulary
    ) -> None:
        self.invented: Counter[str] = Counter()
        self.videos: dict[str, Counter[str]] = defaultdict(Counter)
        for question, text in zip(questions, texts, strict=True):
            mentions = find_mentions(text, vocabulary)
            named = {mention.thing for mention in mentions}
            invented = {m.thing for m in invented_mentions(mentions, question.objects, vocabulary)}
            listed = vocabulary.listed(question.objects, surely=True)
            true = named - invented
            recalled = listed & true.union(*(vocabulary.broader[thing] for thing in true))
            counts, words = self.videos[video_name(question)], len(text.split())
            counts.update(texts=words > 0, inventing_texts=bool(invented), word_count=words)
            counts.update(named=len(named), invented=len(invented))
            counts.update(listed=len(listed), recalled=len(recalled))
            self.invented.update(sorted(invented))
        self.sums = sum(self.videos.values(), Counter[str]())

    def pairs(self, figure: str) -> np.ndarray:
        """Each video's numerator and denominator."""
        part, whole = FIGURES[figure]
        return np.array([(own[part], own[whole]) for own in self.videos.values()], dtype=int)

    def value(self, figure: str) -> float:
        return float(ratio(*self.pairs(figure).sum(axis=0)))


def _texts(questions: Sequence[Question], replies: Mapping[str, str]) -> list[str]:
    return [split_reasoning(replies.get(question.id) or "")[1] for question in questions]


def cut_to_length(text: str, other: str) -> str:
    """The start of `text`, with at most as many words as `other` has."""
    ends = [0, *(word.end() for word in re.finditer(r"\S+", text))]
    return text[: ends[min(len(other.split()), len(ends) - 1)]]


def score_descriptions(
    questions: Sequence[Question], replies: Mapping[str, str], vocabulary: Vocabulary
) -> dict[str, Any]:
    """The four figures, and under `descriptions` their intervals and the counts behind them."""
    tally = _Tally(questions, _texts(questions, replies), vocabulary)
    entries = Counter(entry for question in questions for entry in question.objects)
    unknown = Counter({e: n for e, n in entries.items() if not vocabulary.listed([e], surely=True)})
    return {
        **{figure: tally.value(figure) for figure in FIGURES},
        "descriptions": {
            "total": len(questions),
            "missing": len(questions) - tally.sums["texts"],
            "videos": len(tally.videos),
            **{name: tally.sums[name] for name in ("named", "invented", "listed", "recalled")},
            "intervals": {figure: _interval(tally.pairs(figure)) for figure in FIGURES},
            "commonest_invented": dict(tally.invented.most_common(_COMMONEST)),
            "unknown": unknown.total(),
            "commonest_unknown": dict(unknown.most_common(_COMMONEST)),
        },
    }


def compare_descriptions(
    questions: Sequence[Question],
    replies_a: Mapping[str, str],
    replies_b: Mapping[str, str],
    vocabulary: Vocabulary,
) -> dict[str, Any]:
    """Each figure's change from A to B, and under `control` from A cut to B's length.

    A shorter text invents less whatever wrote it, so a method must also beat the control.
    """
    texts_a, texts_b = _texts(questions, replies_a), _texts(questions, replies_b)
    cut = list(map(cut_to_length, texts_a, texts_b))
    a, b, control = (_Tally(questions, texts, vocabulary) for texts in (texts_a, texts_b, cut))
    return {
        **{figure: _change(a, b, figure) for figure in FIGURES},
        "control": {figure: _change(control, b, figure) for figure in FIGURES},
        "descriptions": {
            "total": len(questions),
            "videos": len(a.videos),
            "missing_a": len(questions) - a.sums["texts"],
            "missing_b": len(questions) - b.sums["texts"],
            **{
                f"{name}_{side}": tally.sums[name]
                for name in ("named", "invented")
                for side, tally in (("a", a), ("b", b), ("control", control))
            },
        },
    }


def _interval(pairs: np.ndarray) -> list[float] | None:
    """One video says nothing about others."""
    return ratio_interval(pairs) if len(pairs) > 1 else None


def _change(a: _Tally, b: _Tally, figure: str) -> dict[str, Any]:
    pairs_a, pairs_b = a.pairs(figure), b.pairs(figure)
    interval = _interval(np.hstack([pairs_b, pairs_a]))
    changed = int((pairs_a != pairs_b).any(axis=1).sum())
    return {
        "a": a.value(figure),
        "b": b.value(figure),
        "difference": b.value(figure) - a.value(figure),
        "interval": interval,
        "established": interval is not None and is_established(interval, changed),
    }
