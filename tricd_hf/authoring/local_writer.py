"""A video model on this machine as the writer.

Small models cannot write JSON, so each field has a short prompt of its own. A field is checked as
soon as it is there, which spares the rest of a draft that has failed.
"""

import re
import zlib
from collections.abc import Sequence
from typing import Any

import torch

from tricd_hf.authoring.drafts import FOCUS, RejectedError, check_options, check_question, within
from tricd_hf.authoring.plan import LETTERS
from tricd_hf.authoring.steering import SentenceConstraint
from tricd_hf.authoring.writer import RETRY_TEMPERATURE, Writer
from tricd_hf.backbones.family import end_tokens
from tricd_hf.text.drafted import content
from tricd_hf.text.language import ENGLISH
from tricd_hf.text.reasoning import split_reasoning

ANSWER_TOKENS = 8
_RETRY_SAMPLING = {"do_sample": True, "temperature": RETRY_TEMPERATURE, "top_p": 0.9}
_STATEMENT = ("The", "A", "An", "There", "Two", "People", "Someone")
_POLAR = ("Is", "Are", "Does", "Do")
_OPEN = ("What", "Which", "Where", "Who", "How")
# Left to themselves, small models write about neither the camera nor time.
_STATEMENT_BY_TYPE = {"camera": ("The camera",), "temporal": ("First",)}
_OPEN_BY_TYPE = {"camera": ("How does the camera",), "temporal": ("What happens after",)}


class LocalWriter(Writer):
    def draft(self) -> dict[str, Any]:
        request, planned = self.request, self.request.planned
        focus = ", and ".join(FOCUS[kind] for kind in planned.types)
        write = self._choice if planned.answer in LETTERS else self._yes_no
        seed = zlib.crc32(f"{request.seed} {planned.id} {len(request.faults)}".encode())
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            return write(f"Caption: {request.caption}\n", focus)

    def answer(self, prompt: str) -> str:
        return self._sentence(prompt, max_new_tokens=ANSWER_TOKENS)[0]

    def _yes_no(self, caption: str, focus: str) -> dict[str, Any]:
        prompt = f"{caption}In one short sentence, describe {focus}."
        fact = claim = self._field(prompt, self._openings(_STATEMENT_BY_TYPE, _STATEMENT))
        if is_false := self.request.planned.answer == "no":
            prompt = f"{fact}\nChange one detail of this sentence, so that it is false."
            claim = self._field(prompt, fact.split()[:1], unlike=[fact])
        question = self._field(f"Rewrite as a yes/no question: {claim}", _POLAR)
        check_question(question, self.request)
        stems = [[word[:4] for word in content(text)] for text in (fact, question)]
        if is_false and within(*stems):
            raise RejectedError("asks what its rationale affirms", [question, fact])
        return {"question": question, "rationale": fact}

    def _choice(self, caption: str, focus: str) -> dict[str, Any]:
        prompt = f"{caption}Ask a short question about {focus}."
        question = self._field(prompt, self._openings(_OPEN_BY_TYPE, _OPEN), self.request.asked)
        check_question(question, self.request)
        right = _option(self._field(f"{caption}{question} Answer in a few words."))
        known = f"{question}\nRight answer: {right}\n"
        wrong: list[str] = []
        for _ in LETTERS[1:]:
            check_options(question, right, wrong)
            prompt = known + "".join(f"Wrong answer: {option}\n" for option in wrong)
            prompt += "Give a different, wrong answer in a few words."
            wrong.append(_option(self._field(prompt, unlike=[right, *wrong])))
        check_options(question, right, wrong)
        fields = {"question": question, "right": right, "wrong": wrong}
        prompt = f"{question} {right}.\nIn one short sentence, say what in the video shows this."
        fields["rationale"] = self._field(prompt, _STATEMENT)
        prompt = f"{caption}{known}Give another right answer in a few words."
        try:
            return fields | {"also_right": _option(self._field(prompt, unlike=[right]))}
        except RejectedError:
            return fields

    def _openings(self, by_type: dict[str, tuple[str]], others: Sequence[str]) -> Sequence[str]:
        types = reversed(self.request.planned.types)
        return next((by_type[kind] for kind in types if kind in by_type), others)

    def _field(self, prompt: str, openings: Sequence[str] = (), unlike: Sequence[str] = ()) -> str:
        if (language := self.request.language) != ENGLISH:
            prompt, openings = f"{prompt} Write in {language.name}.", ()
        sampling = _RETRY_SAMPLING if self.request.faults else {}
        text, stopped = self._sentence(prompt, openings, unlike, **sampling)
        if not stopped:
            raise RejectedError("is cut off", text)
        return text

    def _sentence(
        self, prompt: str, openings: Sequence[str] = (), unlike: Sequence[str] = (), **options: Any
    ) -> tuple[str, bool]:
        family = self.backend.family
        steer = SentenceConstraint(
            family.processor.tokenizer, end_tokens(family.model)[0], openings, unlike
        )
        reply = self.reply(prompt, logits_processor=[steer], **options)
        return split_reasoning(reply.text)[1].partition("\n")[0], reply.stopped


def _option(text: str) -> str:
    """All alike in form, or the full stop would show which prompt an option came from."""
    text = re.sub(r"(?i)^(\w+ )?answer: *", "", text)
    return text[:1].upper() + text[1:].rstrip(".。")
