"""The method that chooses a method for each question. It is ours, not the paper's."""

from dataclasses import dataclass, field

from tricd_hf.methods.blank import Blank
from tricd_hf.methods.closed import ClosedMethod
from tricd_hf.methods.crossed import Crossed
from tricd_hf.methods.method import Method
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.rivals import Rivals
from tricd_hf.text.words import as_words


@dataclass(frozen=True)
class Auto(ClosedMethod):
    """`crossed` or `rivals` where their words are asked about.

    Any other question is decoded plainly, with no extra pass. Once the rule `describe` is turned
    on, a request to describe goes to `blank`.

    ```python
    TriCD(model, processor, method=Auto(words={"side-zh": {"auto": True}}))
    ```

    Args:
        words: A TOML file or a dict that extends the built-in words, or turns rules on or off.
        alpha_negative: `blank`'s, like `plausibility`. Closed questions use neither.
        crossed_scale: The `scale` of `Crossed`.
        rivals_scale: The `scale` of `Rivals`.
    """

    name: str = "auto"
    alpha_negative: float = field(default=Blank.alpha_negative, kw_only=True)
    plausibility: float = field(default=Blank.plausibility, kw_only=True)
    crossed_scale: float = field(default=Crossed.scale, kw_only=True)
    rivals_scale: float = field(default=Rivals.scale, kw_only=True)

    def for_question(self, prompt: Prompt) -> Method:
        words = as_words(self.words).in_auto()
        plain = ClosedMethod("plain", words=self.words)
        if not self.answer_labels(prompt):
            blank = Blank(alpha_negative=self.alpha_negative, plausibility=self.plausibility)
            return blank if words.is_request(prompt.question) else plain
        methods = [
            Crossed(words=words, scale=self.crossed_scale).for_question(prompt),
            Rivals(words=words, scale=self.rivals_scale).for_question(prompt),
        ]
        fitting = [method for method in methods if method.variants(prompt)]
        # A question that fits both asks about two things, and neither decides it.
        return fitting[0] if len(fitting) == 1 else plain
