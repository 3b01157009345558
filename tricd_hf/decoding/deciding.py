"""The one way in which a label is chosen, and a premise is denied, on any backend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from torch import Tensor

from tricd_hf.backends.backend import Backend, Request
from tricd_hf.decoding.answer import Decision
from tricd_hf.decoding.calibration import CLOSE_CALL
from tricd_hf.methods.inquiry import Inquiry, Verdict, together
from tricd_hf.methods.method import PLAIN
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import Plan
from tricd_hf.methods.variant import ORIGINAL, Variant
from tricd_hf.methods.views import Original, tool_names
from tricd_hf.text.questions import about_sound
from tricd_hf.text.sentences import sentences

T = TypeVar("T")
Log = dict[str, tuple[Prompt, Variant, Tensor]]
"""By name, each variant that ran: the prompt that it made, the variant, and its label logits."""

CLEAR_LEAD = 0.2  # in probability, over the second label
NO_SOUND = "The model gets no sound, so it can only guess at speech, music and noise."


@dataclass(frozen=True)
class Opening:
    """How a generated reply must begin, and why."""

    decision: Decision = field(default_factory=Decision)
    text: str = ""
    is_whole: bool = False
    """Whether the reply ends after `text`."""


def run(
    backend: Backend,
    inquiries: Sequence[tuple[Prompt, Inquiry[T]]],
    known: Mapping[Request, Tensor] | None = None,
) -> list[tuple[T, Log]]:
    """Each inquiry's result. A round of all of them is one call of `backend`, without repeats.

    Args:
        inquiries: Each with the prompt that its variants edit.
        known: The logits of requests that have run already.
    """
    known, logs = dict(known or {}), [Log() for _ in inquiries]
    rounds, answers = together(inquiry for _, inquiry in inquiries), None
    while True:
        try:
            asked = rounds.send(answers)  # type: ignore[arg-type]
        except StopIteration as end:
            return list(zip(end.value, logs, strict=True))
        requests = {key: _request(inquiries[key[0]][0], each) for key, each in asked.items()}
        new = [request for request in dict.fromkeys(requests.values()) if request not in known]
        known |= {r: s.logits.double() for r, s in zip(new, backend.score(new), strict=True)}
        answers = {key: known[request] for key, request in requests.items()}
        for key, (prompt, variant) in requests.items():
            _record(logs[key[0]], key, (prompt, variant, answers[key]))


def decide(
    backend: Backend, plans: Sequence[Plan], originals: Sequence[Tensor]
) -> list[tuple[str, Decision]]:
    """Each closed question's best label, and how it was found.

    Args:
        plans: Their prompts have labels.
        originals: For each, the labels' logits without any edit.
    """
    known = {(p.prompt, Variant()): o.double() for p, o in zip(plans, originals, strict=True)}
    inquiries = [(p.prompt, p.method.decide(p.prompt, known[p.prompt, Variant()])) for p in plans]
    results = []
    for plan, (verdict, log) in zip(plans, run(backend, inquiries, known), strict=True):
        log = {ORIGINAL: (plan.prompt, Variant(), known[plan.prompt, Variant()]), **log}
        assert verdict.logits is not None
        label = plan.prompt.labels[int(verdict.logits.argmax())]
        results.append((label, decision_of(plan, verdict, log)))
    return results


def opening_of(backend: Backend, plan: Plan) -> Opening:
    """What the method settles before a reply is generated: its label, or that it is a denial."""
    if plan.closed is None:
        ((verdict, log),) = run(backend, [(plan.prompt, plan.method.check_premises(plan.prompt))])
        return Opening(decision_of(plan, verdict, log), verdict.reply or "", bool(verdict.reply))
    (score,) = backend.score([(plan.closed, Variant())])
    ((label, decision),) = decide(backend, [replace(plan, prompt=plan.closed)], [score.logits])
    # Further sentences may ask for another form of reply, which only a rule is worth overriding.
    is_bare = plan.prompt.labels or plan.closed.options or len(sentences(plan.closed.stem)) == 1
    if decision.rule == PLAIN.name and not is_bare:
        return Opening(decision_of(plan))
    words = dict(zip(plan.closed.labels, plan.closed.replies or plan.closed.labels, strict=True))
    shares = {words[name]: share for name, share in decision.probabilities.items()}
    return Opening(replace(decision, probabilities=shares), words[label])


def decision_of(plan: Plan, verdict: Verdict | None = None, log: Log | None = None) -> Decision:
    verdict, log, prompt = verdict or Verdict(), log or {}, plan.prompt
    edits = {name: (each.applied_to(prompt), each) for name, each in plan.variants.items()}
    edits |= {name: entry[:2] for name, entry in log.items() if name != ORIGINAL}
    views = {name: variant.view for name, (_, variant) in edits.items()}
    found: dict[str, Any] = dict(plan.method.formula())
    notes = [NO_SOUND] if plan.rule and about_sound(prompt.stem or prompt.question) else []
    if (mixed := verdict.logits) is not None:
        shares = mixed.softmax(-1)
        found["probabilities"] = dict(zip(prompt.labels, shares.tolist(), strict=True))
        found["mixed"] = mixed.tolist()
        first, second = (prompt.labels[n] for n in mixed.topk(2).indices.tolist())
        if found["probabilities"][first] - found["probabilities"][second] < CLEAR_LEAD:
            notes.append(f"{CLOSE_CALL} between {first} and {second}.")
    return Decision(
        rule=plan.rule and (verdict.rule or plan.rule),
        missing=verdict.missing,
        notes=tuple(notes),
        questions={n: p.question for n, (p, _) in edits.items() if p.question != prompt.question},
        margins={n: _margin(p, logits, prompt, mixed) for n, (p, _, logits) in log.items()},
        logits={name: logits.tolist() for name, (_, _, logits) in log.items()},
        views={name: view for name, view in views.items() if view != Original()},
        tools=tool_names(views.values()),
        **found,
    )


def _request(prompt: Prompt, variant: Variant) -> Request:
    """The form in which equal requests are equal, however they were reached."""
    return variant.applied_to(prompt), Variant(variant.view)


def _record(log: Log, key: Any, entry: tuple[Prompt, Variant, Tensor]) -> None:
    """Log a variant under its own name, which gets a number if another variant has it."""
    while isinstance(key, tuple):
        key = key[1]
    name, number = key, 1
    while name in log and log[name][:2] != entry[:2]:
        number += 1
        name = f"{key}_{number}"
    log[name] = entry


def _margin(asked: Prompt, logits: Tensor, prompt: Prompt, mixed: Tensor | None) -> float:
    """Between the two labels that `mixed` ranks highest, the earlier first: yes minus no."""
    is_alike = mixed is not None and sorted(asked.labels) == sorted(prompt.labels)
    first, second = (
        sorted(mixed.topk(2).indices.tolist()) if mixed is not None and is_alike else (0, 1)
    )
    return float(logits[first] - logits[second])
