"""The least that a case can cost, counted from the passes that it needs."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Passes:
    """How often the video is encoded, is read by the language model, and a question is read."""

    encodings: int
    videos: int
    questions: int
    reverses: bool = False
    """Whether it plays the video backwards, which takes another encoding of paired frames."""


@dataclass(frozen=True)
class PromptShape:
    """What the floors depend on in a model and its prompt."""

    question_share: float
    """Of a short question's tokens, those after the video."""
    pairs_frames: bool


def floor(ours: Passes, plain: Passes, seconds: Mapping[str, float], shape: PromptShape) -> float:
    """The ratio if each pass took as long as the baseline's, and nothing else took any time.

    Saliency, tools and further tokens of the branches count as free.

    Args:
        ours: The passes of the timed work, as `plain` has those of its baseline.
        seconds: The baseline's, under "vision", "language" and "rest".
    """

    def work(passes: Passes) -> tuple[float, float]:
        share = shape.question_share
        tokens = passes.videos * (1 - share) + passes.questions * share
        return passes.encodings + (passes.reverses and shape.pairs_frames), tokens

    (encodings, tokens), (plain_encodings, plain_tokens) = work(ours), work(plain)
    vision = seconds["vision"] * encodings / plain_encodings
    language = seconds["language"] * tokens / plain_tokens
    return (vision + language + seconds["rest"]) / sum(seconds.values())
