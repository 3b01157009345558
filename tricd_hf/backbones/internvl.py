"""InternVL, in transformers' own format."""

import re
from typing import Any

from torch import Tensor, nn

from tricd_hf.backbones.family import Clip
from tricd_hf.backbones.frames_as_images import FramesAsImages
from tricd_hf.backbones.registry import register_family

_IMAGE_START = r"\s*:\s*<[^<>]+>\s*$"


@register_family
class InternVL(FramesAsImages):
    model_types = ("internvl",)
    frame_label = re.compile(r"Frame\s*\d[\d\s]*" + _IMAGE_START)
    first_frame_label = re.compile(r"Frame\s*1" + _IMAGE_START)

    @property
    def tile_tokens(self) -> int:
        return self.processor.image_seq_length

    @property
    def tower(self) -> nn.Module:
        return self.model.model.vision_tower

    @property
    def projector(self) -> nn.Module:
        return self.model.model.multi_modal_projector

    def encode(self, pixels: Tensor, clip: Clip) -> Any:
        return self.model.model.get_image_features(pixels, return_dict=True)

    def pack(self, features: Tensor, modality: str) -> Any:
        output = super().pack(features, modality)
        output.pooler_output = features
        return output
