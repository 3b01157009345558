"""Answering prompts about one video: by the logits of their labels, or by generating text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from transformers import GenerationConfig

from tricd_hf.backbones.family import end_tokens
from tricd_hf.backends.backend import Backend
from tricd_hf.backends.endpoint.backend import EndpointBackend
from tricd_hf.backends.endpoint.failures import EndpointError
from tricd_hf.backends.endpoint.labels import NoLabelError
from tricd_hf.backends.local import reasoning
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.backends.local.branch import Branch
from tricd_hf.decoding.answer import Answer, Decision
from tricd_hf.decoding.contrast import Contrast, local_opening
from tricd_hf.decoding.deciding import Opening, decide, decision_of, opening_of
from tricd_hf.decoding.loop import Loop
from tricd_hf.errors import TriCDError
from tricd_hf.methods.base import Needs
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.methods.variant import Variant
from tricd_hf.methods.views import View
from tricd_hf.text.reasoning import split_reasoning

Task = tuple[Prompt, MethodResolver]

STILL_REASONING = "The model was still reasoning at its last token. Raise max_new_tokens."
WRITTEN_PLAINLY = "Another server's tokens cannot be mixed, so this reply is the model's own."


def choose(backend: Backend, tasks: Sequence[Task]) -> list[Answer]:
    """The best label of each prompt, by its method. What the tasks share is run once."""
    prompts = list(dict.fromkeys(prompt for prompt, _ in tasks))
    scores = dict(zip(prompts, backend.score([(p, Variant()) for p in prompts]), strict=True))
    plans = [resolver.plan(prompt, scores[prompt].states) for prompt, resolver in tasks]
    decided = decide(backend, plans, [scores[prompt].logits for prompt, _ in tasks])
    return [
        Answer(label, plan.method, **vars(decision))
        for plan, (label, decision) in zip(plans, decided, strict=True)
    ]


def write_locally(
    backend: LocalBackend,
    prompt: Prompt,
    resolver: MethodResolver,
    max_new_tokens: int,
    on_decision: Callable[[Decision], None] | None = None,
    **options: Any,
) -> Answer:
    """Generate a reply. It is greedy, whatever the checkpoint says, unless `options` differ.

    Args:
        on_decision: Is told what the method has settled, before the first token is chosen.
        options: Arguments of `generate`.
    """
    if options.get("num_return_sequences", 1) != 1 or options.get("return_dict_in_generate"):
        raise TriCDError(
            "`ask` returns one text a question. For num_return_sequences or "
            "return_dict_in_generate, call `generate`."
        )
    model, tokenizer = backend.family.model, backend.family.processor.tokenizer
    if options.get("stop_strings"):
        options.setdefault("tokenizer", tokenizer)
    with backend.prefilled(resolver.prompts_for(prompt)):
        original, states = backend.start(prompt, Variant())
        assert states is not None
        # Without a video there is nothing to contrast.
        plan = resolver.plan(prompt, states) if backend.video else resolver.plain(prompt)
        opening = local_opening(backend, plan, states.ids)
    if on_decision:
        on_decision(opening.decision)

    def start(rows: Sequence[tuple[int, View]]) -> Branch:
        return Branch.join([backend.start(prompt, Variant(view))[0] for _, view in rows])

    ends, ids = end_tokens(model, tokenizer), states.ids[None]
    greedy = GenerationConfig(eos_token_id=ends or None, pad_token_id=ends[0] if ends else None)
    loop = Loop(
        model, greedy, lambda rows: Contrast([backend], [plan], [opening], rows, start, original)
    )
    mask = torch.ones_like(ids)
    output = loop.run(ids, attention_mask=mask, max_new_tokens=max_new_tokens, **options)
    reply = output[0, ids.shape[1] :].tolist()
    written = reasoning.opened_by(tokenizer, states.ids) + reasoning.decode(tokenizer, reply)
    thought, text = split_reasoning(written, keep_markers=True)
    stopped = reply[-1] in ends or len(reply) < max_new_tokens
    return _written(text, thought, plan.method, opening.decision, len(reply), stopped)


def write_remotely(
    backend: EndpointBackend, prompt: Prompt, resolver: MethodResolver, **options: Any
) -> Answer:
    """A server's tokens cannot be mixed. So the reply is our opening alone, or the server's own.

    Args:
        options: Those of `Client.complete`, with `max_new_tokens`.
    """
    plan = resolver.plan(prompt) if backend.has_video else resolver.plain(prompt)
    if plan.mixes_every_token and resolver.needs == Needs.EVERY_TOKEN:
        raise TriCDError(
            f"With --endpoint, {resolver.method.name} answers only questions with options."
        )
    plain = decision_of(resolver.plain(prompt))
    try:
        # A server without log-probabilities can still answer an open question.
        opening = opening_of(backend if plan.closed else backend.fork(), plan)
    except (NoLabelError, EndpointError) as error:
        if plan.closed:
            raise
        opening = Opening(replace(plain, notes=(*plain.notes, f"No premise was checked. {error}")))
    decision = opening.decision
    if plan.mixes_every_token:
        decision = replace(plain, notes=(*plain.notes, WRITTEN_PLAINLY))
    if opening.text:
        return Answer(opening.text, plan.method, generated=opening.is_whole, **vars(decision))
    reply = backend.reply(prompt, **options)
    return _written(
        reply.text, reply.reasoning, plan.method, decision, reply.new_tokens or 0, reply.stopped
    )


def _written(
    text: str, thought: str, method: Any, decision: Decision, new_tokens: int, stopped: bool
) -> Answer:
    if thought and not text and not stopped:
        decision = replace(decision, notes=(*decision.notes, STILL_REASONING))
    about: dict[str, Any] = {"reasoning": thought, "new_tokens": new_tokens, "stopped": stopped}
    return Answer(text, method, generated=True, **about, **vars(decision))
