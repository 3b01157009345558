"""What is timed against what."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tricd_hf.bench.workloads import Work, Workloads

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
EARLIER = YES_NO.format("Does a dog run across a beach?")
LONG = "Describe the video in detail."


@dataclass(frozen=True)
class Passes:
    """How often the video is encoded, is read by the language model, and a question is read."""

    encodings: int
    videos: int
    questions: int
    reverses: bool = False
    """Whether it plays the video backwards, which takes another encoding of paired frames."""

    def work(self, question_share: float, pairs_frames: bool) -> dict[str, float]:
        """The least work of each part of the model, where a plain answer has 1.

        Saliency, tools and further tokens of the branches count as free.

        Args:
            question_share: Of a short question's tokens, those after the video.
            pairs_frames: Whether the model encodes two frames together.
        """
        encodings = self.encodings + (self.reverses and pairs_frames)
        tokens = self.videos * (1 - question_share) + self.questions * question_share
        return {"vision": encodings, "language": tokens, "rest": 1}


@dataclass(frozen=True)
class Workload:
    """One piece of work to time.

    Args:
        description: What the results call it.
        prepare: Gives the work. Cases that share this function time it once a round.
        passes: What it cannot do without, if that is known.
    """

    description: str
    prepare: Callable[["Workloads"], "Work"]
    passes: Passes | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Case(Workload):
    """A piece of work whose result is its ratio to a `baseline`.

    Args:
        figure: The field of `Measurement` that is compared.
        floor: The least ratio, where it does not follow from the two sides' `passes`.
    """

    baseline: Workload
    figure: str = "seconds"
    floor: float | None = None


def _short(description: str, passes: Passes, **settings: Any) -> Case:
    return Case(description, lambda w: w.in_processor(**settings), _PLAIN, passes=passes)


def _auto(subject: str, question: str, passes: Passes) -> Case:
    return Case(f"auto, on {subject}", lambda w: w.auto(question), _PLAIN, passes=passes)


def _ask(description: str, question: str, **arguments: Any) -> Case:
    plain = Workload("the plain answer", lambda w: w.ask(question, "plain", **arguments))
    return Case(description, lambda w: w.ask(question, **arguments), plain)


def _reading(description: str, **clip: int) -> Case:
    decord = Workload("decord", lambda w: w.decord(**clip))
    return Case(description, lambda w: w.pyav(**clip), decord)


_ONCE = Passes(1, 1, 1)
_PLAIN = Workload("plain generate", lambda w: w.plain(), passes=_ONCE)
_LONG_PLAIN = Workload("plain generate", lambda w: w.plain(LONG))
_LONG_TRICD = Case("a long answer in the processor", lambda w: w.in_processor(LONG), _LONG_PLAIN)
_LONG_WRAPPED = Case("each further token in the wrapper", lambda w: w.in_wrapper(), _LONG_PLAIN)
_SHORT_PLAIN = Workload("a plain short answer", lambda w: w.ask(EVENT, "plain"))
_UNSEARCHED = Workload(
    "the plain answer from 8 even frames", lambda w: w.ask(EVENT, "plain", minutes=5)
)
_SIX_MINUTES = Workload("one on 6 minutes", lambda w: w.search(6))
_TEN = "10 yes/no questions on one video"
_TEN_PLAIN = Workload("ten plain calls", lambda w: w.many_plain(), passes=Passes(10, 10, 10))
_TEN_SHARED = Workload(
    "plain decoding that shares the video too",
    lambda w: w.many(plain=True),
    passes=Passes(1, 1, 10),
)
_TEN_REVERSE = Case(
    f"{_TEN}, with reverse", lambda w: w.many(), _TEN_PLAIN, passes=Passes(1, 3, 30, True)
)
_TEN_POLICY = Case(
    f"{_TEN}, with four tools", lambda w: w.by_policy(), _TEN_PLAIN, passes=Passes(4, 8, 30, True)
)
_IN_PYTHON = Workload("the same call in Python", lambda w: w.server.in_python())
_SERVED = Case("a first request to the server", lambda w: w.server.first(), _IN_PYTHON)

# Those that need more than the model are named after it: search, serve, and read for decord.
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
    "auto-choice": _ask("auto, on a question with 4 options", CHOICE, options=OPTIONS),
    "auto-open": _ask("auto, on an open question, with 8 tokens", OPEN, tokens=8),
    "check": Case("a check of one sentence", lambda w: w.check(), _SHORT_PLAIN),
    "search": Case("a first question on 5 minutes", lambda w: w.search(5), _UNSEARCHED),
    "search-again": Case("another question on them", lambda w: w.search(5, EARLIER), _UNSEARCHED),
    "search-hour": Case("a first question on an hour", lambda w: w.search(60), _SIX_MINUTES),
    "blank": Case("a description with blank in the wrapper", lambda w: w.blank(), _LONG_PLAIN),
    "checked": Case("a description with checked", lambda w: w.checked(), _LONG_PLAIN),
    "own": Case("one short answer with your settings", lambda w: w.own_settings(), _PLAIN),
    "token": replace(_LONG_WRAPPED, figure="token_seconds", floor=1.0),
    "token-processor": replace(_LONG_TRICD, figure="token_seconds", floor=2.0),
    "cut-off": Case(
        "a cut-off of 0.1", lambda w: w.in_processor(LONG, plausibility=0.1), _LONG_TRICD
    ),
    # This is what any cut-off does where the model is sure of each token.
    "cut-off-sure": _short("a short answer whose branches a cut-off skips", _ONCE, plausibility=1),
    "questions": _TEN_REVERSE,
    "questions-shared": replace(_TEN_REVERSE, baseline=_TEN_SHARED),
    "policy": _TEN_POLICY,
    "policy-shared": replace(_TEN_POLICY, baseline=_TEN_SHARED),
    "read-720p": _reading("8 frames from 10 s of 720p", height=720),
    "read-360p": _reading("8 frames from 5 min of 360p", minutes=5),
    "serve": _SERVED,
    "serve-again": Case(
        "a second yes/no question to the server", lambda w: w.server.further(1), _SERVED
    ),
    "serve-clients": Case(
        "8 clients at once, each with a question on a cached video",
        lambda w: w.server.further(8, at_once=True),
        Workload("the same one by one", lambda w: w.server.further(8)),
    ),
    "memory": Case(
        "peak memory above the weights at 32 frames",
        lambda w: w.in_processor(frames=32),
        Workload("plain generate", lambda w: w.plain(frames=32)),
        "peak_bytes",
    ),
}
