"""Families of variable resolution, whose patches are merged in squares: Qwen, GLM, VideoLLaMA3."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from tricd_hf.backbones.family import Clip, Family, Inputs, pool
from tricd_hf.errors import TriCDError
from tricd_hf.video.reading import Video

# From [step, frame, channel, row, merged row, y, column, merged column, x] to the patches' order.
_TO_PATCHES = (0, 3, 6, 4, 7, 2, 1, 5, 8)
_TO_FRAMES = tuple(_TO_PATCHES.index(axis) for axis in range(len(_TO_PATCHES)))
_MOST_ASPECT_RATIO = 200  # The processors refuse more.


class MergedPatches(Family):
    """A time step is one frame or a pair. An odd last frame is repeated, and counts twice."""

    masks_by_token_type = False  # the types only decide the positions
    tower_name = "visual"
    projector_name = "visual.merger"

    def clips(self, inputs: Inputs) -> list[Clip | None]:
        grids, clips = inputs["video_grid_thw"].tolist(), []
        videos = inputs[self.pixel_key].split([math.prod(grid) for grid in grids])
        for patches, (steps, height, width) in zip(videos, grids, strict=True):
            rows, columns = height // self._merge, width // self._merge
            axes = self._axes(steps, rows, columns)
            frames = patches.reshape([axes[axis] for axis in _TO_PATCHES]).permute(_TO_FRAMES)
            pixels = frames.reshape(-1, 3, rows * self._side, columns * self._side)
            clips.append(Clip(pixels, (steps, rows, columns)))
        return self.by_row(clips, inputs)

    def encode(self, pixels: Tensor, clip: Clip) -> Any:
        patches = pixels.reshape(self._axes(*clip.grid)).permute(_TO_PATCHES)
        grid = self.patch_grid(clip).to(pixels.device)
        return self.encode_patches(patches.flatten(5).flatten(0, 4), grid)

    def encode_patches(self, patches: Tensor, grid: Tensor) -> Any:
        return self.model.model.get_video_features(patches, grid, return_dict=True)

    def patch_grid(self, clip: Clip) -> Tensor:
        """The clip's `video_grid_thw`."""
        steps, rows, columns = clip.grid
        return torch.tensor([[steps, rows * self._merge, columns * self._merge]])

    def to_patches(self, maps: Tensor, patches: Tensor, clip: Clip) -> Tensor:
        if len(patches) == clip.size:  # they are merged before the projector
            return self.to_tokens(maps, clip)
        steps, rows, columns = clip.grid
        values = pool(maps, (steps, rows * self._merge, columns * self._merge))
        return values.view(steps, rows, self._merge, columns, self._merge).transpose(2, 3).flatten()

    def usable(self, video: Video) -> Video:
        rows, columns = _stretch(*video.frames.shape[1:3])
        if rows > 1 or columns > 1:
            video = replace(video, frames=video.frames.repeat(rows, 1).repeat(columns, 2))
        if len(video.frames) > 1 and not video.was_searched:
            return video
        # Each frame gets a step of its own. Some processors refuse a lone frame, and a pair that a
        # search took minutes apart would be blended, and be given a time between the two.
        shown = [index for index in range(len(video.frames)) for _ in range(self._frames_a_step)]
        times = tuple(video.timestamps[index] for index in shown)
        return replace(video, frames=video.frames[shown], timestamps=times)

    def video_options(self, video: Video, max_pixels: int | None) -> dict[str, Any]:
        sizes = self._size_options(len(video.frames), max_pixels)
        return super().video_options(video, max_pixels) | sizes

    def fewest_tokens(self, count: int, size: tuple[int, int], max_pixels: int | None) -> int:
        count = max(count, self._frames_a_step)
        height, width = (side * times for side, times in zip(size, _stretch(*size), strict=True))
        patches = self.processor.video_processor.get_num_of_video_patches(
            count, height, width, self._size_options(count, max_pixels)
        )
        return patches // self._merge**2

    def _size_options(self, count: int, max_pixels: int | None) -> dict[str, Any]:
        options: dict[str, Any] = {}
        if hasattr(settings := self.processor.video_processor, "cap_pixels_per_frame"):
            options["cap_pixels_per_frame"] = bool(settings.cap_pixels_per_frame) and not max_pixels
        if max_pixels is None:
            return options
        if max_pixels < self._side**2:
            raise TriCDError(
                f"max_pixels (--max-pixels) is {max_pixels}, and one token of this model covers "
                f"{self._side**2}. It counts the pixels of a frame: 224x224 is 50176."
            )
        # No lower limit: the processor would enlarge small frames past `max_pixels`.
        budget = max_pixels * self.frames_in_budget(count)
        return options | {"size": {"shortest_edge": 1, "longest_edge": budget}}

    def frames_in_budget(self, count: int) -> int:
        """How many frames, in a video of `count`, share the processor's limit of pixels."""
        return count + -count % self._frames_a_step

    def _axes(self, steps: int, rows: int, columns: int) -> tuple[int, ...]:
        within_token = (self._merge, self.processor.video_processor.patch_size)
        return (steps, self._frames_a_step, 3, rows, *within_token, columns, *within_token)

    @property
    def _merge(self) -> int:
        return self.processor.video_processor.merge_size

    @property
    def _side(self) -> int:
        """Of the square of pixels that becomes one token."""
        return self._merge * self.processor.video_processor.patch_size

    @property
    def _frames_a_step(self) -> int:
        return self.processor.video_processor.temporal_patch_size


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
    """Qwen3-VL and Qwen3.5."""

    model_types = ("qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe")


class GLM4V(MergedPatches):
    """GLM-4.1V, GLM-4.5V and GLM-4.6V."""

    model_types = ("glm4v", "glm4v_moe", "glm46v")
    takes_images = False

    def placeholder(self, modality: str) -> int:
        return self.model.config.image_token_id  # for frames too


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


def _stretch(height: int, width: int) -> tuple[int, int]:
    """How often to repeat each row and each column, so that the processor takes a thin strip."""
    return (
        math.ceil(width / (height * _MOST_ASPECT_RATIO)),
        math.ceil(height / (width * _MOST_ASPECT_RATIO)),
    )
