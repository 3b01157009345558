"""The methods for descriptions, which contrast with a black video. They are not the paper's."""

import threading
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache
from torch import Tensor

from tricd_hf import defaults
from tricd_hf.backbones.state import model_state
from tricd_hf.methods.base import BaseMethod, Needs, check_range
from tricd_hf.methods.encoded import EncodedVideo
from tricd_hf.methods.formula import contrast
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.variant import Variant
from tricd_hf.methods.views import View

KEPT_SHAPES = 4
_by_model: WeakKeyDictionary[Any, LRUCache[Any, Tensor]] = WeakKeyDictionary()
_lock = threading.Lock()


@dataclass(frozen=True)
class Black(View):
    """Black frames of the video's number and size. A model encodes each shape once."""

    sees_content = False

    def features(self, video: EncodedVideo) -> Tensor:
        family, model = video.family, video.family.model
        count, _, height, width = video.clip.pixels.shape
        key = (count, height, width, model_state(model))
        with _lock:
            kept = _by_model.setdefault(model, LRUCache(KEPT_SHAPES))
            if key not in kept:
                black = np.zeros((count, height, width, 3), np.uint8)
                kept[key] = video.encode(family.to_pixels(black))
            return kept[key]


def forget_black(model: Any) -> None:
    with _lock:
        _by_model.pop(model, None)


@dataclass(frozen=True)
class Blank(BaseMethod):
    """`q = q_o + alpha_negative * (q_o - q_black)`: what the model would say anyway counts less.

    ```python
    TriCD(model, processor, method=Blank(alpha_negative=0.5)).ask("clip.mp4", "Describe it.")
    ```

    Args:
        alpha_negative: The weight of the black video.
        plausibility: Drop tokens below this share of the top original probability.
    """

    name: str = "blank"
    _: KW_ONLY
    alpha_negative: float = 1.0
    plausibility: float = 0.1

    needs = Needs.FEATURES
    reads_question = False

    def __post_init__(self) -> None:
        check_range("alpha_negative", self.alpha_negative)
        check_range("plausibility", self.plausibility, 1)

    def variants(self, prompt: Prompt) -> dict[str, Variant]:
        return {"negative": Variant(Black())} if self.alpha_negative else {}

    def mix(self, logits: Mapping[str, Tensor]) -> Tensor:
        return contrast(logits, {"negative": -self.alpha_negative})

    def formula(self) -> dict[str, float]:
        return {"alpha_negative": self.alpha_negative, "plausibility": self.plausibility}


@dataclass(frozen=True)
class Checked(Blank):
    """Writes as `blank` does, checks the text, and drops each clause that holds a flagged word.

    It takes words back, so it works in `ask`, `describe`, `tricd eval` and the server, but not in
    `generate`. Another server's model writes plainly.

    ```python
    TriCD(model, processor, method=Checked(threshold=0.2)).describe("clip.mp4")
    ```

    Args:
        threshold: The support below which a claim is flagged.
    """

    name: str = "checked"
    threshold: float = field(default=defaults.THRESHOLD, kw_only=True)

    revision = 2
    revises = True
    needs = Needs.LABEL_LOGITS

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("threshold", self.threshold, 1)
