"""The text before the video, which is the same in every branch and so is computed once."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from tricd_hf.backbones.family import Family
from tricd_hf.decoding.caches import first_tokens, holds_every_token


def opening_of(
    family: Family, ids: Tensor, types: Tensor | None, modalities: Iterable[str], cache: Any
) -> Any | None:
    """What `cache`, from a run of `ids`, holds before the first features of any row.

    `cache` may have each row several times over, as for beams; the result has each once. It is
    None where a branch that starts from it would not be exact, or no quicker.
    """
    # A caller's own subclass may count or evict what passes through it.
    if type(cache) is not DynamicCache or cache.offloading or not holds_every_token(cache):
        return None
    if types is not None and family.masks_by_token_type:
        return None
    places = torch.stack([family.placeholders(ids, modality) for modality in modalities])
    count = int(places.any(0).any(0).nonzero()[0])
    width = family.model.config.get_text_config().hidden_size
    rows, length = ids.shape
    return first_tokens(cache, count, rows) if count and _pays(count, length, width) else None


def _pays(count: int, length: int, width: int) -> bool:
    # A token costs a layer about 12 * width**2 products. After a filled cache, attention takes a
    # mask and no longer skips its upper half, which is length**2 * width more.
    return 12 * width * count > length**2
