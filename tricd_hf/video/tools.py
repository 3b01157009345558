"""The perturbations that make the negative video. Each keeps the number and size of the frames."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, TypeVar

import cv2
import numpy as np

from tricd_hf.errors import TriCDError


class ComparedByFields:
    """Equal tools and views share their results, and only dataclass fields are compared."""

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls) and "__dataclass_fields__" not in vars(cls):
            raise TriCDError(
                f"{cls.__name__} has an __init__ of its own. "
                "Make it a @dataclass(frozen=True), with its settings as fields."
            )


@dataclass(frozen=True)
class Tool(ComparedByFields, ABC):
    """An edit of uint8 RGB frames, [T, H, W, 3]. Its settings are its dataclass fields.

    ```python
    class Invert(Tool):
        name = "invert"

        def __call__(self, frames, rng):
            return 255 - frames
    ```
    """

    name: ClassVar[str]
    description: ClassVar[str] = ""
    """What it does and what that exposes. A policy reads it through the frozen model."""
    draws: ClassVar[bool] = True
    """Whether it uses `rng`. If not, what was stored under one seed serves all."""
    normalised: ClassVar[bool] = False
    """Whether it takes and returns the model's normalised float pixels instead."""

    @abstractmethod
    def __call__(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """New frames of the same shape and type.

        Args:
            frames: Those that the model sees. Leave them unchanged.
            rng: The only source of random numbers that keeps the result repeatable.
        """

    def rng(self, seed: int) -> np.random.Generator:
        """A stream of its own, so that other tools and earlier calls change nothing."""
        return np.random.default_rng([seed, zlib.crc32(self.name.encode())])

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}


@dataclass(frozen=True)
class TemporalTool(Tool):
    """A tool that only rearranges frames, so that their features can often be reused.

    ```python
    class FirstFrame(TemporalTool):
        name = "first_frame"

        def order(self, count, rng):
            return np.zeros(count, int)
    ```
    """

    @abstractmethod
    def order(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """For each of the `count` places, the frame to show there.

        Args:
            count: The number of frames.
            rng: The source of any random numbers.
        """

    def __call__(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return frames[self.order(len(frames), rng)]


ToolLike = Tool | str | Mapping[str, Any]
ToolClass = TypeVar("ToolClass", bound=type[Tool])
TOOLS: dict[str, type[Tool]] = {}
PAPER_TOOLS = (
    "sample", "reverse", "shuffle", "blur", "noise", "grayscale", "mirror_horizontal",
    "mirror_vertical",
)  # fmt: skip


def register_tool(tool: ToolClass) -> ToolClass:
    """Class decorator: make a `Tool` known by its name, to `tools=`, commands and policies.

    Args:
        tool: A subclass of `Tool` with a `name`, as in the example there.
    """
    if not (isinstance(tool, type) and issubclass(tool, Tool) and hasattr(tool, "name")):
        raise TriCDError(f"register_tool takes a subclass of Tool that has a name, not {tool!r}.")
    known = TOOLS.get(tool.name)
    if known is not None and known.__module__ == __name__:
        raise TriCDError(f"{tool.name!r} is a built-in tool. Give yours another name.")
    TOOLS[tool.name] = tool
    return tool


def as_tools(tools: ToolLike | Iterable[ToolLike]) -> tuple[Tool, ...]:
    """Tools from names, instances, or what `Tool.to_dict` wrote."""
    return tuple(map(_as_tool, [tools] if isinstance(tools, Tool | str | Mapping) else tools))


def _as_tool(tool: ToolLike) -> Tool:
    if isinstance(tool, Tool):
        return tool
    if isinstance(tool, type):
        raise TriCDError(
            f"A tool is a name or an instance, such as {tool.__name__}(), not a class."
        )
    settings = dict(tool) if isinstance(tool, Mapping) else {"name": tool}
    name = settings.pop("name", None)
    if name not in TOOLS:
        raise TriCDError(
            f"Unknown tool {name!r}. Choose from {', '.join(TOOLS)}, "
            "or add your own with register_tool (--plugin in a command)."
        )
    known = [field.name for field in fields(TOOLS[name])]
    if unknown := sorted(set(settings) - set(known)):
        raise TriCDError(f"The tool {name!r} has no setting {unknown[0]!r}. Its settings: {known}.")
    return TOOLS[name](**settings)


def _built_in(tool: ToolClass) -> ToolClass:
    """Register a tool, described by its `edit` and `effect` in the sentence that policies know."""
    kind, own = "temporal" if issubclass(tool, TemporalTool) else "spatial", vars(tool)
    tool.description = (
        f"This {kind} perturbation, specifically {own['edit']}, which effectively {own['effect']}."
    )
    return register_tool(tool)


@_built_in
@dataclass(frozen=True)
class Sample(TemporalTool):
    """Keeps a few evenly spaced frames, and holds each until the next: `Sample(share=0.25)`.

    Args:
        share: Of the frames, how many to keep; at least one is.
    """

    name = "sample"
    draws = False
    edit = "freezing a few evenly spaced frames in place of the rest"
    effect = "hides how an action unfolds between them"
    share: float = 0.4

    def __post_init__(self) -> None:
        if not 0 < self.share <= 1:
            raise TriCDError(f"Sample's share must be above 0 and at most 1, not {self.share}.")

    def order(self, count: int, rng: np.random.Generator) -> np.ndarray:
        keep = max(1, round(count * self.share))
        kept = np.arange(keep) * count // keep
        return kept[np.searchsorted(kept, np.arange(count), side="right") - 1]


@_built_in
class Reverse(TemporalTool):
    name = "reverse"
    draws = False
    edit = "playing the clip backwards"
    effect = "swaps before with after and turns every movement around"

    def order(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.arange(count - 1, -1, -1)


@_built_in
class ReversePairs(TemporalTool):
    """Not in the paper: models that encode frames in pairs need no second encoding for it."""

    name = "reverse_pairs"
    draws = False
    edit = "playing the clip's pairs of frames backwards"
    effect = "swaps before with after"

    def order(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.argsort(-(np.arange(count) // 2), kind="stable")


@_built_in
class Shuffle(TemporalTool):
    name = "shuffle"
    edit = "dealing the frames in a random order"
    effect = "leaves the scene but no sequence of events"

    def order(self, count: int, rng: np.random.Generator) -> np.ndarray:
        order = rng.permutation(count)
        while count > 1 and (np.diff(order) > 0).all():
            order = rng.permutation(count)
        return order


@_built_in
@dataclass(frozen=True)
class Blur(Tool):
    """A Gaussian blur: `Blur(kernel=31)`.

    Args:
        kernel: Its side in pixels, an odd number.
    """

    name = "blur"
    draws = False
    edit = "putting every frame out of focus"
    effect = "wipes out the small details that tell one object from another"
    kernel: int = 15

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, int) or self.kernel < 1 or self.kernel % 2 == 0:
            raise TriCDError(f"Blur's kernel must be a positive odd number, not {self.kernel}.")

    def __call__(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        size = (self.kernel, self.kernel)
        return np.stack([cv2.GaussianBlur(frame, size, 0) for frame in frames])


@_built_in
@dataclass(frozen=True)
class Noise(Tool):
    """Gaussian noise: `Noise(sigma=50)`.

    Args:
        sigma: Its deviation, in levels of 255.
    """

    name = "noise"
    edit = "covering every frame with random grain"
    effect = "masks texture and material while the layout stays"
    sigma: float = 25.0

    def __post_init__(self) -> None:
        if not self.sigma >= 0:
            raise TriCDError(f"Noise's sigma must be 0 or more, not {self.sigma}.")

    def __call__(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        grain = self.sigma * rng.standard_normal(frames.shape, dtype=np.float32)
        return (frames + grain).round().clip(0, 255).astype(np.uint8)


@_built_in
class Grayscale(Tool):
    name = "grayscale"
    draws = False
    edit = "showing the clip in shades of grey"
    effect = "takes away all evidence of colour"

    def __call__(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        grey = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames])
        return np.repeat(grey[..., None], 3, axis=-1)


@_built_in
class MirrorHorizontal(Tool):
    name = "mirror_horizontal"
    draws = False
    edit = "swapping left and right"
    effect = "inverts sideways positions, movements and camera pans"

    def __call__(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return frames[:, :, ::-1].copy()


@_built_in
class MirrorVertical(Tool):
    name = "mirror_vertical"
    draws = False
    edit = "swapping top and bottom"
    effect = "exchanges above with below and rising with falling"

    def __call__(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return frames[:, ::-1].copy()


@_built_in
class Hue(Tool):
    """Not in the paper: it flips a colour where `grayscale` only hides it."""

    name = "hue"
    draws = False
    edit = "turning every colour into its opposite at the same lightness"
    effect = "makes each claim about colour false"

    def __call__(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return frames.max(-1, keepdims=True) - frames + frames.min(-1, keepdims=True)


@_built_in
class DiffusionNoise(Tool):
    """VCD's negative: step 500 of its forward diffusion."""

    name = "diffusion_noise"
    edit = "fading every frame into static"
    effect = "leaves the model to its language priors"
    normalised = True

    def __call__(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return 0.863 * frames + 0.505 * rng.standard_normal(frames.shape, dtype=np.float32)
