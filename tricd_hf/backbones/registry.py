"""Which family a model belongs to."""

from typing import Any, TypeVar

from tricd_hf.backbones.compatibility import check_transformers
from tricd_hf.backbones.family import Family
from tricd_hf.backbones.frames_as_images import InternVL, SmolVLM
from tricd_hf.backbones.llava import LlavaNextVideo, LlavaOneVision
from tricd_hf.backbones.merged_patches import GLM4V, Qwen2VL, Qwen3VL, Qwen25VL, VideoLLaMA3
from tricd_hf.backbones.molmo2 import Molmo2
from tricd_hf.errors import TriCDError

BUILT_IN: tuple[type[Family], ...] = (
    GLM4V, InternVL, LlavaNextVideo, LlavaOneVision, Molmo2, Qwen2VL, Qwen25VL, Qwen3VL, SmolVLM,
    VideoLLaMA3,
)  # fmt: skip
REMOTE_CODE_FORMATS = {
    "videollama3_qwen2": "Convert its weights to VideoLlama3ForConditionalGeneration, as "
    "docs/reference.md shows under Models.",
    "internvl_chat": "Use the checkpoint whose name ends in -hf, such as "
    "OpenGVLab/InternVL3-8B-hf.",
}

FamilyClass = TypeVar("FamilyClass", bound=type[Family])
_families = {name: family for family in BUILT_IN for name in family.model_types}


def register_family(family: FamilyClass) -> FamilyClass:
    """Class decorator: use this `Family` for the models whose type is in its `model_types`.

    Args:
        family: A subclass of `Family`. It replaces a built-in one for the same types.
    """
    if not (isinstance(family, type) and issubclass(family, Family)):
        raise TriCDError(f"register_family takes a subclass of Family, not {family!r}.")
    _families.update(dict.fromkeys(family.model_types, family))
    return family


def family_class(model_type: str) -> type[Family]:
    check_transformers()
    if model_type not in _families:
        if cure := REMOTE_CODE_FORMATS.get(model_type):
            raise TriCDError(
                f"This checkpoint is in its authors' format ({model_type}), which runs remote "
                f"code. {cure}"
            )
        raise TriCDError(
            f"Models of type {model_type!r} are not supported. Supported: "
            f"{', '.join(sorted(_families))}. Add another with register_family."
        )
    return _families[model_type]


def family_of(model: Any, processor: Any) -> Family:
    """The family around the model that really generates, beneath PEFT's and torch's wrappers."""
    model = getattr(model, "_orig_mod", model)
    if isinstance(getattr(model, "_family", None), Family):
        raise TriCDError("`model` is a TriCD wrapper, which contrasts already. Pass its `.model`.")
    if hasattr(model, "get_base_model"):
        if model.active_peft_config.is_prompt_learning:
            raise TriCDError(
                "Prompt-learning adapters work through inputs_embeds or a filled cache, "
                "which TriCD cannot follow. LoRA and the like are supported."
            )
        model = model.get_base_model()
    if not hasattr(model, "generate"):
        raise TriCDError(
            f"`model` is a {type(model).__name__}, which cannot generate. "
            "Load it with AutoModelForImageTextToText."
        )
    family = family_class(model.config.model_type)
    if not hasattr(processor, "video_processor"):
        raise TriCDError(
            f"`processor` is a {type(processor).__name__}, which takes no video. "
            "Load it with AutoProcessor."
        )
    return family(model, processor)
