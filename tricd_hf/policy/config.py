"""A policy's config.json."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, PositiveInt

from tricd_hf.errors import validating
from tricd_hf.records import read_record

FORMAT_VERSION = 1


class Sizes(BaseModel, frozen=True, extra="forbid"):
    """The defaults are small, because a few thousand rewards cannot fit the authors' sizes."""

    width: PositiveInt = 48
    heads: PositiveInt = 4
    queries: PositiveInt = 4
    blocks: PositiveInt = 1
    """In each of the controller's two stages."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    gate: tuple[PositiveInt, ...] = (16,)
    description_tokens: PositiveInt = 4
    """Each tool's description is averaged to this many vectors."""


PAPER_SIZES = Sizes(
    width=1024, heads=8, queries=16, blocks=2, gate=(256, 64), description_tokens=32
)


class Grid(BaseModel, frozen=True, extra="forbid"):
    """The actions of an `expected` policy, besides leaving a branch out."""

    alphas_negative: tuple[float, ...] = (0.4, 1.0, 3.0, 10.0)
    alphas_positive: tuple[float, ...] = (0.8,)
    betas: tuple[float, ...] = (0.0, 0.5, 1.0)


class PolicySettings(BaseModel, frozen=True, extra="forbid"):
    """What a policy sets for every question alike. None leaves it to the network or the method."""

    alpha_positive: float | None = None
    alpha_negative: float | None = None
    beta: float | None = None
    weighting: str | None = None
    plausibility: float | None = None
    saliency_model: str | None = None
    seed: int | None = None


class PolicyConfig(BaseModel, frozen=True, extra="forbid"):
    format_version: int = FORMAT_VERSION
    base_model: str
    base_revision: str | None = None
    model_type: str
    hidden_size: PositiveInt
    objective: Literal["reinforce", "expected", "fixed"]
    tools: tuple[dict[str, Any], ...]
    """Those to choose from, with their settings. A `fixed` policy always applies them all."""
    settings: PolicySettings = PolicySettings()
    sizes: Sizes = Sizes()
    context: Literal["prompt", "question"] = "prompt"
    """Which hidden states the network reads: all, or only those after the video."""
    threshold: float = Field(default=0.4, gt=0, le=1)
    """A `reinforce` policy takes the top tools up to this cumulative probability."""
    grid: Grid = Grid()
    training: dict[str, Any] | None = None
    """How it was trained, and what was measured. None while it is untrained."""

    @property
    def is_for_folder(self) -> bool:
        """Whether the base model was a local folder. `base_revision` is then its files' digest."""
        return (self.base_revision or "").startswith("files-")

    @classmethod
    def read(cls, path: Path) -> Self:
        cure = "Give a folder that `tricd train` wrote, or copy it again."
        with validating(path):
            return cls.model_validate(read_record(path, FORMAT_VERSION, cure))
