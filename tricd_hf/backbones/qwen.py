"""Qwen2-VL, Qwen2.5-VL, Qwen3-VL and Qwen3.5."""

from typing import ClassVar

from torch import Tensor

from tricd_hf.backbones.family import Clip
from tricd_hf.backbones.merged_patches import MergedPatches


class Qwen2VL(MergedPatches):
    model_types: ClassVar[tuple[str, ...]] = ("qwen2_vl",)

    def frames_in_budget(self, count: int) -> int:
        return 1

    def fewest_tokens(self, count: int, size: tuple[int, int], max_pixels: int | None) -> int:
        if self._size_options(count, max_pixels).get("cap_pixels_per_frame"):
            return count // self._frames_a_step  # The processor's own count leaves the cap out.
        return super().fewest_tokens(count, size, max_pixels)


class Qwen25VL(Qwen2VL):
    """Its projector takes the tokens window by window, not row by row."""

    model_types = ("qwen2_5_vl",)

    def to_patches(self, maps: Tensor, patches: Tensor, clip: Clip) -> Tensor:
        by_token = super().to_patches(maps, patches, clip).view(clip.size, -1)
        return by_token[self._window_order(clip)].flatten()

    def project(self, patches: Tensor, clip: Clip) -> Tensor:
        return super().project(patches, clip)[self._window_order(clip).argsort()]

    def _window_order(self, clip: Clip) -> Tensor:
        # An old transformers lacks this, and must get as far as our own message.
        from transformers.vision_utils import get_vision_window_index

        config = self.model.config.vision_config
        order, _ = get_vision_window_index(
            self.patch_grid(clip),
            spatial_merge_size=config.spatial_merge_size,
            window_size=config.window_size,
            patch_size=config.patch_size,
        )
        return order


class Qwen3VL(MergedPatches):
    model_types = ("qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe")
