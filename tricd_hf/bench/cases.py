"""What is timed against what."""

from dataclasses import dataclass
from typing import Any

from tricd_hf.bench.floors import Passes

CLIP_SECONDS, CLIP_FPS = 10, 30
YES_NO = "{}\nAnswer Yes or No."
QUESTIONS = [
    YES_NO.format(f"Is this true of the video: {claim}?")
    for claim in (
        "the camera pans to the left",
        "a person walks into the room and sits down",
        "the pattern is mostly red",
        "a dog runs after a ball",
        "it gets darker towards the end",
        "two cars stand beside each other",
        "the camera zooms in on a face",
        "something falls from a table",
        "the scene is outdoors",
        "a door opens before the light comes on",
    )
]
SIDE = YES_NO.format("Is the dark patch of the pattern to the left of the bright one?")
ORDER = YES_NO.format("Does the dark patch of the pattern appear before the bright one?")
COUNT = YES_NO.format("Are there two dark patches in the middle of the moving pattern?")
CHOICE = "What is the man in the kitchen doing?"
OPTIONS = ("Cutting an onion", "Washing a plate", "Opening the fridge", "Pouring some tea")
OPEN = "What is the woman putting on the table?"
SENTENCE = "A boy in a blue shirt plays a violin in a garden."
EVENT = YES_NO.format("Does a girl aim a bow?")
OTHER_EVENT = YES_NO.format("Does a dog run across a beach?")
LONG = "Describe the video in detail."


class Workload:
    """One piece of work to time. Cases that share one time it once a round.

    Args:
        description: What the results call it.
        kind: The method of `Workloads` that prepares it.
        passes: What it cannot do without, if that is known.
        arguments: Those of that method.
    """

    def __init__(
        self, description: str, kind: str, passes: Passes | None = None, **arguments: Any
    ) -> None:
        self.description, self.kind, self.passes = description, kind, passes
        self.arguments = arguments


@dataclass(frozen=True)
class Case:
    """Two pieces of work, whose ratio is the result.

    Args:
        figure: The field of `Measurement` that is compared.
        needs: "serve" or "decord" for that extra, or "search" for the search model.
        floor: The least ratio, where it does not follow from the two sides' `passes`.
    """

    ours: Workload
    baseline: Workload
    figure: str = "seconds"
    needs: str | None = None
    floor: float | None = None

    @property
    def reads_only(self) -> bool:
        return self.needs == "decord"


def _short(description: str, passes: Passes | None, **arguments: Any) -> Case:
    return Case(Workload(description, "in_processor", passes, **arguments), _PLAIN)


def _auto(subject: str, question: str, passes: Passes) -> Case:
    return Case(Workload(f"auto, on {subject}", "auto", passes, question=question), _PLAIN)


def _ask(description: str, **arguments: Any) -> Case:
    plain = Workload("the plain answer", "ask", method="plain", **arguments)
    return Case(Workload(description, "ask", **arguments), plain)


def _reading(description: str, **clip: Any) -> Case:
    return Case(
        Workload(description, "pyav", **clip), Workload("decord", "decord", **clip), needs="decord"
    )


_ONCE = Passes(1, 1, 1)
_PLAIN = Workload("plain generate", "plain", _ONCE)
_LONG_PLAIN = Workload("plain generate", "plain", question=LONG)
_LONG_TRICD = Workload("a long answer in the processor", "in_processor", question=LONG)
_TEN = "10 yes/no questions on one video"
_TEN_REVERSE = Workload(f"{_TEN}, with reverse", "many", Passes(1, 3, 30, reverses=True))
_TEN_POLICY = Workload(f"{_TEN}, with four tools", "many_by_policy", Passes(4, 8, 30, True))
_TEN_PLAIN = Workload("ten plain calls", "many_plain", Passes(10, 10, 10))
_TEN_SHARED = Workload(
    "plain decoding that shares the video too", "many", Passes(1, 1, 10), plain=True
)
_UNSEARCHED = Workload(
    "the plain answer from 8 even frames", "ask", method="plain", question=EVENT, minutes=5
)
_SERVED = Workload("a first request to the server", "served_first")

CASES = {
    "reverse": _short("one short answer with reverse", Passes(1, 3, 3, reverses=True)),
    "blur": _short("one short answer with blur", Passes(2, 3, 3), tools=["blur"]),
    "reverse-pairs": _short(
        "one short answer with reverse_pairs", Passes(1, 3, 3), tools=["reverse_pairs"]
    ),
    "auto": _auto("a question that needs no branch", QUESTIONS[0], _ONCE),
    "auto-side": _auto("a question of side", SIDE, Passes(2, 2, 5)),
    "auto-order": _auto("a question of order", ORDER, Passes(1, 2, 5, reverses=True)),
    "auto-count": _auto("a count that it checks", COUNT, Passes(1, 1, 5)),
    "auto-choice": _ask("auto, on a question with 4 options", question=CHOICE, options=OPTIONS),
    "auto-open": _ask("auto, on an open question, with 8 tokens", question=OPEN, tokens=8),
    "check": Case(
        Workload("a check of one sentence", "check"),
        Workload("a plain short answer", "ask", method="plain", question=EVENT),
    ),
    "search": Case(
        Workload("a first question on 5 minutes", "search", minutes=5), _UNSEARCHED, needs="search"
    ),
    "search-again": Case(
        Workload("another question on them", "search", minutes=5, earlier=OTHER_EVENT),
        _UNSEARCHED,
        needs="search",
    ),
    "search-hour": Case(
        Workload("a first question on an hour", "search", minutes=60),
        Workload("one on 6 minutes", "search", minutes=6),
        needs="search",
    ),
    "blank": Case(Workload("a description with blank in the wrapper", "blank"), _LONG_PLAIN),
    "checked": Case(Workload("a description with checked", "checked"), _LONG_PLAIN),
    "own": Case(Workload("one short answer with your settings", "own_settings"), _PLAIN),
    "token": Case(
        Workload("each further token in the wrapper", "in_wrapper"),
        _LONG_PLAIN,
        "token_seconds",
        floor=1.0,
    ),
    "token-processor": Case(_LONG_TRICD, _LONG_PLAIN, "token_seconds", floor=2.0),
    "cut-off": Case(
        Workload("a cut-off of 0.1", "in_processor", question=LONG, plausibility=0.1),
        _LONG_TRICD,
    ),
    # This is what any cut-off does where the model is sure of each token.
    "cut-off-sure": _short("a short answer whose branches a cut-off skips", _ONCE, plausibility=1),
    "questions": Case(_TEN_REVERSE, _TEN_PLAIN),
    "questions-shared": Case(_TEN_REVERSE, _TEN_SHARED),
    "policy": Case(_TEN_POLICY, _TEN_PLAIN),
    "policy-shared": Case(_TEN_POLICY, _TEN_SHARED),
    "read-720p": _reading("8 frames from 10 s of 720p", height=720),
    "read-360p": _reading("8 frames from 5 min of 360p", minutes=5),
    "serve": Case(_SERVED, Workload("the same call in Python", "python_ask"), needs="serve"),
    "serve-again": Case(
        Workload("a second yes/no question to the server", "served_second"), _SERVED, needs="serve"
    ),
    "serve-clients": Case(
        Workload("8 clients at once, each with a question on a cached video", "served_at_once"),
        Workload("the same one by one", "served_in_turn"),
        needs="serve",
    ),
    "memory": Case(
        Workload("peak memory above the weights at 32 frames", "in_processor", frames=32),
        Workload("plain generate", "plain", frames=32),
        "peak_bytes",
    ),
}
