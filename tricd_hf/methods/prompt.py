"""What a model is asked, in a wording that is the same for every method."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase

from tricd_hf.data.cells import without_letters
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.text.forms import Form, before_options, form_of
from tricd_hf.text.phrases import INSTRUCTIONS, instruction, without_instruction
from tricd_hf.text.questions import without_how_to_answer

DEFAULT_TEMPLATE = "{question}\n{options}\n{instruction}"
_FIELD = re.compile(r"\{(\w+)\}")
_SURROGATE = re.compile("[\ud800-\udfff]")  # how Python keeps an argument's undecodable bytes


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
        replies: A reply's words for `labels`, where the question calls for others, such as 是.
        is_sparse: Whether the frames lie so far apart that a thing may well be between them.
        thinking: Whether a model that can reason first is asked to. Label logits come without it.
    """

    question: str
    labels: tuple[str, ...] = ()
    history: tuple[tuple[str, str], ...] = ()
    stem: str = field(default="", compare=False)
    options: tuple[str, ...] = field(default=(), compare=False)
    replies: tuple[str, ...] = field(default=(), compare=False)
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


def check_template(template: str) -> str:
    fields = set(_FIELD.findall(template))
    if unknown := fields - {"question", "options", "instruction"}:
        raise TriCDError(
            f"The prompt has the unknown field {{{min(unknown)}}}. "
            "It may use {question}, {options} and {instruction}."
        )
    if "question" not in fields:
        raise TriCDError("The prompt must contain {question}.")
    return template


def prompt_for(question: Question, template: str = DEFAULT_TEMPLATE) -> Prompt:
    """Where the template has no place for the options, they follow the question."""
    if question.kind not in INSTRUCTIONS:  # A request without an answer is asked as written.
        return Prompt(question.question)
    hint = question.extra.get("hint") if "benchmark" in question.extra else None
    stem = (f"{hint}\n{question.question}" if hint else question.question).strip()
    if not question.options:
        template = template.replace("{options}\n", "")
    elif "{options}" not in template:
        template = template.replace("{question}", "{question}\n{options}")
    values = {
        "question": stem,
        "options": lettered(question.options),
        "instruction": instruction(question.kind, stem),
    }
    # One pass, so that braces in the question stay text.
    text = _FIELD.sub(lambda field: values[field[1]], template).strip()
    labels = tuple(label.capitalize() for label in question.labels)  # as a reply starts
    return Prompt(text, labels, stem=stem, options=question.options)


def closed_prompt(
    stem: str, options: Sequence[str] = (), template: str = DEFAULT_TEMPLATE
) -> Prompt:
    """A multiple-choice question, or without options a yes/no one, as `tricd eval` asks it."""
    return prompt_for(
        Question("", stem, "A" if options else "yes", options=tuple(options)), template
    )


def as_evaluated(prompt: Prompt, form: Form, template: str = DEFAULT_TEMPLATE) -> Prompt | None:
    """A closed question in a user's own layout, as `tricd eval` asks it. None if it is open.

    Args:
        form: Where the question and its options stand in `prompt.question`.
    """
    text, options = prompt.question, prompt.options
    if not form.labels:
        return None
    if prompt.stem:
        text = prompt.stem
    elif form.options:
        options = tuple(" ".join(text[slice(*span)].split()) for span in form.options)
        text = without_how_to_answer(before_options(text, form) + text[form.options[-1][1] :])
    elif prompt.labels not in ((), ("Yes", "No")):  # No instruction of ours names these labels.
        return replace(prompt, stem=text)
    closed = closed_prompt(without_instruction(text), options, template)
    if prompt.labels or options or form.options:  # Otherwise Yes and No decide, in any language.
        closed = replace(closed, labels=form.labels)
    return replace(closed, replies=form.labels, history=prompt.history, is_sparse=prompt.is_sparse)


def free_question(text: str, options: Sequence[str] = ()) -> Prompt:
    """The prompt for a question whose answer is not known."""
    if not text.strip():
        raise TriCDError("The question is empty.")
    if _SURROGATE.search("".join([text, *map(str, options)])):
        raise TriCDError("The question or an option is not UTF-8 text. Convert it to UTF-8.")
    if not options:
        return Prompt(text)
    if isinstance(options, str) or not 2 <= len(options) <= len(ascii_uppercase):
        raise TriCDError(
            f"Multiple choice needs a list of 2 to 26 options, not {options!r}. Give each alone."
        )
    if not all(str(option).strip() for option in options):
        raise TriCDError("An option is empty. Give it a text, or leave it out.")
    options, form = without_letters(list(map(str, options))), form_of(text)
    if options == tuple(text[slice(*span)] for span in form.options):
        text = before_options(text, form)  # Two lists could not be rotated together.
    return closed_prompt(text, options)
