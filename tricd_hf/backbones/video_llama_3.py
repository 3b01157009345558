"""VideoLLaMA3, in transformers' own format."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from tricd_hf.backbones.family import Clip, Inputs
from tricd_hf.backbones.merged_patches import MergedPatches
from tricd_hf.errors import TriCDError


class VideoLLaMA3(MergedPatches):
    """It drops tokens that repeat the frame before. Every branch drops the original's."""

    model_types = ("video_llama_3",)
    tower_name = "vision_model"
    projector_name = "projector"

    def clips(self, inputs: Inputs) -> list[Clip | None]:
        if (inputs["video_merge_sizes"] != self._merge).any():
            raise TriCDError(
                "`inputs` was made with another merge_size than the processor's. "
                "Set processor.video_processor.merge_size instead."
            )
        clips, mask = super().clips(inputs), inputs.get("video_compression_mask")
        if mask is None:
            return clips
        masks = mask.cpu().split([clip.size if clip else 0 for clip in clips])
        return [clip and replace(clip, kept=kept) for clip, kept in zip(clips, masks, strict=True)]

    def fewest_tokens(self, count: int, size: tuple[int, int], max_pixels: int | None) -> int:
        return count  # A frame that repeats the one before keeps one token.

    def encode_patches(self, patches: Tensor, grid: Tensor) -> Any:
        merge = grid.new_tensor([self._merge])
        return self.model.model.get_video_features(patches, grid, merge, return_dict=True)
