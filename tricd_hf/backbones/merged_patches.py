"""Families of variable resolution, whose patches are merged in squares as in Qwen2-VL."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tricd_hf.backbones.family import Clip, Family, Inputs, pool
from tricd_hf.errors import TriCDError

if TYPE_CHECKING:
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
        grids = inputs["video_grid_thw"].tolist()
        videos = inputs[self.pixel_key].split([math.prod(grid) for grid in grids])
        return self.by_row([self._clip(*pair) for pair in zip(videos, grids, strict=True)], inputs)

    def _clip(self, patches: Tensor, patch_grid: list[int]) -> Clip:
        steps, height, width = patch_grid
        grid = (steps, height // self._merge, width // self._merge)
        axes = self._axes(grid)
        frames = patches.reshape([axes[axis] for axis in _TO_PATCHES]).permute(_TO_FRAMES)
        return Clip(frames.reshape(-1, 3, grid[1] * self._side, grid[2] * self._side), grid)

    def encode(self, pixels: Tensor, clip: Clip) -> Any:
        patches = (
            pixels.reshape(self._axes(clip.grid)).permute(_TO_PATCHES).flatten(5).flatten(0, 4)
        )
        return self.encode_patches(patches, self.patch_grid(clip).to(pixels.device))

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

    def usable(self, video: "Video") -> "Video":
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

    def video_options(self, video: "Video", max_pixels: int | None) -> dict[str, Any]:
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

    def _axes(self, grid: tuple[int, int, int]) -> tuple[int, ...]:
        steps, rows, columns = grid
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


def _stretch(height: int, width: int) -> tuple[int, int]:
    """How often to repeat each row and each column, so that the processor takes a thin strip."""
    return (
        math.ceil(width / (height * _MOST_ASPECT_RATIO)),
        math.ceil(height / (width * _MOST_ASPECT_RATIO)),
    )
