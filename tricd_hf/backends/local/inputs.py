"""Finding the videos in what a processor returned."""

from collections.abc import Mapping

from torch import Tensor

from tricd_hf.backbones.family import Clip, Family, Inputs
from tricd_hf.errors import TriCDError

NO_EMBEDDINGS = "TriCD cannot follow inputs_embeds: it finds the video among input_ids."


def clips_of(family: Family, inputs: Inputs) -> list[Clip | None]:
    """The video of each row. Inputs that cannot be decoded exactly are refused."""
    if not isinstance(inputs, Mapping):
        raise TriCDError(
            f"`inputs` must be what the processor returned, not a {type(inputs).__name__}. "
            "With apply_chat_template, pass tokenize=True and return_dict=True."
        )
    if inputs.get("inputs_embeds") is not None:
        raise TriCDError(NO_EMBEDDINGS)
    ids, mask = inputs.get("input_ids"), inputs.get("attention_mask")
    if not isinstance(ids, Tensor) or ids.ndim != 2:
        raise TriCDError('`inputs` has no batch of input_ids. Pass return_tensors="pt".')
    if mask is not None and not mask[:, -1].all():
        raise TriCDError(
            '`inputs` is padded on the right. Set processor.tokenizer.padding_side = "left".'
        )
    if (
        mask is None
        and len(ids) > 1
        and family.processor.tokenizer.pad_token_id in ids[:, 0].tolist()
    ):
        raise TriCDError("`inputs` is padded but has no attention_mask. Pass the processor's.")
    try:
        clips = family.clips(inputs) if inputs.get(family.pixel_key) is not None else []
    except KeyError as key:
        raise TriCDError(f"`inputs` has no {key}. Pass all that the processor returned.") from key
    if not any(clips):
        raise TriCDError(
            "`inputs` holds no video, so there is nothing to contrast. "
            "Pass one to the processor (read_video makes one of a still image), "
            "or generate without TriCD."
        )
    return clips
