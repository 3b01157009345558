"""What a method's branches saw, as rows of frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tricd_hf.methods.encoded import EncodedVideo
from tricd_hf.methods.views import Perturbed, View, tool_names
from tricd_hf.video.picture import overlay


def perturbed_rows(video: EncodedVideo, views: Mapping[str, View | None]) -> dict[str, np.ndarray]:
    """Each edited video once, under the name of the first variant that sees it."""
    first = {view: name for name, view in reversed(list(views.items()))}
    return {
        f"{name}: {' + '.join(tool_names([view]))}": video.family.to_frames(view.pixels(video))
        for view, name in reversed(first.items())
        if isinstance(view, Perturbed)
    }


def saliency_rows(video: EncodedVideo, saliency_model: Any) -> dict[str, np.ndarray]:
    return {
        "spatial saliency": overlay(video.frames, video.spatial(saliency_model).numpy()),
        "motion saliency": overlay(video.frames, video.motion.numpy()),
    }
