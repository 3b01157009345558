"""Asking in rounds: what a method asks next may depend on the answers so far.

An inquiry is a generator. It yields the variants of one round by name, and is sent their label
logits under the same names. It never touches a model, so the rounds of many inquiries can be
packed into one pass, or be sent to a server side by side.

```python
def leaning(prompt):
    logits = yield {"blind": Variant(view=None)}
    return logits["blind"].argmax()
```
"""

from collections.abc import Generator, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from torch import Tensor

from tricd_hf.methods.variant import Variant

T = TypeVar("T")
Inquiry = Generator[Mapping[Any, Variant], Mapping[Any, Tensor], T]


@dataclass(frozen=True)
class Verdict:
    """What a method concludes from its inquiry.

    Args:
        logits: One for each label of a closed question. The largest is the answer.
        rule: The name of what decided, if the method chooses that by the question.
        missing: The things that the question takes for granted and the video lacks.
        reply: The whole reply to an open question, if the model is not to write one.
    """

    logits: Tensor | None = None
    rule: str | None = None
    missing: tuple[str, ...] = ()
    reply: str | None = None


def together(inquiries: Iterable[Inquiry[Any]]) -> Inquiry[list[Any]]:
    """Run inquiries side by side. A variant's name becomes its inquiry's number and that name."""
    running = dict(enumerate(inquiries))
    answers: dict[int, Any] = dict.fromkeys(running)
    results: dict[int, Any] = {}
    while True:
        asked: dict[tuple[int, Hashable], Variant] = {}
        for number, inquiry in list(running.items()):
            try:
                variants = inquiry.send(answers[number])
            except StopIteration as end:
                results[number] = end.value
                del running[number]
            else:
                asked |= {(number, name): variant for name, variant in variants.items()}
        if not running:
            return [results[number] for number in sorted(results)]
        answers = {number: {} for number in running}
        for (number, name), logits in (yield asked).items():
            answers[number][name] = logits


def margins(variants: Mapping[Any, Variant], yes: int = 0) -> Inquiry[dict[Any, float]]:
    """Ask yes/no questions. A margin is the logit of the label number `yes` minus the other's."""
    logits = yield variants
    return {name: float(values[yes] - values[1 - yes]) for name, values in logits.items()}
