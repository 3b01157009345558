"""One video with all that is computed from it, each part once and only when it is needed."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tricd_hf.backbones.family import Clip, Family, device_of
from tricd_hf.backbones.hooks import calls_of, own_pass
from tricd_hf.video.saliency_maps import motion_saliency, spatial_saliency


class EncodedVideo:
    """`features`, [layers, clip.size, width], are given where `generate` has encoded the video."""

    def __init__(self, family: Family, clip: Clip, features: Tensor | None = None) -> None:
        self.family = family
        self.clip = clip
        self._features = features
        self._patches: Tensor | None = None
        self._spatial: dict[Any, Tensor] = {}

    def tensors(self) -> list[Any]:
        """All that has been computed so far, for counting its bytes."""
        lazy = [vars(self).get(name) for name in ("frames", "motion")]
        held = [self.clip.pixels, self._features, self._patches, *self._spatial.values(), *lazy]
        return [values for values in held if values is not None]

    @cached_property
    def frames(self) -> np.ndarray:
        """What the model sees, uint8 [T, H, W, 3]."""
        return self.family.to_frames(self.clip.pixels)

    @property
    def features(self) -> Tensor:
        if self._features is None:
            self._features = self.encode(self.clip.pixels)
        return self._features

    @property
    def patches(self) -> Tensor:
        """The vision tower's output, before the projector.

        Read this before `features`, so that the video is encoded only once.
        """
        if self._patches is None:
            with calls_of(self.family.projector) as calls:
                self._features = self.encode(self.clip.pixels)
            ((arguments, _),) = calls
            self._patches = arguments[0]
        return self._patches

    @torch.no_grad()
    def encode(self, pixels: Tensor) -> Tensor:
        """The features of other frames of the same number and size."""
        model = self.family.model
        with own_pass():
            output = self.family.encode(pixels.to(device_of(model), model.dtype), self.clip)
        return self.family.unpack(output)

    def spatial(self, model: Any) -> Tensor:
        """Where DINO looks, [T, h, w]."""
        if model not in self._spatial:
            device = device_of(self.family.model)
            self._spatial[model] = torch.tensor(spatial_saliency(self.frames, model, device))
        return self._spatial[model]

    @cached_property
    def motion(self) -> Tensor:
        """What moves, [T, h, w]."""
        return torch.tensor(motion_saliency(self.frames))

    def visible(self, values: Tensor, dim: int = 1) -> Tensor:
        """`values`, one for each of the encoder's tokens, at those that reach the prompt."""
        if self.clip.kept is None:
            return values
        return values.index_select(dim, self.clip.kept.nonzero()[:, 0].to(values.device))
