"""Molmo2."""

import math
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from tricd_hf.backbones.family import Clip, Family, Inputs, pool


@dataclass(frozen=True, kw_only=True)
class PooledClip(Clip):
    pooling: Tensor
    """The patches that each token attends to, [size, n]; -1 is none."""


class Molmo2(Family):
    model_types = ("molmo2",)
    projector_name = "multi_modal_projector"
    takes_images = False

    def clips(self, inputs: Inputs) -> list[Clip | None]:
        grids = [tuple(grid) for grid in inputs["video_grids"].tolist()]
        videos = inputs[self.pixel_key].split([grid[0] for grid in grids])
        poolings = inputs["video_token_pooling"].cpu().split([math.prod(grid) for grid in grids])
        side, patch = self._layout
        clips: list[Clip] = []
        for patches, grid, pooling in zip(videos, grids, poolings, strict=True):
            frames = patches.reshape(-1, side, side, patch, patch, 3).permute(0, 5, 1, 3, 2, 4)
            clips.append(PooledClip(frames.flatten(4).flatten(2, 3), grid, pooling=pooling))
        return self.by_row(clips, inputs)

    def fewest_tokens(self, count: int, size: tuple[int, int], max_pixels: int | None) -> int:
        side, _ = self._layout
        pooling = self.processor.video_processor.pooling_size
        return count * math.prod(math.ceil(side / cell) for cell in pooling)

    def encode(self, pixels: Tensor, clip: Clip) -> Any:
        side, patch = self._layout
        patches = pixels.reshape(-1, 3, side, patch, side, patch).permute(0, 2, 4, 3, 5, 1)
        pooling = _pooling(clip).to(pixels.device)
        return self.model.model.get_video_features(
            patches.flatten(3).flatten(1, 2), pooling, pooling.new_tensor([clip.grid])
        )

    def to_tokens(self, maps: Tensor, clip: Clip) -> Tensor:
        side, _ = self._layout
        pooling = _pooling(clip)
        values, real = pool(maps, (len(maps), side, side)).flatten()[pooling], pooling >= 0
        return (values * real).sum(-1) / real.sum(-1)

    def project(self, patches: Tensor, clip: Clip) -> Tensor:
        return self.projector(patches, _pooling(clip).to(patches.device)).last_hidden_state

    @property
    def _layout(self) -> tuple[int, int]:
        """Patches along a frame's side, and pixels along a patch's."""
        config = self.model.config.vision_config
        return config.image_size[0] // config.patch_size, config.patch_size


def _pooling(clip: Clip) -> Tensor:
    assert isinstance(clip, PooledClip)
    return clip.pooling
