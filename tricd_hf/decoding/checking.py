"""Checking a text: the model is asked about each concrete thing that the text names."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from tricd_hf import defaults
from tricd_hf.backends.backend import Backend
from tricd_hf.display import counted
from tricd_hf.errors import TriCDError
from tricd_hf.methods.checked import validate_threshold
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.variant import Variant
from tricd_hf.text.language import is_english
from tricd_hf.text.mentions import is_plural
from tricd_hf.text.things import find_things
from tricd_hf.text.vocabulary import VocabularySource, load_vocabulary

MOST_CHARACTERS = 10_000
_ENGLISH_ONLY = "The text does not read as English, and only English can be checked."


@dataclass(frozen=True)
class Claim:
    """A place where a text names a concrete thing.

    Args:
        text: The thing's name as it is written: `checked.text[start:end]`.
        start: The place of its first character.
        end: The place after its last.
        support: The model's probability of yes against no, when asked whether it is there.
        flagged: Whether the support is below the threshold: it was not seen in these frames.
    """

    text: str
    start: int
    end: int
    support: float
    flagged: bool


@dataclass(frozen=True)
class CheckedText:
    """What `check` and `describe` return.

    ```python
    checked = wrapped.check("clip.mp4", "A man plays a guitar beside a piano.")
    print(checked.marked(), checked.summary)
    ```

    Args:
        text: The text, without marks.
        claims: Each place where it names a concrete thing, in order.
        frames: How many frames the model saw.
        threshold: The support below which a claim is flagged.
        english: False for a model's own text in another language, which is not checked.
    """

    text: str
    claims: tuple[Claim, ...]
    frames: int
    threshold: float
    english: bool = True

    @property
    def flagged(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.flagged]

    @property
    def summary(self) -> str:
        """The result in a sentence."""
        if not self.english:
            return _ENGLISH_ONLY
        if not self.claims:
            return "The text claims no concrete thing, so nothing was checked."
        frames = f"the {counted(self.frames, 'frame')} checked"
        if names := dict.fromkeys(claim.text.lower() for claim in self.flagged):
            return f"Not seen in {frames}: {', '.join(names)}."
        return f"The model saw each thing that it was asked about in {frames}."

    def marked(self, before: str = "[", after: str = "?]") -> str:
        """The text with each flagged name between two marks.

        Args:
            before: The opening mark.
            after: The closing mark.
        """
        return "".join(before + text + after if claim else text for text, claim in self.pieces())

    def pieces(self) -> Iterator[tuple[str, Claim | None]]:
        """The whole text in order, with its claim beside each piece that is flagged."""
        end = 0
        for claim in self.flagged:
            yield self.text[end : claim.start], None
            yield claim.text, claim
            end = claim.end
        yield self.text[end:], None

    @classmethod
    def from_dict(cls, row: Mapping[str, Any]) -> Self:
        """Read a stored result.

        Args:
            row: What `to_dict` returned, or a row of descriptions.jsonl.
        """
        claims = tuple(Claim(**claim) for claim in row["claims"])
        return cls(row["text"], claims, row["frames"], row["threshold"], row["english"])

    def to_dict(self) -> dict[str, Any]:
        """What `tricd check --json` prints."""
        claims = [asdict(claim) for claim in self.claims]
        return {**asdict(self), "claims": claims, "summary": self.summary}


class Checker:
    """Checks texts about one video, and asks about each name only once.

    Args:
        backend: The model with the video.
        frames: How many frames the backend has.
        threshold: The support below which a claim is flagged.
        vocabulary: Replaces the built-in list of things; what `load_vocabulary` takes.
    """

    def __init__(
        self,
        backend: Backend,
        frames: int,
        threshold: float = defaults.THRESHOLD,
        vocabulary: VocabularySource = None,
    ) -> None:
        validate_threshold(threshold)
        self._backend = backend
        self._frames = frames
        self._threshold = float(threshold)
        self._vocabulary = load_vocabulary(vocabulary)
        self._support: dict[Prompt, float] = {}

    def __call__(self, text: str) -> CheckedText:
        """It refuses no text, since the model's own may be empty or in another language."""
        english = is_english(text)
        things = find_things(text, self._vocabulary) if english else []
        prompts = [question_about(thing.text) for thing in things]
        new = [prompt for prompt in dict.fromkeys(prompts) if prompt not in self._support]
        for prompt, score in zip(
            new, self._backend.score([(prompt, Variant()) for prompt in new]), strict=True
        ):
            self._support[prompt] = float(score.logits.double().softmax(-1)[0])
        claims = tuple(
            Claim(thing.text, thing.start, thing.end, support, support < self._threshold)
            for thing, support in zip(things, map(self._support.__getitem__, prompts), strict=True)
        )
        return CheckedText(text, claims, self._frames, self._threshold, english)


def check(
    backend: Backend,
    text: str,
    frames: int,
    threshold: float = defaults.THRESHOLD,
    vocabulary: VocabularySource = None,
) -> CheckedText:
    """Check a user's text. The other arguments are those of `Checker`."""
    validate_text(text)
    return Checker(backend, frames, threshold, vocabulary)(text)


def question_about(name: str) -> Prompt:
    name = " ".join(name.lower().split())
    opening = "Are there any" if is_plural(name) else "Is there any"
    return Prompt(f"{opening} {name} in the video?\nAnswer Yes or No.", ("Yes", "No"))


def validate_text(text: str) -> None:
    """Refuse what cannot be checked. Call it before the video is read or the model is loaded."""
    if not isinstance(text, str):
        raise TriCDError(f"The text to check must be a string, not {type(text).__name__}.")
    if not text.strip():
        raise TriCDError("The text is empty. Give a description to check.")
    if len(text) > MOST_CHARACTERS:
        raise TriCDError(
            f"The text has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "Check it in parts."
        )
    if text.encode(errors="replace").decode() != text:
        raise TriCDError("The text is not UTF-8. Convert it to UTF-8.")
    if not is_english(text):
        raise TriCDError(f"{_ENGLISH_ONLY} Translate it first.")
