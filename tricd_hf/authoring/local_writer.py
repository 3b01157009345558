"""A video model on this machine as the writer.

Small models cannot write JSON, so each field has a short prompt of its own. A field is checked as
soon as it is there, which spares the rest of a draft that has failed.
"""

import re
import zlib
from collections.abc import Sequence
from typing import Any

import torch

from tricd_hf.authoring.checks import check_options, check_question, content, within
from tricd_hf.authoring.drafts import FOCUS, DraftRequest, RejectedError
from tricd_hf.authoring.plan import LETTERS
from tricd_hf.authoring.steering import SentenceConstraint
from tricd_hf.authoring.writer import RETRY_TEMPERATURE, Writer
from tricd_hf.backbones.family import end_tokens
from tricd_hf.text.language import ENGLISH
from tricd_hf.text.reasoning import split_reasoning

ANSWER_TOKENS = 8
_STATEMENT = ("The", "A", "An", "There", "Two", "People", "Someone")
_POLAR = ("Is", "Are", "Does", "Do")
_OPEN = ("What", "Which", "Where", "Who", "How")
# Left to themselves, small models write about neither the camera nor time.
_STATEMENT_BY_TYPE = {"camera": ("The camera",), "temporal": ("First",)}
_OPEN_BY_TYPE = {"camera": ("How does the camera",), "temporal": ("What happens after",)}


class LocalWriter(Writer):
    def draft(self, request: DraftRequest) -> dict[str, Any]:
        with torch.random.fork_rng():
            torch.manual_seed(
                zlib.crc32(f"{request.seed} {request.spec.id} {len(request.faults)}".encode())
            )
            return self._choice(request) if request.spec.is_choice else self._yes_no(request)

    def answer(self, prompt: str) -> str:
        return self._sentence(prompt, max_new_tokens=ANSWER_TOKENS)[0]

    def _yes_no(self, request: DraftRequest) -> dict[str, Any]:
        prompt = f"Caption: {request.caption}\nIn one short sentence, describe {_focus(request)}."
        fact = claim = self._field(
            request, prompt, _openings(request, _STATEMENT_BY_TYPE, _STATEMENT)
        )
        if request.spec.answer == "no":
            prompt = f"{fact}\nChange one detail of this sentence, so that it is false."
            claim = self._field(request, prompt, fact.split()[:1], unlike=[fact])
        question = self._field(request, f"Rewrite as a yes/no question: {claim}", _POLAR)
        check_question(question, request)
        stems = [[word[:4] for word in content(text)] for text in (fact, question)]
        if request.spec.answer == "no" and within(*stems):
            raise RejectedError("asks what its rationale affirms", [question, fact])
        return {"question": question, "rationale": fact}

    def _choice(self, request: DraftRequest) -> dict[str, Any]:
        caption = f"Caption: {request.caption}\n"
        prompt = f"{caption}Ask a short question about {_focus(request)}."
        question = self._field(
            request, prompt, _openings(request, _OPEN_BY_TYPE, _OPEN), request.asked
        )
        check_question(question, request)
        right = _option(self._field(request, f"{caption}{question} Answer in a few words."))
        known = f"{question}\nRight answer: {right}\n"
        wrong: list[str] = []
        for _ in LETTERS[1:]:
            check_options(question, right, wrong)
            prompt = known + "".join(f"Wrong answer: {option}\n" for option in wrong)
            prompt += "Give a different, wrong answer in a few words."
            wrong.append(_option(self._field(request, prompt, unlike=[right, *wrong])))
        check_options(question, right, wrong)
        fields = {"question": question, "right": right, "wrong": wrong}
        prompt = f"{question} {right}.\nIn one short sentence, say what in the video shows this."
        fields["rationale"] = self._field(request, prompt, _STATEMENT)
        prompt = f"{caption}{known}Give another right answer in a few words."
        try:
            return fields | {"also_right": _option(self._field(request, prompt, unlike=[right]))}
        except RejectedError:
            return fields

    def _field(
        self,
        request: DraftRequest,
        prompt: str,
        openings: Sequence[str] = (),
        unlike: Sequence[str] = (),
    ) -> str:
        if request.language != ENGLISH:
            prompt, openings = f"{prompt} Write in {request.language.name}.", ()
        sampling = {"do_sample": True, "temperature": RETRY_TEMPERATURE, "top_p": 0.9}
        text, stopped = self._sentence(
            prompt, openings, unlike, **(sampling if request.faults else {})
        )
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


def _focus(request: DraftRequest) -> str:
    return ", and ".join(FOCUS[kind] for kind in request.spec.types)


def _openings(
    request: DraftRequest, by_type: dict[str, tuple[str]], others: Sequence[str]
) -> Sequence[str]:
    return next((by_type[kind] for kind in reversed(request.spec.types) if kind in by_type), others)


def _option(text: str) -> str:
    """All alike in form, or the full stop would show which prompt an option came from."""
    text = re.sub(r"(?i)^(\w+ )?answer: *", "", text)
    return text[:1].upper() + text[1:].rstrip(".。")
