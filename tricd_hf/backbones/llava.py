"""LLaVA-NeXT-Video and LLaVA-OneVision."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor

from tricd_hf.backbones.family import Clip, Family, Inputs, pool


class LlavaNextVideo(Family):
    """Every frame is a square of patches, which are pooled to a smaller square of tokens."""

    model_types: ClassVar[tuple[str, ...]] = ("llava_next_video",)
    projector_name = "vision_resampler"  # it pools, and then comes the projector proper
    trailing_tokens = 0

    def clips(self, inputs: Inputs) -> list[Clip | None]:
        side, videos = self._tokens_a_side, inputs[self.pixel_key]
        clips = [Clip(pixels, (len(pixels), side, side), self.trailing_tokens) for pixels in videos]
        return self.by_row(clips, inputs)

    def fewest_tokens(self, count: int, size: tuple[int, int], max_pixels: int | None) -> int:
        return count * self._tokens_a_side**2

    def encode(self, pixels: Tensor, clip: Clip) -> Any:
        return self.model.model.get_video_features(pixels.contiguous()[None], return_dict=True)

    def project(self, patches: Tensor, clip: Clip) -> Tensor:
        return self.model.model.multi_modal_projector(self.projector(patches)).flatten(0, 1)

    @property
    def _patches_a_side(self) -> int:
        config = self.model.config.vision_config
        return config.image_size // config.patch_size

    @property
    def _tokens_a_side(self) -> int:
        return self._patches_a_side // self.model.config.spatial_pool_stride


class LlavaOneVision(LlavaNextVideo):
    """Projected patches are interpolated to half their number a side, and a newline follows."""

    model_types = ("llava_onevision",)
    projector_name = "multi_modal_projector"
    stacked_modality = "video"
    trailing_tokens = 1

    def to_tokens(self, maps: Tensor, clip: Clip) -> Tensor:
        by_patch = pool(maps, (len(maps), self._patches_a_side, self._patches_a_side))
        return self.model.model.apply_pooling(by_patch.flatten(1)[..., None]).flatten()

    def project(self, patches: Tensor, clip: Clip) -> Tensor:
        tokens = self.model.model.apply_pooling(self.projector(patches)).flatten(0, 1)
        return torch.cat([tokens, self.model.model.image_newline[None].to(tokens)])

    @property
    def _tokens_a_side(self) -> int:
        return math.ceil(self._patches_a_side / 2)
