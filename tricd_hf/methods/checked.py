"""Writing, checking and dropping what is flagged, for descriptions. It is ours, not the paper's."""

from dataclasses import dataclass, field

from tricd_hf import defaults
from tricd_hf.methods.base import Needs, check_range
from tricd_hf.methods.blank import Blank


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
