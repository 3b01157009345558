"""What `check` and `describe` return. Nothing here imports torch, so that reports start at once."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from tricd_hf.display import counted

ENGLISH_ONLY = "The text does not read as English, and only English can be checked."


@dataclass(frozen=True)
class Claim:
    """A place where a text claims something that can be seen.

    Args:
        text: The words as they are written: `checked.text[start:end]`.
        start: The place of their first character.
        end: The place after their last.
        support: How well the frames bear them out, from 0 to 1.
        flagged: Whether the support is below the threshold.
        kind: "thing", "position", "order", "count", or "word" for a colour, action or the like.
        time: The second at which its sentence is seen best, where the video was searched.
    """

    text: str
    start: int
    end: int
    support: float
    flagged: bool
    kind: str = "thing"
    time: float | None = None


@dataclass(frozen=True)
class CheckedText:
    """What `check` and `describe` return.

    ```python
    checked = wrapped.check("clip.mp4", "A man plays a guitar beside a piano.")
    print(checked.marked(), checked.summary)
    ```

    Args:
        text: The text, without marks.
        claims: Each place where it claims something, in order.
        frames: How many frames the model saw.
        threshold: The support below which a claim is flagged.
        english: False for a model's own text in another language, which is not checked.
        times: The seconds of the frames that the model saw.
        notes: What was not checked, such as speech.
    """

    text: str
    claims: tuple[Claim, ...]
    frames: int
    threshold: float
    english: bool = True
    times: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def flagged(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.flagged]

    @property
    def support(self) -> float | None:
        """That of the least supported claim, by which texts can be sorted. None without claims."""
        return min((claim.support for claim in self.claims), default=None)

    @property
    def summary(self) -> str:
        """The result in a sentence."""
        if not self.english:
            return ENGLISH_ONLY
        if not self.claims:
            return "The text claims nothing that can be seen, so nothing was checked."
        frames = f"the {counted(self.frames, 'frame')} checked"
        if names := dict.fromkeys(" ".join(claim.text.lower().split()) for claim in self.flagged):
            return f"Not seen in {frames}: {', '.join(names)}."
        return f"The model doubts no word in {frames}."

    def marked(self, before: str = "[", after: str = "?]") -> str:
        """The text with each flagged claim between two marks.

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
        more = (tuple(row.get(name) or ()) for name in ("times", "notes"))
        return cls(row["text"], claims, row["frames"], row["threshold"], row["english"], *more)

    def to_dict(self) -> dict[str, Any]:
        """What `tricd check --json` prints."""
        values = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}
        return values | {"support": self.support, "summary": self.summary}
