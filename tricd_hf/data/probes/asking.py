"""Questions for a set of scenes, such that no rule can beat chance without the video.

Every question is asked once for each of its answers, word for word and option for option, of
clips in which that answer is the true one.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, islice
from random import Random

from tricd_hf.data.probes.scenes import Scene, deal
from tricd_hf.data.probes.topics import SLOTS, TOPICS, Topic
from tricd_hf.data.question import Question
from tricd_hf.text.options import WORDINGS

PER_CLIP = 10
ALL, NONE = WORDINGS["en"]
CANDIDATES, TRIES = 8, 200  # the best of so many candidates is kept, from at most so many tries


@dataclass(frozen=True)
class Candidate:
    slots: dict[str, str]
    options: tuple[str, ...]
    clips: dict[str, set[int]]
    """For each answer, the clips in which it is the true one."""


class DeadEndError(Exception):
    """The clips that have room left differ in nothing that may still be asked."""


def ask(scenes: Sequence[Scene], rng: Random, unseen_wordings: bool) -> list[list[Question]]:
    """`PER_CLIP` questions for each scene, still without ids."""
    while True:
        try:
            return _QuestionSampler(scenes, rng, unseen_wordings).fill()
        except DeadEndError:
            continue


class _QuestionSampler:
    def __init__(self, scenes: Sequence[Scene], rng: Random, unseen_wordings: bool) -> None:
        self.scenes, self.rng = scenes, rng
        self.asked: list[list[Question]] = [[] for _ in scenes]
        self.tallies: list[Counter[object]] = [Counter() for _ in scenes]
        self.unseen = deal(rng, (unseen_wordings, False, False, False))
        self.trap_places = {trap: deal(rng, range(3)) for trap in (ALL, NONE)}
        self.verdicts = cache(self._verdicts)

    def fill(self) -> list[list[Question]]:
        triples = round(0.7 * len(self.scenes))  # for each of the two multiple-choice tasks
        pairs = len(self.scenes) * PER_CLIP // 2 - 3 * triples
        compositional = round(0.4 * pairs)
        # The tasks that fit the fewest clips go first.
        plan = {"c_mcqa": triples, "s_mcqa": triples, "c_ynqa": compositional}
        for task, count in (plan | {"s_ynqa": pairs - compositional}).items():
            choice = task.endswith("mcqa")
            deck = [
                topic
                for topic in TOPICS
                if (len(topic.types) > 1) == task.startswith("c")
                and (topic.choice if choice else topic.yes_no)
                for _ in range(topic.weight)
            ]
            topics = deal(self.rng, deck)
            traps = cycle((None, NONE, None, None, ALL, None, NONE, None) if choice else [None])
            for trap in islice(traps, count):
                # Only shapes that share a clip can make every option true.
                offered = deal(self.rng, deck) if trap == ALL else topics
                tried = islice(offered, 2 * len(deck))
                place = next(self.trap_places[trap]) if trap else 0
                if not any(self._add(task, topic, trap, place) for topic in tried):
                    raise DeadEndError
        return self.asked

    def _add(self, task: str, topic: Topic, trap: str | None, trap_place: int) -> bool:
        """Ask one question of the topic once for each answer, if there are clips for that."""
        free = {
            clip
            for clip, tally in enumerate(self.tallies)
            if len(self.asked[clip]) < PER_CLIP and tally[task, topic] < (topic.weight + 2) // 3
        }
        candidates = (
            self._candidate_choice(topic, trap, trap_place)
            if task.endswith("mcqa")
            else self._candidate_yes_no(topic)
            for _ in range(TRIES)
        )
        placed = list(islice(self._placed(candidates, free, task, topic), CANDIDATES))
        if not placed:
            return False
        _, candidate, clips = min(placed, key=lambda each: each[0])
        *common, rare = topic.choice if candidate.options else topic.yes_no
        unseen = next(self.unseen)
        question = Question(
            id="",
            question=(rare if unseen else self.rng.choice(common)).format(**candidate.slots),
            answer="",
            options=candidate.options,
            task=task,
            domain="drawn",
            types=topic.types,
            adversarial=trap is not None,
        )
        for answer, clip in clips.items():
            extra = {"topic": topic.holds.__name__, "unseen_wording": unseen}
            self.asked[clip].append(replace(question, answer=answer, extra=extra))
            self.tallies[clip].update(
                [task, answer, (task, topic), _claim(topic, candidate), *topic.types]
            )
        return True

    def _placed(
        self, candidates: Iterator[Candidate], free: set[int], task: str, topic: Topic
    ) -> Iterator[tuple[int, Candidate, dict[str, int]]]:
        """Each that fits, with the least crowded clip for each answer, and that crowding."""

        @cache
        def crowding(clip: int, answer: str) -> int:
            alike = sum(self.tallies[clip][trait] for trait in (task, answer, *topic.types))
            return 2 * len(self.asked[clip]) + alike

        for candidate in candidates:
            if not all(clips & free for clips in candidate.clips.values()):
                continue
            claim = _claim(topic, candidate)
            fresh = {clip for clip in free if not self.tallies[clip][claim]}
            if all(clips & fresh for clips in candidate.clips.values()):
                best = {
                    answer: min((crowding(clip, answer), clip) for clip in clips & fresh)
                    for answer, clips in candidate.clips.items()
                }
                total = sum(cost for cost, _ in best.values())
                yield total, candidate, {answer: clip for answer, (_, clip) in best.items()}

    def _candidate_yes_no(self, topic: Topic) -> Candidate:
        slots = self._fill_slots(topic.slots)
        true, false = self.verdicts(topic, **slots)
        return Candidate(slots, (), {"yes": true, "no": false})

    def _candidate_choice(self, topic: Topic, trap: str | None, trap_place: int) -> Candidate:
        slots = self._fill_slots(topic.slots)
        claims = [slots | self._fill_slots(topic.option_slots) for _ in range(2 if trap else 3)]
        trues, falses = zip(*(self.verdicts(topic, **claim) for claim in claims), strict=True)
        # Two equal options leave each other no clip, so such a candidate never fits.
        options = [
            (topic.option.format(**claim), true.intersection(*falses[:at], *falses[at + 1 :]))
            for at, (claim, true) in enumerate(zip(claims, trues, strict=True))
        ]
        if trap:
            options.insert(
                trap_place, (trap, set.intersection(*(trues if trap == ALL else falses)))
            )
        texts, clips = zip(*options, strict=True)
        return Candidate(slots, texts, dict(zip("ABC", clips, strict=True)))

    def _fill_slots(self, names: Sequence[str]) -> dict[str, str]:
        return {name: self.rng.choice(SLOTS[name]) for name in names}

    def _verdicts(self, topic: Topic, **slots: str) -> tuple[set[int], set[int]]:
        """The clips in which a claim is true, and those in which it is false."""
        holds = [topic.holds(scene, **slots) for scene in self.scenes]
        true, false = (
            {clip for clip, verdict in enumerate(holds) if verdict is wanted}
            for wanted in (True, False)
        )
        return true, false


def _claim(topic: Topic, candidate: Candidate) -> tuple[object, ...]:
    return (topic, *candidate.slots.values())
