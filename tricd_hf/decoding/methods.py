"""Methods: which branches to run, and how their logits mix."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from tricd_hf import defaults
from tricd_hf.decoding.views import Healed, Perturbed, Uniform, View, Weighted
from tricd_hf.errors import TriCDError
from tricd_hf.video.tools import PAPER_TOOLS, Sample, Tool, ToolLike, as_tools
from tricd_hf.video.weights import WEIGHTINGS

if TYPE_CHECKING:
    from torch import Tensor

MIXING = ("alpha_positive", "alpha_negative", "tools", "beta", "weighting", "plausibility")
SETTINGS = (*MIXING, "saliency_model", "seed")


@dataclass(frozen=True)
class Method:
    """`q = q_o + alpha_positive * (q_p - q_o) + alpha_negative * (q_o - q_n)`.

    A new setting of TriCD is an instance. A new kind of branch is a subclass that overrides
    `positive_view` or `negative_view`.
    """

    name: str
    _: KW_ONLY
    alpha_positive: float = 0.8
    alpha_negative: float = 0.4
    tools: Sequence[ToolLike] = ("reverse",)
    beta: float = 0.5
    weighting: str = "centered"
    plausibility: float = 0.0
    saliency_model: Any = None
    seed: int = defaults.SEED
    pinned: tuple[str, ...] = ()
    """The settings that make this method what it is. No policy changes them."""
    sees_video: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "tools", as_tools(self.tools))
        _check_range("alpha_positive", self.alpha_positive, math.inf)
        _check_range("alpha_negative", self.alpha_negative, math.inf)
        _check_range("beta", self.beta, 1)
        _check_range("plausibility", self.plausibility, 1)
        pinned = (self.pinned,) if isinstance(self.pinned, str) else tuple(self.pinned)
        object.__setattr__(self, "pinned", pinned)
        if unknown := sorted(set(pinned) - set(SETTINGS)):
            raise TriCDError(f"Cannot pin {unknown[0]!r}. Choose from {', '.join(SETTINGS)}.")
        if self.weighting not in WEIGHTINGS:
            raise TriCDError(
                f"Unknown weighting {self.weighting!r}. Choose from {', '.join(WEIGHTINGS)}."
            )
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise TriCDError(f"seed must be a whole number, 0 or more, not {self.seed!r}.")

    def for_prompt(self, ids: "Tensor") -> "Method":
        """The method as it applies to one prompt."""
        return self

    def positive_view(self) -> View | None:
        return Weighted(self.beta, self.weighting, self.saliency_model)

    def negative_view(self) -> View | None:
        tools = as_tools(self.tools)
        seed = self.seed if any(tool.draws for tool in tools) else 0  # so that seeds share the view
        return Perturbed(tools, seed) if tools else None

    def branches(self) -> dict[str, tuple[float, View]]:
        """Each branch that counts, with its factor on `q_branch - q_o`."""
        candidates = {
            "positive": (self.alpha_positive, self.positive_view()),
            "negative": (-self.alpha_negative, self.negative_view()),
        }
        return {
            role: (factor, view) for role, (factor, view) in candidates.items() if factor and view
        }

    def tools_in_use(self) -> tuple[Tool, ...]:
        return as_tools(self.tools) if self.alpha_negative else ()


def _check_range(name: str, value: Any, highest: float) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and 0 <= float(value) <= highest):
        allowed = "0 or more" if highest == math.inf else f"between 0 and {highest}"
        raise TriCDError(f"{name} must be a number {allowed}, not {value!r}.")


@dataclass(frozen=True)
class RandomTool(Method):
    """One of the paper's tools for each prompt, drawn from the seed and the prompt."""

    def for_prompt(self, ids: "Tensor") -> Method:
        rng = np.random.default_rng([self.seed, *ids.tolist()])
        return replace(self, tools=[PAPER_TOOLS[rng.integers(len(PAPER_TOOLS))]])


@dataclass(frozen=True)
class UniformWeights(Method):
    def positive_view(self) -> View:
        return Uniform(self.beta, self.weighting, self.saliency_model)


@dataclass(frozen=True)
class DinoHeal(Method):
    def positive_view(self) -> View:
        return Healed(self.saliency_model)


_PLAIN = Method("plain", alpha_positive=0, alpha_negative=0, plausibility=0.0, pinned=MIXING)
METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        _PLAIN,
        replace(_PLAIN, name="blind", sees_video=False),
        Method("tricd"),
        Method("tricd-no-negative", alpha_negative=0, pinned=("alpha_negative",)),
        Method("tricd-no-positive", alpha_positive=0, pinned=("alpha_positive",)),
        Method("tricd-no-spatial", beta=0, pinned=("beta",)),
        Method("tricd-no-motion", beta=1, pinned=("beta",)),
        RandomTool("tricd-random", pinned=("tools",)),
        UniformWeights("tricd-uniform"),
        replace(_PLAIN, name="vcd", alpha_negative=1, tools=["diffusion_noise"], plausibility=0.1),
        replace(_PLAIN, name="motioncd", alpha_negative=10, tools=["reverse"], plausibility=0.1),
        replace(_PLAIN, name="tcd", alpha_negative=0.5, tools=[Sample(share=0.25)]),
        DinoHeal("dino-heal", alpha_positive=1, alpha_negative=0, pinned=MIXING),
    )
}
_BUILT_IN = frozenset(METHODS)


def register_method(method: Method) -> Method:
    """Make `method` known by its name, to `method=` and to `--method`."""
    if not isinstance(method, Method):
        raise TriCDError(f"register_method takes a Method, not {method!r}.")
    if method.name in _BUILT_IN:
        raise TriCDError(f"{method.name!r} is a built-in method. Give yours another name.")
    # The name becomes a file name in a run folder.
    if not method.name.replace("-", "").replace("_", "").isalnum():
        raise TriCDError(f"A method's name may hold letters, digits, - and _, not {method.name!r}.")
    METHODS[method.name] = method
    return method


def as_method(method: str | Method) -> Method:
    if isinstance(method, Method):
        return method
    if method not in METHODS:
        raise TriCDError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[method]
