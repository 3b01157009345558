"""All that TriCD needs to know about a family of models."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool3d
from transformers.modeling_outputs import BaseModelOutputWithPooling

from tricd_hf.errors import TriCDError
from tricd_hf.video.reading import Video

Inputs = Mapping[str, Any]

TWO_VIDEOS = (
    "A sample in `inputs` has two videos, and TriCD contrasts one. "
    "Give each video a sample of its own, or join them into one."
)


@dataclass(frozen=True)
class Clip:
    """One sample's video, as the model receives it: `Clip(pixels, (len(pixels), 12, 12))`.

    Args:
        pixels: Normalised frames, [T, 3, H, W].
        grid: Time steps, rows and columns of the encoder's tokens, which come in that order.
        trailing: Tokens after the grid that no pixel feeds, such as a newline.
        offset: Tokens of still images before the video, where the two share a modality.
        kept: Which tokens reach the language model, [size] bool, where not all do.
    """

    pixels: Tensor
    grid: tuple[int, int, int]
    trailing: int = 0
    offset: int = 0
    kept: Tensor | None = None

    @property
    def size(self) -> int:
        steps, rows, columns = self.grid
        return steps * rows * columns + self.trailing


@dataclass
class _EncoderOutput(BaseModelOutputWithPooling):
    """accelerate rebuilds an output from its fields as it moves it, so all must be fields."""

    pooler_output: Any = None
    deepstack_features: list[list[Tensor]] | None = None


class Family(ABC):
    """A model and its processor, seen through one interface.

    Features are always one tensor, [layers, tokens, width]. The first layer goes into the
    embeddings; any others are added deeper in the language model (Qwen3-VL's deepstack).
    docs/extending.md has a whole subclass.

    Args:
        model: A model whose `config.model_type` is in `model_types`.
        processor: Its processor.
    """

    model_types: ClassVar[tuple[str, ...]]
    tower_name: ClassVar[str] = "vision_tower"
    """The vision tower's name in `model.model`."""
    projector_name: ClassVar[str | None] = None
    """The projector's name in `model.model`. Only dino-heal needs it."""
    modality: ClassVar[str] = "video"
    """The key of `mm_encoder_outputs` under which the video arrives."""
    pixel_key: ClassVar[str] = "pixel_values_videos"
    independent_steps: ClassVar[bool] = True
    """Whether a time step's features depend on its own frames alone, and not on its place."""
    masks_by_token_type: ClassVar[bool] = True
    """Whether `mm_token_type_ids` may shape attention, so that a prompt must run in one piece."""
    takes_images: ClassVar[bool] = True
    """Whether transformers can run a still image beside the video."""
    stacked_modality: ClassVar[str | None] = None
    """The modality, if any, whose features `forward` takes as one tensor and not as a list."""

    def __init__(self, model: Any, processor: Any) -> None:
        self.model = model
        self.processor = processor
        # It is set on the model, so that the user's own `generate` stops at the turn's end too.
        if (ends := end_tokens(model, processor.tokenizer)) != end_tokens(model):
            model.generation_config.eos_token_id = ends

    # What each family says.

    @abstractmethod
    def clips(self, inputs: Inputs) -> list[Clip | None]:
        """The video of each row of `inputs`; None for a row without one."""

    @abstractmethod
    def encode(self, pixels: Tensor, clip: Clip) -> Any:
        """The model's `get_video_features` for `pixels`, which are shaped like `clip.pixels`."""

    @property
    def tower(self) -> nn.Module:
        """The vision tower. Its first argument is the pixel values."""
        return self.model.model.get_submodule(self.tower_name)

    # What DINO-HEAL needs besides, since it edits features before the projector.

    @property
    def projector(self) -> nn.Module:
        """The module whose first argument is the vision tower's output, [..., width]."""
        if self.projector_name is None:
            raise TriCDError(f"{type(self).__name__} names no projector, which dino-heal needs.")
        return self.model.model.get_submodule(self.projector_name)

    def to_patches(self, maps: Tensor, patches: Tensor, clip: Clip) -> Tensor:
        """Per-frame `maps`, [T, h, w], as one value for each vector of `patches`."""
        side = round(patches.shape[1] ** 0.5)
        return pool(maps, (len(patches), side, side)).flatten(1)

    def project(self, patches: Tensor, clip: Clip) -> Tensor:
        """The first layer of the features, [clip.size, width], from the projector's input."""
        return self.projector(patches).reshape(clip.size, -1)

    # What holds for most families.

    def to_tokens(self, maps: Tensor, clip: Clip) -> Tensor:
        """Per-frame `maps`, [T, h, w], as one value for each token of the grid."""
        return pool(maps, clip.grid).flatten()

    def placeholder(self, modality: str) -> int:
        """The token id that stands for one feature of `modality`."""
        return getattr(self.model.config, f"{modality}_token_id")

    def placeholders(self, ids: Tensor, modality: str) -> Tensor:
        """Where features of `modality` go into `ids`, as a mask."""
        return ids == self.placeholder(modality)

    def tower_pixels(self, inputs: Inputs) -> Tensor:
        """The values that `generate` hands to the tower for the videos, in their order."""
        return inputs[self.pixel_key]

    def unpack(self, output: Any) -> Tensor:
        """Features from an encoder's output."""
        layers = [output.pooler_output, *(getattr(output, "deepstack_features", None) or ())]
        rows = [torch.cat([part.reshape(-1, part.shape[-1]) for part in parts]) for parts in layers]
        return torch.stack([layer.to(rows[0].device) for layer in rows])

    def pack(self, features: Tensor, modality: str) -> Any:
        """An encoder's output, as `forward` takes it, from features."""
        deeper = [[layer] for layer in features[1:]]
        first = features if modality == self.stacked_modality else [features[0]]
        return _EncoderOutput(pooler_output=first, deepstack_features=deeper)

    def positions(self, inputs: Inputs) -> Tensor:
        """The prompt's position ids, [..., rows, length], as `generate` makes them."""
        return self.model._prepare_position_ids_for_generation(inputs["input_ids"], dict(inputs))

    def usable(self, video: Video) -> Video:
        """`video`, changed only where the processor would refuse it."""
        return video

    def video_options(self, video: Video, max_pixels: int | None) -> dict[str, Any]:
        """Arguments that make the processor take `video` as it is."""
        return {
            "video_metadata": [video.metadata],
            "do_sample_frames": False,
            "input_data_format": "channels_last",  # Otherwise 1 or 3 rows pass for the colours.
        }

    def fewest_tokens(self, count: int, size: tuple[int, int], max_pixels: int | None) -> int:
        """A lower bound on the tokens that `count` frames of this height and width become."""
        return 0

    def to_frames(self, pixels: Tensor) -> np.ndarray:
        """Undo the normalisation: uint8 [T, H, W, 3]."""
        mean, deviation = self._statistics(pixels.device)
        levels = pixels.float().mul(deviation).add_(mean).round_().clamp_(0, 255)
        return levels.byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()

    def to_pixels(self, frames: np.ndarray) -> Tensor:
        """Normalise uint8 [T, H, W, 3] as the processor does, on the model's device."""
        levels = torch.tensor(np.ascontiguousarray(frames), device=device_of(self.model))
        mean, deviation = self._statistics(levels.device)
        return levels.permute(0, 3, 1, 2).contiguous().float().sub_(mean).div_(deviation)

    def _statistics(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """The mean and deviation of each channel, in levels of 0..255."""
        settings = self.processor.video_processor
        mean, deviation = (
            (settings.image_mean, settings.image_std) if settings.do_normalize else (0.0, 1.0)
        )
        scale = 1 / settings.rescale_factor if settings.do_rescale else 1
        return (
            torch.tensor(mean, device=device).view(-1, 1, 1) * scale,
            torch.tensor(deviation, device=device).view(-1, 1, 1) * scale,
        )

    def by_row(self, clips: list[Clip], inputs: Inputs) -> list[Clip | None]:
        """Deal a batch's `clips` to the rows that have video placeholders."""
        if not self.takes_images and inputs.get("pixel_values") is not None:
            raise TriCDError(
                f"transformers cannot run {type(self).__name__} on an image and a video at once. "
                "Leave the image out."
            )
        has_video = self.placeholders(inputs["input_ids"], self.modality).any(-1).tolist()
        if len(clips) > sum(has_video):
            raise TriCDError(TWO_VIDEOS)
        if len(clips) < sum(has_video):
            raise TriCDError(
                "`inputs` has a video placeholder without its pixels. "
                "Pass all that the processor returned."
            )
        remaining = iter(clips)
        return [next(remaining) if present else None for present in has_video]


def pool(maps: Tensor, grid: tuple[int, int, int]) -> Tensor:
    """Average [T, h, w] over the cells of `grid`, so that a cell sees only its own pixels."""
    return adaptive_avg_pool3d(maps[None], grid)[0]


def device_of(model: Any) -> torch.device:
    """Where a model's inputs go. Offloaded weights are on no device; their hooks move inputs."""
    return torch.device("cpu") if model.device.type == "meta" else model.device


def end_tokens(model: Any, tokenizer: Any = None) -> list[int]:
    """Those of the generation config, and the tokenizer's, which Qwen3.5's config leaves out."""
    end = model.generation_config.eos_token_id
    ends = [end] if isinstance(end, int) else list(end or ())
    own = tokenizer.eos_token_id if tokenizer is not None else None
    return ends if own is None or own in ends else [*ends, own]
