"""What a method's branches saw, as rows of frames."""

import numpy as np

from tricd_hf.decoding.encoded import EncodedVideo
from tricd_hf.decoding.methods import Method
from tricd_hf.decoding.views import Perturbed
from tricd_hf.video.picture import overlay


def negative_row(video: EncodedVideo, method: Method) -> dict[str, np.ndarray]:
    view = method.negative_view()
    if not (isinstance(view, Perturbed) and method.alpha_negative):
        return {}
    names = " + ".join(tool.name for tool in view.tools)
    return {f"negative: {names}": video.family.to_frames(view.pixels(video))}


def saliency_rows(video: EncodedVideo, method: Method) -> dict[str, np.ndarray]:
    return {
        "spatial saliency": overlay(video.frames, video.spatial(method.saliency_model).numpy()),
        "motion saliency": overlay(video.frames, video.motion.numpy()),
    }
