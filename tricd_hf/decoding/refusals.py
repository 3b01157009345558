"""The messages for ways of generating that TriCD cannot follow exactly."""

ASSISTED_DECODING = (
    "TriCD needs one forward pass for each token, so it cannot follow assisted decoding "
    "(assistant_model, prompt_lookup_num_tokens) or guidance_scale. Leave them out, and "
    "call generate on the model that TriCD was given."
)
FILLED_CACHE = (
    "TriCD must see the whole prompt in one pass, so it cannot follow a filled cache or "
    "chunked prefill (prefill_chunk_size). Pass a chat's whole history, and no cache."
)
COMPILED_CACHE = (
    "TriCD cannot follow a static, compiled or quantised cache. "
    "Leave out cache_implementation and cache."
)
OTHER_INPUTS = (
    "generate was given other inputs than this TriCDProcessor: the {} differs. "
    "Make a new processor for each `inputs`."
)
