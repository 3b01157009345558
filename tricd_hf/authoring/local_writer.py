"""A video model on this machine as the writer.

Small models cannot write JSON, so each field has a short prompt of its own. A field is checked as
soon as it is there, which spares the rest of a draft that has failed.
"""

import re
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from tricd_hf.authoring.captions import CaptionedClip
from tricd_hf.authoring.checks import check_options, check_question, content, within
from tricd_hf.authoring.drafts import RETRY_TEMPERATURE, Order, RejectedError, T, U
from tricd_hf.authoring.plan import LETTERS
from tricd_hf.authoring.steering import OneSentence, after_thinking
from tricd_hf.backbones.family import end_tokens
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.decoding.answering import write_locally
from tricd_hf.driver.local_model import LocalModel
from tricd_hf.driver.settings import Settings
from tricd_hf.errors import OUT_OF_MEMORY, TriCDError, is_out_of_memory
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.text.language import ENGLISH

ANSWER_TOKENS = 8
_STATEMENT = ("The", "A", "An", "There", "Two", "People", "Someone")
_POLAR = ("Is", "Are", "Does", "Do")
_OPEN = ("What", "Which", "Where", "Who", "How")
# Left to themselves, small models write about neither the camera nor time.
_STATEMENT_BY_TYPE = {"camera": ("The camera",), "temporal": ("First",)}
_OPEN_BY_TYPE = {"camera": ("How does the camera",), "temporal": ("What happens after",)}


class LocalWriter:
    """The weights are loaded only when there is something to write."""

    def __init__(self, settings: Settings, device: str | None = None) -> None:
        self._model = LocalModel(settings, device=device)
        self._settings = settings

    def each(self, work: Callable[[T], U], items: Iterable[T]) -> Generator[U, None, None]:
        _ = self._model.family  # A model that cannot load is no fault of one clip.
        yield from map(work, items)

    def open(self, clip: CaptionedClip) -> "LocalDesk":
        assert self._settings.max_new_tokens is not None
        video = self._model.read_video(clip.blank)
        with _memory_explained(), self._model.open(video) as backend:
            return LocalDesk(backend, self._settings.max_new_tokens)


class LocalDesk:
    def __init__(self, backend: LocalBackend, max_new_tokens: int) -> None:
        self._backend, self._max_new_tokens = backend, max_new_tokens
        self._resolver = MethodResolver.create("", "plain", None)

    def draft(self, order: Order) -> dict[str, Any]:
        with torch.random.fork_rng():
            torch.manual_seed(
                zlib.crc32(f"{order.seed} {order.slot.id} {len(order.faults)}".encode())
            )
            return self._choice(order) if order.slot.is_choice else self._yes_no(order)

    def answer(self, prompt: str) -> str:
        return self._write(prompt, ANSWER_TOKENS)[0]

    def _yes_no(self, order: Order) -> dict[str, Any]:
        prompt = f"Caption: {order.caption}\nIn one short sentence, describe {order.focus}."
        fact = claim = self._field(order, prompt, _openings(order, _STATEMENT_BY_TYPE, _STATEMENT))
        if order.slot.answer == "no":
            prompt = f"{fact}\nChange one detail of this sentence, so that it is false."
            claim = self._field(order, prompt, fact.split()[:1], unlike=[fact])
        question = self._field(order, f"Rewrite as a yes/no question: {claim}", _POLAR)
        check_question(question, order)
        stems = [[word[:4] for word in content(text)] for text in (fact, question)]
        if order.slot.answer == "no" and within(*stems):
            raise RejectedError("asks what its rationale affirms", [question, fact])
        return {"question": question, "rationale": fact}

    def _choice(self, order: Order) -> dict[str, Any]:
        caption = f"Caption: {order.caption}\n"
        prompt = f"{caption}Ask a short question about {order.focus}."
        question = self._field(order, prompt, _openings(order, _OPEN_BY_TYPE, _OPEN), order.asked)
        check_question(question, order)
        right = _option(self._field(order, f"{caption}{question} Answer in a few words."))
        known = f"{question}\nRight answer: {right}\n"
        wrong: list[str] = []
        for _ in LETTERS[1:]:
            check_options(question, right, wrong)
            prompt = known + "".join(f"Wrong answer: {option}\n" for option in wrong)
            prompt += "Give a different, wrong answer in a few words."
            wrong.append(_option(self._field(order, prompt, unlike=[right, *wrong])))
        check_options(question, right, wrong)
        fields = {"question": question, "right": right, "wrong": wrong}
        prompt = f"{question} {right}.\nIn one short sentence, say what in the video shows this."
        fields["rationale"] = self._field(order, prompt, _STATEMENT)
        prompt = f"{caption}{known}Give another right answer in a few words."
        try:
            return fields | {"also_right": _option(self._field(order, prompt, unlike=[right]))}
        except RejectedError:
            return fields

    def _field(
        self, order: Order, prompt: str, openings: Sequence[str] = (), unlike: Sequence[str] = ()
    ) -> str:
        if order.language != ENGLISH:
            prompt, openings = f"{prompt} Write in {order.language.name}.", ()
        sampling = {"do_sample": True, "temperature": RETRY_TEMPERATURE, "top_p": 0.9}
        text, stopped = self._write(
            prompt, self._max_new_tokens, openings, unlike, **(sampling if order.faults else {})
        )
        if not stopped:
            raise RejectedError("is cut off", text)
        return text

    def _write(
        self,
        prompt: str,
        max_new_tokens: int,
        openings: Sequence[str] = (),
        unlike: Sequence[str] = (),
        **options: Any,
    ) -> tuple[str, bool]:
        family = self._backend.family
        end = end_tokens(family.model)[0]
        options["logits_processor"] = [
            OneSentence(family.processor.tokenizer, end, openings, unlike)
        ]
        with _memory_explained():
            reply = write_locally(
                self._backend, Prompt(prompt), self._resolver, max_new_tokens, **options
            )
        return after_thinking(reply.text).partition("\n")[0], reply.stopped


def _openings(order: Order, by_type: dict[str, tuple[str]], others: Sequence[str]) -> Sequence[str]:
    return next((by_type[kind] for kind in reversed(order.slot.types) if kind in by_type), others)


def _option(text: str) -> str:
    """All alike in form, or the full stop would show which prompt an option came from."""
    text = re.sub(r"(?i)^(\w+ )?answer: *", "", text)
    return text[:1].upper() + text[1:].rstrip(".。")


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise TriCDError(OUT_OF_MEMORY) from None
