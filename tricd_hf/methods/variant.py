"""The edits of a prompt that a method runs."""

from dataclasses import dataclass, replace
from typing import Self

from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.views import Original, View

ORIGINAL = "original"
"""The name under which `Method.mix` gets the logits of the unedited prompt."""


@dataclass(frozen=True)
class Variant:
    """An edit of a prompt. Equal variants are run once, whichever methods ask for them.

    ```python
    Variant(question="Is the dog on the right?")  # the same video, another question
    Variant(view=None)  # the same question, no video
    ```

    Args:
        view: What the model sees in place of the video. None leaves the video out.
        question: The text that replaces `prompt.question`. None keeps it.
        labels: The replies whose logits are wanted, in place of `prompt.labels`.
    """

    view: View | None = Original()  # noqa: RUF009 - frozen
    question: str | None = None
    labels: tuple[str, ...] | None = None

    @classmethod
    def asking(cls, prompt: Prompt, view: View = Original()) -> Self:  # noqa: B008 - frozen
        """The variant that turns any prompt into this one.

        Args:
            prompt: A closed question.
            view: What the model sees meanwhile.
        """
        return cls(view, prompt.question, prompt.labels)

    @property
    def keeps_tokens(self) -> bool:
        """Whether its token ids are the original's, so that the two can run in one batch."""
        return self.view is not None and self.question is None

    def applied_to(self, prompt: Prompt) -> Prompt:
        question = prompt.question if self.question is None else self.question
        return replace(prompt, question=question, labels=self.labels or prompt.labels)
