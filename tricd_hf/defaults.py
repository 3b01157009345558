"""Defaults that commands show in their help, and so must be known without torch."""

MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
SEARCH_MODEL = "google/siglip2-base-patch16-224"
FRAMES = 8
SAMPLING = "ends"
UNRECORDED = {"sampling": SAMPLING, "may_search": False, "search_model": None, "thinking": False}
"""Settings that release 0.1.0 lacked. A record without one means this value."""
MAX_NEW_TOKENS = 128
THRESHOLD = 0.08  # of support, below which a check flags a claim
LONGEST_GAP = 8.0  # seconds for each even frame, beyond which a video is searched
MOMENT = 4.0  # seconds about a time that the search found, on which the model must confirm it
DESCRIBE = "Describe this video in detail."
CONCURRENCY = 4  # requests to a server that are under way at once
SEED = 2025
CACHE_BYTES = 2 * 2**30

_PAPER_FPS = 2.0
PAPER_SETTINGS = {
    "saliency_model": "facebook/dinov3-vitl16-pretrain-lvd1689m",
    "weighting": "linear",
    "plausibility": 0.0,
}


def frame_rate(preset: str | None, frames: int | None, fps: float | None) -> float | None:
    """`fps`, or the paper's under its preset, unless the frames are chosen in either way."""
    return _PAPER_FPS if preset and frames is None and fps is None else fps
