"""Views: the features that a branch sees in place of the video's own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from tricd_hf.errors import TriCDError
from tricd_hf.methods.encoded import EncodedVideo
from tricd_hf.video import saliency_maps
from tricd_hf.video.tools import ComparedByFields, TemporalTool, Tool

WEIGHTINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "centered": lambda saliency: 1 + saliency - saliency.mean(),  # keeps the overall strength
    "linear": lambda saliency: saliency,  # the paper's formula
    "sigmoid": lambda saliency: saliency.sigmoid(),  # the authors' code
}
"""How saliency, 0..1, becomes a factor on each video token."""


@dataclass(frozen=True)
class View(ComparedByFields, ABC):
    """Other features for the same video. Equal views are computed once and shared.

    Its settings are its dataclass fields.

    ```python
    @dataclass(frozen=True)
    class Faded(View):
        factor: float = 0.5

        def features(self, video):
            return video.features * self.factor
    ```
    """

    needs_patches: ClassVar[bool] = False
    """Whether it reads `video.patches`, which must then be kept from the first encoding."""
    sees_content: ClassVar[bool] = True
    """False if its features depend on the video's shape alone, so that videos can share them."""

    @abstractmethod
    def features(self, video: EncodedVideo) -> Tensor:
        """The features that the branch sees, shaped like `video.features`.

        Args:
            video: The original video, which all branches share. Leave it unchanged.
        """

    @property
    def edits_only_frames(self) -> bool:
        """Whether `frames` gives it, so that a server can be shown it."""
        return False

    def frames(self, frames: np.ndarray) -> np.ndarray:
        """The edited video from uint8 frames, [T, H, W, 3], where `edits_only_frames`.

        Args:
            frames: The original video.
        """
        return frames

    @property
    def dino(self) -> Any:
        """The saliency model that it uses, or that model's id; None if it uses none."""
        return None

    def weights(self, video: EncodedVideo) -> Tensor | None:
        """One factor for each of the encoder's tokens, where the view is such a scaling."""
        return None


@dataclass(frozen=True)
class Original(View):
    edits_only_frames = True

    def features(self, video: EncodedVideo) -> Tensor:
        return video.features


@dataclass(frozen=True)
class Perturbed(View):
    """The negative video. Temporal tools go first, and those on normalised pixels last."""

    tools: tuple[Tool, ...]
    seed: int

    def features(self, video: EncodedVideo) -> Tensor:
        steps, rows, columns = video.clip.grid
        order = self._order(len(video.clip.pixels)).reshape(steps, -1)  # [step, frame within it]
        source, place = np.divmod(order, order.shape[1])
        whole_steps = (source == source[:, :1]).all() and (place == range(order.shape[1])).all()
        if self._edits or not whole_steps or not video.family.independent_steps:
            return video.encode(self.pixels(video))
        tokens = torch.arange(video.clip.size)
        grid = tokens[: steps * rows * columns].view(steps, -1)
        grid.copy_(grid[source[:, 0].tolist()])
        return video.features[:, tokens]

    def pixels(self, video: EncodedVideo) -> Tensor:
        """The negative video, normalised, [T, 3, H, W]."""
        order = self._order(len(video.clip.pixels))
        pixels = video.clip.pixels[order.tolist()]
        if on_frames := [tool for tool in self._edits if not tool.normalised]:
            pixels = video.family.to_pixels(self._apply(on_frames, video.frames[order]))
        if on_pixels := [tool for tool in self._edits if tool.normalised]:
            values = self._apply(on_pixels, pixels.float().cpu().permute(0, 2, 3, 1).numpy())
            pixels = torch.tensor(values).permute(0, 3, 1, 2).contiguous()
        return pixels

    @property
    def edits_only_frames(self) -> bool:
        # A subclass may have features of its own.
        return type(self) is Perturbed and not any(tool.normalised for tool in self.tools)

    def frames(self, frames: np.ndarray) -> np.ndarray:
        return self._apply(self._edits, frames[self._order(len(frames))])

    @property
    def _edits(self) -> list[Tool]:
        return [tool for tool in self.tools if not isinstance(tool, TemporalTool)]

    def _order(self, count: int) -> np.ndarray:
        temporal: list[Tool] = [tool for tool in self.tools if isinstance(tool, TemporalTool)]
        return self._apply(temporal, np.arange(count))

    def _apply(self, tools: list[Tool], values: np.ndarray) -> np.ndarray:
        for tool in tools:
            edited = np.asarray(tool(values, tool.rng(self.seed)))
            if (edited.shape, edited.dtype) != (values.shape, values.dtype):
                raise TriCDError(
                    f"The tool {tool.name!r} turned {values.dtype} {values.shape} into "
                    f"{edited.dtype} {edited.shape}. A tool must keep the type and the shape."
                )
            values = np.ascontiguousarray(edited)
        return values


@dataclass(frozen=True)
class Weighted(View):
    """The positive video: each token scaled by its saliency."""

    beta: float
    weighting: str
    saliency_model: Any = None

    @property
    def dino(self) -> Any:
        return (self.saliency_model or saliency_maps.DEFAULT_SALIENCY_MODEL) if self.beta else None

    def features(self, video: EncodedVideo) -> Tensor:
        weights = self.weights(video).to(video.features.device)
        return (video.features * weights[:, None]).to(video.features.dtype)

    def weights(self, video: EncodedVideo) -> Tensor:
        family, clip = video.family, video.clip
        saliency = torch.zeros(clip.size - clip.trailing)
        if self.beta > 0:
            saliency += self.beta * family.to_tokens(video.spatial(self.saliency_model), clip)
        if self.beta < 1:
            saliency += (1 - self.beta) * family.to_tokens(video.motion, clip)
        shown = video.visible(torch.arange(len(saliency)), dim=0)
        weights = torch.ones(clip.size)
        weights[shown] = self._factors(saliency[shown])
        return weights

    def _factors(self, saliency: Tensor) -> Tensor:
        return WEIGHTINGS[self.weighting](saliency)


@dataclass(frozen=True)
class Uniform(Weighted):
    """The control for saliency: the same mean weight, spread evenly."""

    def _factors(self, saliency: Tensor) -> Tensor:
        return super()._factors(saliency).mean().expand(len(saliency))


@dataclass(frozen=True)
class Healed(View):
    """DINO-HEAL: standardised patches blended with spatial saliency, before the projector."""

    needs_patches = True
    saliency_model: Any = None

    @property
    def dino(self) -> Any:
        return self.saliency_model or saliency_maps.DEFAULT_SALIENCY_MODEL

    @torch.no_grad()
    def features(self, video: EncodedVideo) -> Tensor:
        family, patches = video.family, video.patches.float()
        saliency = family.to_patches(video.spatial(self.saliency_model), patches, video.clip)
        standardised = (patches - patches.mean()) / patches.std()
        healed = 0.3 * standardised + 0.7 * saliency.to(patches.device).sigmoid()[..., None]
        projected = family.project(healed.to(video.patches.dtype), video.clip)
        return torch.cat([projected.to(video.features.device)[None], video.features[1:]])


def tool_names(views: Iterable[View | None]) -> list[str]:
    """The names of the tools that edit the video in any of these views, each once."""
    tools = (tool for view in views if isinstance(view, Perturbed) for tool in view.tools)
    return list(dict.fromkeys(tool.name for tool in tools))
