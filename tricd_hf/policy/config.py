"""A policy's config.json."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from tricd_hf.errors import TriCDError

FORMAT_VERSION = 1


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", protected_namespaces=())


class Sizes(_Strict):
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


class Grid(_Strict):
    """The actions of an `expected` policy, besides leaving a branch out."""

    alphas_negative: tuple[float, ...] = (0.4, 1.0, 3.0, 10.0)
    alphas_positive: tuple[float, ...] = (0.8,)
    betas: tuple[float, ...] = (0.0, 0.5, 1.0)


class Settings(_Strict):
    """What a policy sets for every question alike. None leaves it to the network or the method."""

    alpha_positive: float | None = None
    alpha_negative: float | None = None
    beta: float | None = None
    weighting: str | None = None
    plausibility: float | None = None
    saliency_model: str | None = None
    seed: int | None = None


class PolicyConfig(_Strict):
    format_version: int = FORMAT_VERSION
    base_model: str
    base_revision: str | None = None
    model_type: str
    hidden_size: PositiveInt
    objective: Literal["reinforce", "expected", "fixed"]
    tools: tuple[dict[str, Any], ...]
    """Those to choose from, with their settings. A `fixed` policy always applies them all."""
    settings: Settings = Settings()
    sizes: Sizes = Sizes()
    context: Literal["prompt", "question"] = "prompt"
    """Which hidden states the network reads: all, or only those after the video."""
    threshold: float = Field(default=0.4, gt=0, le=1)
    """A `reinforce` policy takes the top tools up to this cumulative probability."""
    grid: Grid = Grid()
    training: dict[str, Any] | None = None
    """How it was trained, and what was measured. None while it is untrained."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            fields = json.loads(path.read_bytes())
        except ValueError as error:
            raise TriCDError(f"{path} is cut off or damaged. Copy it again.") from error
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if not isinstance(version, int):
            raise TriCDError(f"{path} is not a TriCD policy's config. `tricd train` writes one.")
        if version > FORMAT_VERSION:
            raise TriCDError(
                f"{path} has format {version}, and this tricd_hf reads up to {FORMAT_VERSION}. "
                "Upgrade tricd_hf."
            )
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise TriCDError(f"{path} has a bad value for {where}: {problem['msg']}.") from error
