"""One attempt at one question: draft it, check it, and let the writer answer it."""

from dataclasses import replace
from random import Random

from tricd_hf.authoring.attempts import AttemptLog
from tricd_hf.authoring.checks import check_draft, check_options
from tricd_hf.authoring.drafts import ChoiceDraft, Draft, DraftRequest, RejectedError, validated
from tricd_hf.authoring.plan import LETTERS
from tricd_hf.authoring.writer import Writer
from tricd_hf.data.question import Question
from tricd_hf.methods.prompting import prompt_text
from tricd_hf.scoring.parser import parse_reply
from tricd_hf.text.dependent_options import is_placeholder
from tricd_hf.text.language import ENGLISH


def try_once(writer: Writer, request: DraftRequest, attempts: AttemptLog, verify: bool) -> None:
    """Record a new draft and its verdict. One that was paid for but not judged is used first."""
    spec, attempt = request.spec, len(request.faults)
    unjudged = attempts.of(spec)[attempt:]
    fields = unjudged[0]["draft"] if unjudged else None
    try:
        draft = validated(spec, fields := fields or writer.draft(request))
        check_draft(draft, request)
        if verify and not unjudged:
            attempts.record(spec, attempt, draft=draft.model_dump())
        if verify and not _confirms(writer, request, draft):
            raise RejectedError("gets another answer from the writer")
        if isinstance(draft, ChoiceDraft) and not _spare_holds(writer, request, draft, verify):
            draft.also_right = None
    except RejectedError as error:
        attempts.record(spec, attempt, fault=error.reason, text=fields or error.evidence)
    else:
        attempts.record(spec, attempt, accepted=True, draft=draft.model_dump())


def _spare_holds(writer: Writer, request: DraftRequest, draft: ChoiceDraft, verify: bool) -> bool:
    if draft.also_right is None or is_placeholder(draft.also_right):
        return False
    try:
        check_options(draft.question, draft.also_right, [draft.right, *draft.wrong])
    except RejectedError:
        return False
    # Beside two wrong options, any spare would be chosen for want of a better one.
    wrong = [draft.wrong[0], request.language.none_correct or ENGLISH.none_correct]
    swapped = draft.model_copy(update={"right": draft.also_right, "wrong": wrong})
    return not verify or _confirms(writer, request, swapped)


def _confirms(writer: Writer, request: DraftRequest, draft: Draft) -> bool:
    """Whether the writer, with the caption but without the plan, gives the planned answer."""
    question = Question(id="", question=draft.question, answer=request.spec.answer)
    if isinstance(draft, ChoiceDraft):
        # Not at the planned letter, or a writer's liking for "A" would thin out the others.
        position = Random(f"{request.seed} {draft.question} {draft.right}").randrange(len(LETTERS))
        question = replace(question, options=draft.options(position), answer=LETTERS[position])
    reply = writer.answer(f"Caption: {request.caption}\n{prompt_text(question)}")
    return parse_reply(reply, question.options) == question.answer
