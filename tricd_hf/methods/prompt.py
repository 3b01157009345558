"""What a model is asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase


@dataclass(frozen=True)
class Prompt:
    """A question about a video. The backend holds the video itself.

    ```python
    Prompt("Is it raining?\\nAnswer Yes or No.", labels=("Yes", "No"))
    ```

    Args:
        question: The text of the last user turn, with any options and instruction.
        labels: The replies to choose from in one step, such as `("Yes", "No")`. Without them
            the reply is generated.
        history: The role and the text of each earlier turn, a system prompt included.
        stem: The part of `question` that asks, without options and instruction, if it is known.
        options: The options that `question` lists, without their letters.
        is_sparse: Whether the frames lie so far apart that a thing may well be between them.
        thinking: Whether a model that can reason first is asked to. With labels it never is.
    """

    question: str
    labels: tuple[str, ...] = ()
    history: tuple[tuple[str, str], ...] = ()
    stem: str = field(default="", compare=False)
    options: tuple[str, ...] = field(default=(), compare=False)
    is_sparse: bool = field(default=False, compare=False)
    thinking: bool = field(default=False, compare=False)

    def with_stem(self, stem: str) -> "Prompt":
        """The same prompt with another question.

        Args:
            stem: The text that takes the place of `self.stem`.
        """
        return replace(self, question=self.question.replace(self.stem, stem, 1), stem=stem)

    def with_order(self, order: Sequence[int]) -> "Prompt":
        """The same prompt with its options moved. Each label moves along with its option.

        Args:
            order: For each place, the number of the option that comes to stand there.
        """
        options = tuple(self.options[number] for number in order)
        question = self.question.replace(lettered(self.options), lettered(options))
        labels = tuple(self.labels[list(order).index(n)] for n in range(len(order)))
        return replace(self, question=question, labels=labels, options=options)


def lettered(options: Sequence[str]) -> str:
    return "\n".join(f"{a}. {option}" for a, option in zip(ascii_uppercase, options, strict=False))
