"""How long a prompt may be, and what a video will cost before it is decoded."""

from typing import Any
from weakref import WeakSet

from tricd_hf.backbones.family import Family
from tricd_hf.errors import TriCDError, warn_once

MANY_TOKENS = 4096
MODEST_PIXELS = 448 * 448

_noted: WeakSet[Family] = WeakSet()


def context_length(config: Any) -> int | None:
    """The most tokens that a model takes, with its RoPE scaling; None if it names no limit."""
    text = config.get_text_config()
    length = getattr(text, "max_position_embeddings", None)
    rope = getattr(text, "rope_parameters", None) or {}
    # The other kinds of scaling are counted in max_position_embeddings already.
    if length and rope.get("rope_type") in ("linear", "dynamic", "yarn"):
        trained = rope.get("original_max_position_embeddings") or length
        return max(length, int(trained * (rope.get("factor") or 1)))
    return length


def check_length(family: Family, tokens: int, what: str = "The prompt has") -> None:
    limit = context_length(family.model.config)
    if limit and tokens > limit:
        raise TriCDError(
            f"{what} {tokens:,} tokens, and this model takes {limit:,}. "
            "Use fewer frames (--frames, --fps) or smaller ones (--max-pixels)."
        )


def check_video(family: Family, max_pixels: int | None, count: int, size: tuple[int, int]) -> None:
    """Refuse frames that cannot fit, and say once if their size makes them costly.

    Args:
        size: The frames' height and width.
    """
    tokens = family.fewest_tokens(count, size, max_pixels)
    frames = f"{count:,} frames of {size[1]}x{size[0]} make"
    check_length(family, tokens, f"{frames} at least")
    is_costly = max_pixels is None and tokens > MANY_TOKENS and family not in _noted
    if is_costly and 2 * (fewer := family.fewest_tokens(count, size, MODEST_PIXELS)) < tokens:
        _noted.add(family)
        cure = f"With --max-pixels {MODEST_PIXELS} they make {fewer:,}."
        warn_once(f"{frames} {tokens:,} tokens in this model, which is slow. {cure}")
