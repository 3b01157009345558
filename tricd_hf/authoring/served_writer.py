"""A model behind an OpenAI-compatible server as the writer. One request gives a whole draft."""

import json
from collections.abc import Callable, Generator, Iterable
from typing import Any

from pydantic_core import from_json

from tricd_hf.authoring.captions import CaptionedClip
from tricd_hf.authoring.drafts import FOCUS, RETRY_TEMPERATURE, Order, RejectedError, T, U
from tricd_hf.backends.endpoint.messages import image_parts
from tricd_hf.driver.served_model import ServedModel
from tricd_hf.driver.settings import Settings
from tricd_hf.evaluation.connection import as_finished
from tricd_hf.text.reasoning import split_reasoning

_YES_NO = {
    "yes": 'Write a yes/no question whose true answer is "yes".',
    "no": 'Write a yes/no question whose true answer is "no". Make it as plausible and as specific '
    "as a true one, with one detail that the video clearly contradicts.",
}
_CHOICE = (
    "Write a multiple-choice question. If you can, word it so that it has two different true "
    'answers, as "Which of these does the man do?" has.'
)
_FIELDS = {"question": "the question alone", "rationale": "one sentence on what the video shows"}
_CHOICE_FIELDS = {
    "right": "a true answer, without a letter",
    "wrong": ["a plausible but clearly false answer of the same length and style", "another"],
    "also_right": "a second true answer that says something else, or null",
}


class ServedWriter:
    def __init__(self, settings: Settings, concurrency: int) -> None:
        self.settings, self.client = settings, ServedModel(settings).client
        self._concurrency = concurrency

    def each(self, work: Callable[[T], U], items: Iterable[T]) -> Generator[U, None, None]:
        yield from as_finished(work, items, self._concurrency, self.client)

    def open(self, clip: CaptionedClip) -> "ServedDesk":
        return ServedDesk(self, image_parts(self.settings.read_video(clip.blank).frames))


class ServedDesk:
    def __init__(self, writer: ServedWriter, images: list[dict[str, Any]]) -> None:
        self._writer, self._images = writer, images

    def draft(self, order: Order) -> Any:
        reply = self._reply(_prompt(order), RETRY_TEMPERATURE if order.faults else 0)
        _, text = split_reasoning(reply)
        try:  # Models put code fences and sentences around their JSON.
            start = text.index("{")
            _, end = json.JSONDecoder().raw_decode(text, start)
            return from_json(text[start:end], allow_inf_nan=False)  # refuses what cannot be stored
        except (ValueError, RecursionError):
            raise RejectedError("is not JSON", reply) from None

    def answer(self, prompt: str) -> str:
        return self._reply(prompt, 0)

    def _reply(self, prompt: str, temperature: float) -> str:
        max_new_tokens = self._writer.settings.max_new_tokens
        assert max_new_tokens is not None
        return self._writer.client.reply(prompt, self._images, max_new_tokens, temperature).text


def _prompt(order: Order) -> str:
    slot = order.slot
    fields = _FIELDS | _CHOICE_FIELDS if slot.is_choice else _FIELDS
    lines = [
        "The pictures are frames of one video, in order. You write a test of whether a model sees "
        "what is really in it. That model gets the frames, without sound and without the caption.",
        f"Caption: {json.dumps(order.caption, ensure_ascii=False)}",
        _CHOICE if slot.is_choice else _YES_NO[slot.answer],
        "Answering it must take each of these, and little else:",
        *(f"- {kind}: {FOCUS[kind]}" for kind in slot.types),
        "Nobody must be able to guess the answer without the video. Use no negation, do not "
        "mention the caption, and do not hint at the answer.",
    ]
    if order.asked:
        lines.append(f"Ask something other than: {json.dumps(order.asked, ensure_ascii=False)}")
    if order.faults:
        lines.append(f"Your last draft was rejected, as it {order.faults[-1]}.")
    lines.append(f"Reply with one JSON object, its texts in {order.language.name}:")
    return "\n".join([*lines, json.dumps(fields)])
