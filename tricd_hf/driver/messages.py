"""From the arguments of `ask` to prompts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tricd_hf.errors import TriCDError
from tricd_hf.methods.prompt import Prompt, free_question

Message = Mapping[str, Any]
_ROLES = ("system", "user", "assistant")


def is_one_question(question: Any) -> bool:
    """A text is one question, and so is a conversation. A list of texts is several."""
    return isinstance(question, str) or bool(_as_messages(question))


def prompts_of(
    question: Any, options: Any = (), system: str | None = None, history: Any = ()
) -> list[Prompt]:
    """One prompt for each question. The arguments are those of `TriCD.ask`."""
    if history and not _as_messages(history):
        raise TriCDError(
            'history must be a list of dicts such as {"role": "user", "content": "Hi"}.'
        )
    opening = [{"role": "system", "content": system}] if system else []
    turns = [_turn(m) for m in (*opening, *_as_messages(history), *_as_messages(question))]
    if _as_messages(question):
        role, question = turns.pop()
        if role != "user":
            raise TriCDError(f"The last message must be the user's question, not the {role}'s.")
    texts = [question] if isinstance(question, str) else question
    if not (isinstance(texts, Sequence) and all(isinstance(text, str) for text in texts)):
        raise TriCDError("question must be a text, a list of texts or a list of message dicts.")
    return [
        replace(free_question(text, own), history=tuple(turns))
        for text, own in zip(texts, _options_by_question(options, len(texts)), strict=True)
    ]


def _as_messages(value: Any) -> list[Message]:
    values = value if isinstance(value, list | tuple) else [value]
    return list(values) if all(isinstance(each, Mapping) for each in values) else []


def _turn(message: Message) -> tuple[str, str]:
    role, content = message.get("role"), message.get("content")
    if role not in _ROLES:
        raise TriCDError(f"A message's role must be one of {', '.join(_ROLES)}, not {role!r}.")
    if isinstance(content, str):
        return role, content
    if not (parts := _as_messages(content)):
        raise TriCDError(f"A message's content must be a text or a list of parts, not {content!r}.")
    # A bare {"type": "video"} only marks where the video goes.
    if other := [p for p in parts if p != {"type": "video"} and not isinstance(p.get("text"), str)]:
        raise TriCDError(
            f"A message has a part of type {other[0].get('type')!r}. Give the video or image as "
            "the first argument of `ask`, and only text in the messages."
        )
    return role, "".join(part.get("text", "") for part in parts)


def _options_by_question(options: Any, count: int) -> list[Any]:
    nested = [isinstance(option, list | tuple) for option in options or ()]
    if not any(nested):
        return [options or ()] * count
    if not all(nested) or len(options) != count:
        raise TriCDError(
            f"options must be one list of texts for all questions, or a list for each of {count}."
        )
    return list(options)
