"""Ways of generating that TriCD cannot follow exactly."""

from torch import Tensor

from tricd_hf.errors import TriCDError


def assisted_decoding() -> TriCDError:
    return TriCDError(
        "TriCD needs one forward pass for each token, so it cannot follow assisted decoding "
        "(assistant_model, prompt_lookup_num_tokens) or guidance_scale. Leave them out, and "
        "call generate on the model that TriCD was given."
    )


def filled_cache() -> TriCDError:
    return TriCDError(
        "TriCD must see the whole prompt in one pass, so it cannot follow a filled cache or "
        "chunked prefill (prefill_chunk_size). Pass a chat's whole history, and no cache."
    )


def compiled_cache() -> TriCDError:
    return TriCDError(
        "TriCD cannot follow a static, compiled or quantised cache. "
        "Leave out cache_implementation and cache."
    )


def embeddings() -> TriCDError:
    return TriCDError("TriCD cannot follow inputs_embeds: it finds the video among input_ids.")


def other_inputs(what: str) -> TriCDError:
    return TriCDError(
        f"generate was given other inputs than this TriCDProcessor: the {what} differs. "
        "Make a new processor for each `inputs`."
    )


def overflow() -> TriCDError:
    return TriCDError("The model's logits overflowed. Load it in bfloat16 or float32 (--dtype).")


def check_finite(logits: Tensor) -> None:
    """Refuse `logits`, [..., vocabulary], with NaN or +inf, or with -inf throughout."""
    if not logits.amax(-1).isfinite().all():
        raise overflow()
