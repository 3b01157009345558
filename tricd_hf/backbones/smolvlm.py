"""SmolVLM and SmolVLM2."""

import re
from typing import Any

from torch import Tensor

from tricd_hf.backbones.family import Clip, Inputs
from tricd_hf.backbones.frames_as_images import FramesAsImages

_FRAME = r"Frame\s*from\s*\d[\d\s]*:[\d\s]+:\s*<[^<>]+>\s*<[^<>]+>\s*$"


class SmolVLM(FramesAsImages):
    model_types = ("smolvlm",)
    tower_name = "vision_model"
    projector_name = "connector"
    frame_label = re.compile(_FRAME)
    first_frame_label = re.compile(r"video\s*\.\s*" + _FRAME)

    @property
    def tile_tokens(self) -> int:
        return self.model.model.image_seq_len

    def tower_pixels(self, inputs: Inputs) -> Tensor:
        tiles = inputs["pixel_values"].flatten(0, 1)
        real = tiles.flatten(1).any(1)  # an all-zero tile is padding
        return tiles if real.all() else tiles[real]

    def encode(self, pixels: Tensor, clip: Clip) -> Any:
        return self.model.model.get_image_features(pixels[None], return_dict=True)
