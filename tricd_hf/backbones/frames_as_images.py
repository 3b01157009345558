"""Families that take a video as a row of labelled still images: SmolVLM, InternVL."""

import re
from typing import Any, ClassVar

from torch import Tensor
from transformers.image_utils import SizeDict

from tricd_hf.backbones.family import TWO_VIDEOS, Clip, Family, Inputs
from tricd_hf.errors import TriCDError

_LABEL_TOKENS = 64  # enough for any label, even at one token a character
_SMOLVLM_FRAME = r"Frame\s*from\s*\d[\d\s]*:[\d\s]+:\s*<[^<>]+>\s*<[^<>]+>\s*$"
_INTERNVL_IMAGE_START = r"\s*:\s*<[^<>]+>\s*$"


class FramesAsImages(Family):
    """Only the text before an image tells whether it is a frame."""

    modality = "image"
    pixel_key = "pixel_values"
    frame_label: ClassVar[re.Pattern[str]]
    """Matches the end of the text before any frame."""
    first_frame_label: ClassVar[re.Pattern[str]]
    tile_tokens: int
    """How many tokens one frame, or one tile of an image, becomes."""

    def fewest_tokens(self, count: int, size: tuple[int, int], max_pixels: int | None) -> int:
        return count * self.tile_tokens

    def clips(self, inputs: Inputs) -> list[Clip | None]:
        labels = [self._tile_labels(ids) for ids in inputs["input_ids"]]
        counts, pixels = [len(row) for row in labels], self.tower_pixels(inputs)
        if sum(counts) != len(pixels):
            raise TriCDError(
                f"`inputs` has places for {sum(counts)} frames or images, and the pixels of "
                f"{len(pixels)}. SmolVLM's processor, for one, drops images beside a video."
            )
        tiles = pixels.split(counts)
        return [self._clip(*row) for row in zip(labels, tiles, strict=True)]

    def _tile_labels(self, ids: Tensor) -> list[str]:
        starts = self.placeholders(ids, "image").nonzero()[:: self.tile_tokens, 0].tolist()
        decode = self.processor.tokenizer.decode
        return [decode(ids[max(0, start - _LABEL_TOKENS) : start].tolist()) for start in starts]

    def _clip(self, labels: list[str], tiles: Tensor) -> Clip | None:
        frames = [index for index, label in enumerate(labels) if self.frame_label.search(label)]
        if not frames:
            return None
        if any(self.first_frame_label.search(labels[index]) for index in frames[1:]):
            raise TriCDError(TWO_VIDEOS)
        side = round(self.tile_tokens**0.5)
        pixels = tiles[frames[0] : frames[-1] + 1]
        return Clip(pixels, (len(pixels), side, side), offset=frames[0] * self.tile_tokens)


class SmolVLM(FramesAsImages):
    model_types = ("smolvlm",)
    tower_name = "vision_model"
    projector_name = "connector"
    frame_label = re.compile(_SMOLVLM_FRAME)
    first_frame_label = re.compile(r"video\s*\.\s*" + _SMOLVLM_FRAME)

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__(model, processor)
        self.tile_tokens = model.model.image_seq_len

    def tower_pixels(self, inputs: Inputs) -> Tensor:
        tiles = inputs["pixel_values"].flatten(0, 1)
        real = tiles.flatten(1).any(1)  # an all-zero tile is padding
        return tiles if real.all() else tiles[real]

    def encode(self, pixels: Tensor, clip: Clip) -> Any:
        return self.model.model.get_image_features(pixels[None], return_dict=True)


class InternVL(FramesAsImages):
    """InternVL, in transformers' own format."""

    model_types = ("internvl",)
    stacked_modality = "image"
    projector_name = "multi_modal_projector"
    frame_label = re.compile(r"Frame\s*\d[\d\s]*" + _INTERNVL_IMAGE_START)
    first_frame_label = re.compile(r"Frame\s*1" + _INTERNVL_IMAGE_START)

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__(model, processor)
        self.tile_tokens = processor.image_seq_length
        patch = model.config.vision_config.patch_size[0]
        side = patch * round(self.tile_tokens**0.5 / model.config.downsample_ratio)
        self._sides = range(side, side + patch)
        """Of the frames that give as many tokens as the processor writes."""
        # InternVL3.5's checkpoints resize a video to 384, which their tower cannot take.
        if processor.video_processor.size["height"] not in self._sides:
            processor.video_processor.size = SizeDict(height=side, width=side)

    def clips(self, inputs: Inputs) -> list[Clip | None]:
        height, side = inputs[self.pixel_key].shape[-2], self._sides.start
        if height not in self._sides:
            raise TriCDError(
                f"`inputs` has frames of {height} pixels a side, and this model takes {side}. "
                "Make them again after: "
                f"processor.video_processor.size = {{'height': {side}, 'width': {side}}}"
            )
        return super().clips(inputs)

    def encode(self, pixels: Tensor, clip: Clip) -> Any:
        return self.model.model.get_image_features(pixels, return_dict=True)
