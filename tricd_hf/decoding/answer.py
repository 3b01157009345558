"""What `ask` returns, and the part of it that a trace of `generate` has too."""

from dataclasses import dataclass, field
from typing import Any

from tricd_hf.decoding.checked_text import CheckedText
from tricd_hf.methods.views import View


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What a method did for one prompt, and what it found.

    Args:
        rule: What ran, where the method decides that by the question, as `auto` does.
        probabilities: Of each label, where the answer was chosen among labels.
        missing: The things that the question takes for granted and the video lacks.
        notes: What you should know before you trust the answer.
        questions: The question of each variant that had another one.
        margins: In each branch, yes minus no, or the difference between the two best options.
        logits: The labels' logits in each branch that ran, such as "original" and "negative".
        mixed: The labels' logits after mixing; -inf for one that was cut off.
        views: What each variant saw in place of the video.
        tools: The names of the tools that edited the video.
        beta: The share of spatial saliency. Like the next three, it is 0 where it played no part.
        alpha_positive: The weight of the saliency-weighted video.
        alpha_negative: The weight of the perturbed video.
        plausibility: The cut-off.
    """

    rule: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    questions: dict[str, str] = field(default_factory=dict, repr=False)
    margins: dict[str, float] = field(default_factory=dict, repr=False)
    logits: dict[str, list[float]] = field(default_factory=dict, repr=False)
    mixed: list[float] = field(default_factory=list, repr=False)
    views: dict[str, View | None] = field(default_factory=dict, repr=False)
    tools: list[str] = field(default_factory=list, repr=False)
    beta: float = field(default=0.0, repr=False)
    alpha_positive: float = field(default=0.0, repr=False)
    alpha_negative: float = field(default=0.0, repr=False)
    plausibility: float = field(default=0.0, repr=False)


@dataclass(frozen=True)
class Answer(Decision):
    """A reply, and how it came about. It also has every field of `Decision`.

    ```python
    answer = wrapped.ask("clip.mp4", "Is the dog left of the man?")
    print(answer.text, answer.probabilities, answer.rule, answer.notes)
    ```

    Args:
        text: The reply, or the chosen label.
        method: The method with every setting as it was decided for this question.
        times: The seconds of the frames that the model saw.
        reasoning: What a thinking model wrote before its reply.
        new_tokens: The length of the reply.
        stopped: False if the text ran into `max_new_tokens`.
        generated: Whether `text` is a written reply, and no bare label.
        abstained: Whether a calibration found the answer too unsure. `text` is then "Not sure".
        checked: From `describe` and the method `checked`, the claims of `text`.
    """

    text: str
    method: Any = field(repr=False)
    times: tuple[float, ...] = ()
    reasoning: str = field(default="", repr=False)
    new_tokens: int = 1
    stopped: bool = True
    generated: bool = field(default=False, repr=False)
    abstained: bool = False
    checked: CheckedText | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What `ask --json`, a run's rows and the server's `tricd` object have in common."""
        names = ("rule", "probabilities", "abstained", "tools", "questions", "margins")
        return {
            **{name: getattr(self, name) for name in names},
            "times": [round(time, 3) for time in self.times],
            "missing": list(self.missing),
            "notes": list(self.notes),
            **({"reasoning": self.reasoning} if self.reasoning else {}),
            **({"claims": self.checked.to_dict()["claims"]} if self.checked else {}),
        }
