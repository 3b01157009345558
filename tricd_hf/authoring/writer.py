"""The model that writes questions. Behind a server, one request gives a whole draft."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from tricd_hf.authoring.drafts import FOCUS, DraftRequest, RejectedError
from tricd_hf.decoding.answer import Answer
from tricd_hf.driver.model import Model
from tricd_hf.methods.method import PLAIN
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver

RETRY_TEMPERATURE = 0.8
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


@dataclass
class Writer:
    """A model, and the backend that it has opened for one clip."""

    model: Model
    backend: Any

    def draft(self, request: DraftRequest) -> Any:
        """The fields of a draft, not yet validated."""
        text = self.reply(
            _prompt(request), temperature=RETRY_TEMPERATURE if request.faults else 0
        ).text
        try:  # Models put code fences and sentences around their JSON.
            start = text.index("{")
            _, end = json.JSONDecoder().raw_decode(text, start)
            return from_json(text[start:end], allow_inf_nan=False)  # refuses what cannot be stored
        except (ValueError, RecursionError):
            raise RejectedError("is not JSON", text) from None

    def answer(self, prompt: str) -> str:
        """A greedy reply to a question."""
        return self.reply(prompt).text

    def reply(self, prompt: str, **options: Any) -> Answer:
        options.setdefault("max_new_tokens", self.model.settings.max_new_tokens)
        task = Prompt(prompt), MethodResolver(PLAIN)
        return self.model.answer(self.backend, [task], **options)[0]


def _prompt(request: DraftRequest) -> str:
    spec = request.spec
    fields = _FIELDS | _CHOICE_FIELDS if spec.is_choice else _FIELDS
    lines = [
        "The pictures are frames of one video, in order. You write a test of whether a model sees "
        "what is really in it. That model gets the frames, without sound and without the caption.",
        f"Caption: {json.dumps(request.caption, ensure_ascii=False)}",
        _CHOICE if spec.is_choice else _YES_NO[spec.answer],
        "Answering it must take each of these, and little else:",
        *(f"- {kind}: {FOCUS[kind]}" for kind in spec.types),
        "Nobody must be able to guess the answer without the video. Use no negation, do not "
        "mention the caption, and do not hint at the answer.",
    ]
    if request.asked:
        lines.append(f"Ask something other than: {json.dumps(request.asked, ensure_ascii=False)}")
    if request.faults:
        lines.append(f"Your last draft was rejected, as it {request.faults[-1]}.")
    lines.append(f"Reply with one JSON object, its texts in {request.language.name}:")
    return "\n".join([*lines, json.dumps(fields)])
