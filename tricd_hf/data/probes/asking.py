"""Questions for a set of scenes, such that no rule can beat chance without the video.

Every question is asked once for each of its answers, word for word and option for option, of
clips in which that answer is the true one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import cycle, islice
from random import Random
from typing import NamedTuple

from tricd_hf.data.probes.scenes import Scene, deal
from tricd_hf.data.probes.topics import SLOTS, TOPICS, Topic
from tricd_hf.data.question import Question
from tricd_hf.text.language import ENGLISH

PER_CLIP = 10
ALL, NONE = ENGLISH.all_correct, ENGLISH.none_correct
CANDIDATES, TRIES = 8, 200  # the best of so many candidates is kept, from at most so many tries


class Candidate(NamedTuple):
    slots: dict[str, str]
    options: tuple[str, ...]
    clips: dict[str, int]
    """For each answer, the least crowded clip in which it is the true one."""
    crowding: int


def ask(scenes: Sequence[Scene], rng: Random, unseen_wordings: bool) -> list[list[Question]]:
    """`PER_CLIP` questions for each scene, still without ids."""
    while True:
        sampler = _QuestionSampler(scenes, rng, unseen_wordings)
        if sampler.fill():
            return sampler.asked


class _QuestionSampler:
    def __init__(self, scenes: Sequence[Scene], rng: Random, unseen_wordings: bool) -> None:
        self.scenes, self.rng = scenes, rng
        self.asked: list[list[Question]] = [[] for _ in scenes]
        self.tallies: list[Counter[object]] = [Counter() for _ in scenes]
        self.clips_asked: dict[tuple, set[int]] = defaultdict(set)
        self.unseen = deal(rng, (unseen_wordings, False, False, False))
        self.trap_places = {trap: deal(rng, range(3)) for trap in (ALL, NONE)}
        self.clips_where = cache(self._clips_where)

    def fill(self) -> bool:
        """False if the clips that have room left differ in nothing that may still be asked."""
        triples = round(0.7 * len(self.scenes))  # for each of the two multiple-choice tasks
        pairs = len(self.scenes) * PER_CLIP // 2 - 3 * triples
        compositional = round(0.4 * pairs)
        # The tasks that fit the fewest clips go first.
        plan = {"c_mcqa": triples, "s_mcqa": triples, "c_ynqa": compositional}
        for task, count in (plan | {"s_ynqa": pairs - compositional}).items():
            deck = [topic for topic in TOPICS if topic.task == task for _ in range(topic.weight)]
            topics = deal(self.rng, deck)
            traps = (None, NONE, None, None, ALL, None, NONE, None) if "mcqa" in task else [None]
            for trap in islice(cycle(traps), count):
                # Only shapes that share a clip can make every option true.
                offered = deal(self.rng, deck) if trap == ALL else topics
                tried = islice(offered, 2 * len(deck))
                place = next(self.trap_places[trap]) if trap else 0
                if not any(self._add(topic, trap, place) for topic in tried):
                    return False
        return True

    def _add(self, topic: Topic, trap: str | None, trap_place: int) -> bool:
        """Ask one question of the topic once for each answer, if there are clips for that."""
        traits = (topic.task, *topic.types)
        free = {
            clip: 2 * len(self.asked[clip]) + sum(tally[trait] for trait in traits)
            for clip, tally in enumerate(self.tallies)
            if len(self.asked[clip]) < PER_CLIP and tally[topic] < (topic.weight + 2) // 3
        }
        tries = (self._candidate(topic, trap, trap_place, free) for _ in range(TRIES))
        if not (candidates := list(islice(filter(None, tries), CANDIDATES))):
            return False
        slots, options, clips, _ = min(candidates, key=lambda candidate: candidate.crowding)
        unseen = next(self.unseen)
        wording = topic.wordings[-1] if unseen else self.rng.choice(topic.wordings[:-1])
        for answer, clip in clips.items():
            question = Question(
                id="",
                question=wording.format(**slots),
                answer=answer,
                options=options,
                task=topic.task,
                domain="drawn",
                types=topic.types,
                adversarial=trap is not None,
                extra={"topic": topic.holds.__name__, "unseen_wording": unseen},
            )
            self.asked[clip].append(question)
            self.tallies[clip].update([topic, answer, *traits])
            self.clips_asked[topic.holds, *slots.values()].add(clip)
        return True

    def _candidate(
        self, topic: Topic, trap: str | None, trap_place: int, free: dict[int, int]
    ) -> Candidate | None:
        """A random question, if it fits. `free` says how crowded each clip with room is."""
        slots = self._fill_slots(topic.slots)
        if topic.option:
            options, clips = zip(*self._options(topic, slots, trap, trap_place), strict=True)
        else:
            options = ()
            clips = self.clips_where(True, topic, **slots), self.clips_where(False, topic, **slots)
        fresh = free.keys() - self.clips_asked[topic.holds, *slots.values()]
        if any(map(fresh.isdisjoint, clips)):
            return None
        chosen, crowding = {}, 0
        for answer, true_in in zip("ABC" if options else ("yes", "no"), clips, strict=True):
            cost, clip = min((free[at] + self.tallies[at][answer], at) for at in true_in & fresh)
            chosen[answer] = clip
            crowding += cost
        return Candidate(slots, options, chosen, crowding)

    def _options(
        self, topic: Topic, slots: dict[str, str], trap: str | None, trap_place: int
    ) -> list[tuple[str, set[int]]]:
        """Three options, each with the clips in which it is the right one."""
        varied = [slot for slot in topic.slots if f"{{{slot}}}" in topic.option]
        claims = [slots | self._fill_slots(varied) for _ in range(2 if trap else 3)]
        trues = [self.clips_where(True, topic, **claim) for claim in claims]
        falses = [self.clips_where(False, topic, **claim) for claim in claims]
        # Two equal options leave each other no clip, so such a candidate never fits.
        options = [
            (topic.option.format(**claim), trues[at].intersection(*falses[:at], *falses[at + 1 :]))
            for at, claim in enumerate(claims)
        ]
        if trap:
            clips = set.intersection(*(trues if trap == ALL else falses))
            options.insert(trap_place, (trap, clips))
        return options

    def _fill_slots(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.rng.choice(SLOTS[name]) for name in names}

    def _clips_where(self, verdict: bool, topic: Topic, **slots: str) -> set[int]:
        """The clips in which a claim is true, or those in which it is false."""
        return {
            at for at, scene in enumerate(self.scenes) if topic.holds(scene, **slots) is verdict
        }
