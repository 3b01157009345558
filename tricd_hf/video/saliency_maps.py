"""Saliency maps of a video's frames, from 0 to 1.

Spatial saliency is where a DINO model's CLS token looks in its last layer. Motion saliency is where
the picture moves, by optical flow (the paper's Algorithm 2).
"""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import cv2
import numpy as np
import torch
from torchvision.transforms.v2.functional import normalize
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from tricd_hf.errors import TriCDError
from tricd_hf.hub import explained, load_whole

MAX_SIDE = 224
DEFAULT_SALIENCY_MODEL = "facebook/dinov2-with-registers-small"
MODEL_TYPES = ("dinov2", "dinov2_with_registers", "dinov3_vit")
FRAMES_AT_ONCE = 16
FARNEBACK = {
    "pyr_scale": 0.5, "levels": 3, "winsize": 15, "iterations": 3, "poly_n": 5, "poly_sigma": 1.2,
    "flags": 0,
}  # fmt: skip
# Farneback finds up to a pixel of motion at the borders of a still picture. A margin takes that.
MARGIN = 16
SMOOTHING = 1.0
WINDOW = 5
LOW, HIGH = 0.1, 0.9  # the band, in deviations above the window's mean
LEAST_MOTION = 0.1  # pixels; less is noise, which scaling to 0..1 would magnify

_loading = threading.Lock()


@torch.inference_mode()
def spatial_saliency(
    frames: np.ndarray,
    model: str | PreTrainedModel | None = None,
    device: str | torch.device = "cpu",
) -> np.ndarray:
    """float32 [T, h, w] in 0..1, one value a patch, for uint8 [T, H, W, 3] frames.

    `model` is a DINOv2 or DINOv3 model, which runs where it is, or an id to load onto `device`.
    """
    dino = saliency_model(model, device)
    patch = dino.config.patch_size
    small = _shrink(frames, multiple=patch)
    rows, columns = small.shape[1] // patch, small.shape[2] // patch
    with torch.autocast(dino.device.type, enabled=False):  # a caller's is for the video model
        batches = torch.from_numpy(small).split(FRAMES_AT_ONCE)
        attention = [_cls_attention(dino, batch) for batch in batches]
    # CLS and the registers come before the patches.
    maps = torch.cat(attention)[:, -rows * columns :].reshape(-1, rows, columns).cpu().numpy()
    # In a frame of one colour, attention differs only by position, which says nothing of the video.
    maps[(small == small[:, :1, :1]).all((1, 2, 3))] = 0
    return _unit_range(maps)


def saliency_model(
    model: str | PreTrainedModel | None = None, device: str | torch.device = "cpu"
) -> PreTrainedModel:
    """The model that `spatial_saliency` would use. An id is loaded once a process."""
    if isinstance(model, torch.nn.Module):
        _check_type(getattr(model, "config", None), type(model).__name__)
        return model if hasattr(model, "embeddings") else model.base_model  # without a head
    with _loading:
        return _load(str(model or DEFAULT_SALIENCY_MODEL), torch.device(device))


@cache
def _load(model_id: str, device: torch.device) -> PreTrainedModel:
    """Other devices get a copy of the CPU's, which can be loaded before the device is known."""
    if device != (cpu := torch.device("cpu")):
        return copy.deepcopy(_load(model_id, cpu)).to(device)
    with explained(model_id, ValueError):
        config = AutoConfig.from_pretrained(model_id, trust_remote_code=False)
    _check_type(config, model_id)
    return load_whole(AutoModel, model_id, config=config, dtype=torch.float32)


def _check_type(config: PreTrainedConfig | None, name: str) -> None:
    if getattr(config, "model_type", None) not in MODEL_TYPES:
        raise TriCDError(
            f"{name} cannot be the saliency model. Use a DINOv2 or DINOv3 vision transformer, "
            f"such as {DEFAULT_SALIENCY_MODEL}."
        )


def _cls_attention(dino: PreTrainedModel, frames: torch.Tensor) -> torch.Tensor:
    """[T, tokens], averaged over heads. Of the last layer, only one query and the keys are run."""
    pixels = frames.to(dino.device).permute(0, 3, 1, 2) / 255
    pixels = normalize(pixels, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD).to(dino.dtype)
    rotary = dino.config.model_type == "dinov3_vit"
    *layers, last = dino.model.layer if rotary else dino.encoder.layer
    positions = {"position_embeddings": dino.rotary_emb(pixels)} if rotary else {}
    hidden = dino.embeddings(pixels)
    for layer in layers:
        hidden = layer(hidden, **positions)
    hidden, attention = last.norm1(hidden), last.attention
    query, keys = (  # [T, heads, 1 or tokens, head_dim]
        states.unflatten(-1, (-1, attention.head_dim)).transpose(1, 2)
        for states in (attention.q_proj(hidden[:, :1]), attention.k_proj(hidden))
    )
    if rotary:
        from transformers.models.dinov3_vit.modeling_dinov3_vit import apply_rotary_pos_emb

        # Only patches are rotated, so the CLS query stays as it is.
        keys, _ = apply_rotary_pos_emb(keys, keys, *positions["position_embeddings"])
    scores = query.float() @ keys.float().mT * attention.scaling
    return scores.softmax(-1).mean(1)[:, 0]


def motion_saliency(frames: np.ndarray) -> np.ndarray:
    """float32 [T, h, w] in 0..1 for uint8 [T, H, W, 3] frames; zeros where nothing moves.

    Frames are shrunk to at most 224 pixels a side, and each map is scaled on its own. Unlike in
    the paper, they are padded for the flow.
    """
    grays = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in _shrink(frames)]
    if len(grays) == 1:
        return np.zeros((1, *grays[0].shape), np.float32)
    # Farneback uses one core, and a GPU would wait for it.
    with ThreadPoolExecutor(cv2.getNumThreads()) as threads:
        maps = band_pass(np.stack(list(threads.map(_speed, grays[:-1], grays[1:]))))
    maps[maps.max((1, 2)) < LEAST_MOTION] = 0
    return _unit_range(maps)[[0, *range(len(maps))]]  # the first frame takes the second's map


def band_pass(speeds: np.ndarray) -> np.ndarray:
    """Keep what is a little faster than the same pixel is in the maps around it. [N, h, w]

    The window is centred on each map, and cut short at the ends of the video.
    """
    if len(speeds) < WINDOW:
        return speeds
    kept = np.empty_like(speeds)
    for index, speed in enumerate(speeds):
        window = speeds[max(0, index - WINDOW // 2) : index + WINDOW // 2 + 1]
        mean, deviation = window.mean(0), window.std(0)
        above_drift = np.maximum(speed - (mean + LOW * deviation), 0)
        kept[index] = above_drift * (speed <= mean + HIGH * deviation)
    return kept


def _speed(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    before, after = (np.pad(gray, MARGIN, "edge") for gray in (before, after))
    flow = cv2.calcOpticalFlowFarneback(before, after, None, **FARNEBACK)
    flow = flow[MARGIN:-MARGIN, MARGIN:-MARGIN]
    return cv2.GaussianBlur(np.hypot(flow[..., 0], flow[..., 1]), (0, 0), SMOOTHING)


def _shrink(frames: np.ndarray, multiple: int = 1) -> np.ndarray:
    """The whole frames, with sides of at most `MAX_SIDE` that are multiples of `multiple`."""
    height, width = frames.shape[1:3]
    scale = min(1, MAX_SIDE / max(height, width))
    size = [
        multiple * min(max(1, round(side * scale / multiple)), MAX_SIDE // multiple)
        for side in (width, height)
    ]
    return np.stack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames])


def _unit_range(maps: np.ndarray) -> np.ndarray:
    """Scale each of [T, h, w] to 0..1. A map that is flat but for rounding becomes zeros."""
    low, high = maps.min((1, 2), keepdims=True), maps.max((1, 2), keepdims=True)
    has_range = high - low > 1e-5 * high
    return np.divide(maps - low, high - low, out=np.zeros_like(maps), where=has_range)
