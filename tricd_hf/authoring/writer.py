"""One attempt at one question: a model drafts it, and then has to answer it as planned."""

import json
from dataclasses import dataclass
from random import Random
from typing import Any

from pydantic_core import from_json

from tricd_hf.authoring import drafts
from tricd_hf.authoring.attempts import AttemptLog
from tricd_hf.authoring.drafts import FOCUS, ChoiceDraft, Draft, DraftRequest, RejectedError
from tricd_hf.authoring.plan import LETTERS
from tricd_hf.decoding.answer import Answer
from tricd_hf.driver.model import Model
from tricd_hf.methods.method import PLAIN
from tricd_hf.methods.prompt import Prompt, closed_prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.text.language import ENGLISH
from tricd_hf.text.options import is_placeholder
from tricd_hf.text.replies import parse_reply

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
    """A model, the backend that it has opened for the clip, and what it is to write."""

    model: Model
    backend: Any
    request: DraftRequest

    def attempt(self, log: AttemptLog, verify: bool) -> None:
        """Record a new draft and its verdict. One that was paid for but not judged comes first."""
        planned = self.request.planned
        fields = unjudged = log.unjudged.get(planned.id)
        try:
            draft = drafts.validated(planned.answer, fields := fields or self.draft())
            drafts.check_draft(draft, self.request)
            if verify and not unjudged:
                log.record(planned, draft=draft.model_dump())
            if verify and not self._confirms(draft):
                raise RejectedError("gets another answer from the writer")
            if isinstance(draft, ChoiceDraft) and not self._spare_holds(draft, verify):
                draft.also_right = None
        except RejectedError as error:
            log.record(planned, fault=error.reason, text=fields or error.evidence)
        else:
            log.record(planned, accepted=True, draft=draft.model_dump())

    def draft(self) -> Any:
        """The fields of a draft, not yet validated. A server's model gives them in one reply."""
        temperature = RETRY_TEMPERATURE if self.request.faults else 0
        text = self.reply(_prompt(self.request), temperature=temperature).text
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
        task = Prompt(prompt, thinking=self.model.settings.thinking), MethodResolver(PLAIN)
        return self.model.answer(self.backend, [task], **options)[0]

    def _spare_holds(self, draft: ChoiceDraft, verify: bool) -> bool:
        if draft.also_right is None or is_placeholder(draft.also_right):
            return False
        try:
            drafts.check_options(draft.question, draft.also_right, [draft.right, *draft.wrong])
        except RejectedError:
            return False
        # Beside two wrong options, any spare would be chosen for want of a better one.
        wrong = [draft.wrong[0], self.request.language.none_correct or ENGLISH.none_correct]
        swapped = draft.model_copy(update={"right": draft.also_right, "wrong": wrong})
        return not verify or self._confirms(swapped)

    def _confirms(self, draft: Draft) -> bool:
        """Whether the model, with the caption but without the plan, gives the planned answer."""
        answer, options = self.request.planned.answer, tuple[str, ...]()
        if isinstance(draft, ChoiceDraft):
            # Not at the planned letter, or a writer's liking for "A" would thin out the others.
            answer = Random(f"{self.request.seed} {draft.question} {draft.right}").choice(LETTERS)
            options = draft.options(answer)
        asked = closed_prompt(draft.question, options).question
        reply = self.answer(f"Caption: {self.request.caption}\n{asked}")
        return parse_reply(reply, options) == answer


def _prompt(request: DraftRequest) -> str:
    answer = request.planned.answer
    fields = _FIELDS | _CHOICE_FIELDS if answer in LETTERS else _FIELDS
    lines = [
        "The pictures are frames of one video, in order. You write a test of whether a model sees "
        "what is really in it. That model gets the frames, without sound and without the caption.",
        f"Caption: {json.dumps(request.caption, ensure_ascii=False)}",
        _YES_NO.get(answer, _CHOICE),
        "Answering it must take each of these, and little else:",
        *(f"- {kind}: {FOCUS[kind]}" for kind in request.planned.types),
        "Nobody must be able to guess the answer without the video. Use no negation, do not "
        "mention the caption, and do not hint at the answer.",
    ]
    if request.asked:
        lines.append(f"Ask something other than: {json.dumps(request.asked, ensure_ascii=False)}")
    if request.faults:
        lines.append(f"Your last draft was rejected, as it {request.faults[-1]}.")
    lines.append(f"Reply with one JSON object, its texts in {request.language.name}:")
    return "\n".join([*lines, json.dumps(fields)])
