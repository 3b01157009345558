"""All questions on one clip: draft, check, let the writer answer, and try again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from tricd_hf.authoring import marks
from tricd_hf.authoring.attempts import Attempts
from tricd_hf.authoring.captions import CaptionedClip
from tricd_hf.authoring.checks import check_draft, check_options
from tricd_hf.authoring.drafts import (
    ChoiceDraft,
    Desk,
    Draft,
    Order,
    RejectedError,
    Writer,
    validated,
)
from tricd_hf.authoring.plan import LETTERS, Slot
from tricd_hf.authoring.wording import is_placeholder
from tricd_hf.backends.endpoint.failures import RequestError
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.methods.prompting import prompt_text
from tricd_hf.scoring.parser import parse_reply
from tricd_hf.text.language import ENGLISH, Language


@dataclass(frozen=True)
class Author:
    writer: Writer
    attempts: Attempts
    language: Language
    retries: int
    verify: bool
    seed: int

    def accepted(self, slot: Slot) -> Draft | None:
        rows = [row for row in self.attempts.of(slot) if row.get("accepted")]
        return validated(slot, rows[0]["draft"]) if rows else None

    def faults(self, slot: Slot) -> list[str]:
        return [row["fault"] for row in self.attempts.of(slot) if "fault" in row]

    def is_open(self, slot: Slot) -> bool:
        return not self.accepted(slot) and len(self.faults(slot)) <= self.retries

    def question(self, clip: CaptionedClip, slot: Slot, draft: Draft) -> Question:
        extra: dict[str, Any] = {marks.LANGUAGE: self.language.name}
        extra[marks.LABEL_SOURCE] = marks.MODEL_LABELLED
        options: tuple[str, ...] = ()
        if isinstance(draft, ChoiceDraft):
            options = draft.options(LETTERS.index(slot.answer))
            extra |= {marks.ALSO_RIGHT: [draft.also_right]} if draft.also_right else {}
        return replace(
            clip.blank,
            id=slot.id,
            question=draft.question,
            answer=slot.answer,
            options=options,
            task=slot.task,
            types=slot.types,
            rationale=draft.rationale,
            extra=extra,
        )

    def write(self, job: tuple[CaptionedClip, Sequence[Slot]]) -> dict[str, str]:
        """Returns the errors, by id. They use up no attempt, so the next run tries again."""
        clip, slots = job
        errors = {}
        try:
            desk = self.writer.open(clip)
            for slot in slots:
                try:
                    while self.is_open(slot):
                        asked = [draft.question for draft in map(self.accepted, slots) if draft]
                        faults = self.faults(slot)
                        self._try(
                            desk, Order(slot, clip.caption, self.language, asked, faults, self.seed)
                        )
                except RequestError as error:
                    errors[slot.id] = str(error)
        except TriCDError as error:
            return {slot.id: str(error) for slot in slots if self.is_open(slot)} | errors
        return errors

    def _try(self, desk: Desk, order: Order) -> None:
        slot, attempt = order.slot, len(order.faults)
        unjudged = self.attempts.of(slot)[attempt:]
        fields = unjudged[0]["draft"] if unjudged else None
        try:
            draft = validated(slot, fields := fields or desk.draft(order))
            check_draft(draft, order)
            if self.verify:
                if not unjudged:
                    self.attempts.record(slot, attempt, draft=draft.model_dump())
                if not _confirms(desk, order, draft):
                    raise RejectedError("gets another answer from the writer")
            if isinstance(draft, ChoiceDraft) and not self._spare_holds(desk, order, draft):
                draft.also_right = None
        except RejectedError as error:
            self.attempts.record(slot, attempt, fault=error.reason, text=fields or error.evidence)
        else:
            self.attempts.record(slot, attempt, accepted=True, draft=draft.model_dump())

    def _spare_holds(self, desk: Desk, order: Order, draft: ChoiceDraft) -> bool:
        if draft.also_right is None or is_placeholder(draft.also_right):
            return False
        try:
            check_options(draft.question, draft.also_right, [draft.right, *draft.wrong])
        except RejectedError:
            return False
        # Beside two wrong options, any spare would be chosen for want of a better one.
        wrong = [draft.wrong[0], self.language.none_correct or ENGLISH.none_correct]
        swapped = draft.model_copy(update={"right": draft.also_right, "wrong": wrong})
        return not self.verify or _confirms(desk, order, swapped)


def _confirms(desk: Desk, order: Order, draft: Draft) -> bool:
    """Whether the writer, with the caption but without the plan, gives the planned answer."""
    question = Question(id="", question=draft.question, answer=order.slot.answer)
    if isinstance(draft, ChoiceDraft):
        # Not at the planned letter, or a writer's liking for "A" would thin out the others.
        position = Random(f"{order.seed} {draft.question} {draft.right}").randrange(len(LETTERS))
        question = replace(question, options=draft.options(position), answer=LETTERS[position])
    reply = desk.answer(f"Caption: {order.caption}\n{prompt_text(question)}")
    return parse_reply(reply, question.options) == question.answer
