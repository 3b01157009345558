"""How saliency, 0..1, becomes a factor on each video token."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

WEIGHTINGS: dict[str, Callable[["Tensor"], "Tensor"]] = {
    "centered": lambda saliency: 1 + saliency - saliency.mean(),  # keeps the overall strength
    "linear": lambda saliency: saliency,  # the paper's formula
    "sigmoid": lambda saliency: saliency.sigmoid(),  # the authors' code
}
