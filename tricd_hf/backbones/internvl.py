"""InternVL, in transformers' own format."""

import re
from typing import Any

from torch import Tensor
from transformers.image_utils import SizeDict

from tricd_hf.backbones.family import Clip, Inputs
from tricd_hf.backbones.frames_as_images import FramesAsImages
from tricd_hf.errors import TriCDError

_IMAGE_START = r"\s*:\s*<[^<>]+>\s*$"


class InternVL(FramesAsImages):
    model_types = ("internvl",)
    projector_name = "multi_modal_projector"
    frame_label = re.compile(r"Frame\s*\d[\d\s]*" + _IMAGE_START)
    first_frame_label = re.compile(r"Frame\s*1" + _IMAGE_START)

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__(model, processor)
        # InternVL3.5's checkpoints resize a video to 384, which their tower cannot take.
        settings = processor.video_processor
        if not self._fits(settings.size["height"]):
            settings.size = SizeDict(height=self._side, width=self._side)

    def clips(self, inputs: Inputs) -> list[Clip | None]:
        if not self._fits(height := inputs[self.pixel_key].shape[-2]):
            raise TriCDError(
                f"`inputs` has frames of {height} pixels a side, and this model takes "
                f"{self._side}. Make them again after: processor.video_processor.size = "
                f"{{'height': {self._side}, 'width': {self._side}}}"
            )
        return super().clips(inputs)

    @property
    def _side(self) -> int:
        """Of the frames that give as many tokens as the processor writes."""
        config = self.model.config
        patches = round(self.tile_tokens**0.5 / config.downsample_ratio)
        return patches * config.vision_config.patch_size[0]

    def _fits(self, side: int) -> bool:
        return 0 <= side - self._side < self.model.config.vision_config.patch_size[0]

    @property
    def tile_tokens(self) -> int:
        return self.processor.image_seq_length

    def encode(self, pixels: Tensor, clip: Clip) -> Any:
        return self.model.model.get_image_features(pixels, return_dict=True)

    def pack(self, features: Tensor, modality: str) -> Any:
        output = super().pack(features, modality)
        output.pooler_output = features
        return output
