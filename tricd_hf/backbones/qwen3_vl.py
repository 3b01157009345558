"""Qwen3-VL and Qwen3.5, dense or mixtures of experts."""

from tricd_hf.backbones.merged_patches import MergedPatches
from tricd_hf.backbones.registry import register_family


@register_family
class Qwen3VL(MergedPatches):
    model_types = ("qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe")
