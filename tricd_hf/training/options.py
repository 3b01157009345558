"""What a user can choose about training."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, PlainSerializer, PlainValidator, PositiveInt

from tricd_hf import defaults
from tricd_hf.errors import TriCDError, validating
from tricd_hf.methods.method import Method
from tricd_hf.methods.views import View
from tricd_hf.policy.config import PAPER_SIZES, Grid, PolicySettings, Sizes
from tricd_hf.policy.policy import Action
from tricd_hf.progress import note
from tricd_hf.video.saliency_maps import DEFAULT_SALIENCY_MODEL
from tricd_hf.video.tools import PAPER_TOOLS, Tool, as_tools

_BY_OBJECTIVE: dict[str, dict[str, Any]] = {
    "expected": {"epochs": 30, "learning_rate": 5e-4, "plausibility": 0.1, "context": "question"},
    "reinforce": {"epochs": 3, "learning_rate": 1e-4, "plausibility": 0.0, "context": "prompt"},
    "fixed": {"epochs": 1, "learning_rate": 1.0, "plausibility": 0.1, "context": "prompt"},
}
_ALPHAS = ("alpha_positive", "alpha_negative")
_NO_EFFECT = {
    "expected": _ALPHAS,
    "fixed": (*_ALPHAS, "weighting", "epochs", "learning_rate", "batch_size", "context"),
}
_AS_DICTS = PlainSerializer(lambda tools: [tool.to_dict() for tool in tools])


class TrainingOptions(BaseModel, frozen=True, extra="forbid"):
    objective: str
    tools: Annotated[tuple[Tool, ...], PlainValidator(lambda tools: as_tools(tools)), _AS_DICTS]
    epochs: PositiveInt
    learning_rate: float = Field(gt=0, allow_inf_nan=False)
    plausibility: float
    context: Literal["prompt", "question"]
    batch_size: PositiveInt = 32
    sizes: Sizes = Sizes()
    grid: Grid = Grid()
    alpha_positive: float = Method.alpha_positive
    alpha_negative: float = Method.alpha_negative
    weighting: str = Method.weighting
    saliency_model: Annotated[str, PlainValidator(lambda name: str(name))] = DEFAULT_SALIENCY_MODEL
    seed: int = defaults.SEED

    @classmethod
    def create(cls, preset: str | None = None, **given: Any) -> Self:
        """The preset's settings, then the objective's, then what is given and not None."""
        if preset not in (None, "paper"):
            raise TriCDError(f"Unknown preset {preset!r}. There is paper.")
        given = {name: value for name, value in given.items() if value is not None}
        objective = given.setdefault("objective", "reinforce" if preset else "expected")
        if objective not in _BY_OBJECTIVE:
            raise TriCDError(
                f"Unknown objective {objective!r}. Choose from {', '.join(_BY_OBJECTIVE)}."
            )
        named = set(given)
        if given.get("alpha_positive") == 0:  # This turns the positive branch off.
            given["grid"] = dict(given.get("grid", {}), betas=())
            named.remove("alpha_positive")
        if unused := [name for name in _NO_EFFECT.get(objective, ()) if name in named]:
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in unused)
            note(f"With --objective {objective}, the policy takes no notice of {flags}.")
        paper = {**defaults.PAPER_SETTINGS, "sizes": PAPER_SIZES} if preset else {}
        with validating("Training"):
            # The objective's own cut-off stays: it belongs with the alphas that it may choose.
            options = cls(**{"tools": PAPER_TOOLS, **paper, **_BY_OBJECTIVE[objective], **given})
        options.branches({})  # `Method` checks the settings.
        if not options.tools or len(set(options.tools)) < len(options.tools):
            raise TriCDError("A policy needs one or more tools to choose from, each named once.")
        if options.sizes.width % options.sizes.heads:
            raise TriCDError(f"The width must be a multiple of the {options.sizes.heads} heads.")
        return options

    def settings(self) -> dict[str, Any]:
        """What the policy carries along, so that no later default can change its answers."""
        return {"beta": Method.beta, **self.model_dump(include=set(PolicySettings.model_fields))}

    def for_policy(self) -> dict[str, Any]:
        """The fields of a policy's config that these options decide."""
        shared = self.model_dump(include={"objective", "tools", "sizes", "context", "grid"})
        return shared | {"settings": self.settings()}

    def branches(self, action: Action) -> dict[str, tuple[float, View]]:
        """The branches of TriCD with these settings and a policy's `action`, as in `Method`."""
        return Method("tricd", **self.settings() | action).branches()
