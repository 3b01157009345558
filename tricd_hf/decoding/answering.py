"""Two ways to answer within a session: read the labels' logits, or generate text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import GenerationConfig

from tricd_hf.decoding.branch import Branch
from tricd_hf.decoding.contrast import JoinedContrast, end_tokens
from tricd_hf.decoding.encoded import EncodedVideo
from tricd_hf.decoding.labels import mix_labels, plausible, probabilities
from tricd_hf.decoding.loop import Loop
from tricd_hf.decoding.methods import Method
from tricd_hf.decoding.recipe import Recipe
from tricd_hf.decoding.session import Prompt, Session
from tricd_hf.decoding.views import Original, View
from tricd_hf.errors import TriCDError


@dataclass(frozen=True)
class Answer:
    text: str
    method: Method = field(repr=False)
    """The method with every setting as it was decided for this question."""
    probabilities: dict[str, float] = field(default_factory=dict)
    """Of each label, where the answer was chosen among labels."""
    logits: dict[str, list[float]] = field(default_factory=dict, repr=False)
    """The labels' logits in each branch that ran: "original", "positive", "negative"."""
    new_tokens: int = 1
    stopped: bool = True
    """False if the text ran into `max_new_tokens`."""

    @property
    def tools(self) -> list[str]:
        return [tool.name for tool in self.method.tools_in_use()]

    @property
    def beta(self) -> float:
        return self.method.beta


def prepare(session: Session, recipes: Sequence[Recipe]) -> None:
    """Keep the vision tower's output from the first encoding, if some method will edit it."""
    views = [view for recipe in recipes for _, view in recipe.method.branches().values()]
    if session.video is not None and any(view.needs_patches for view in views):
        _ = session.video.patches


def choose(
    session: Session, questions: Sequence[tuple[str, Sequence[str]]], recipes: Sequence[Recipe]
) -> list[list[Answer]]:
    """For each recipe, the likeliest label of each pair of a text and its labels."""
    prompts = [session.prompt(text, labels) for text, labels in questions]
    originals = session.read(prompts, Original())

    def planned(recipe: Recipe, number: int) -> Method:
        hidden = originals[number].hidden if recipe.reads_hidden_states else None
        return recipe.plan(prompts[number].ids, hidden, prompts[number].question_start)

    plans = [[planned(recipe, number) for number in range(len(prompts))] for recipe in recipes]

    def needed(plan: Method, number: int) -> dict[str, View]:
        has_choice = plausible(originals[number].logits.numpy(), plan.plausibility).sum() > 1
        return {role: view for role, (_, view) in plan.branches().items() if has_choice}

    askers: dict[View, set[int]] = defaultdict(set)
    for row in plans:
        for number, plan in enumerate(row):
            for view in needed(plan, number).values():
                askers[view].add(number)
    readings = {}
    for view, numbers in askers.items():
        read = session.read([prompts[number] for number in sorted(numbers)], view)
        readings[view] = dict(zip(sorted(numbers), read, strict=True))

    def answer(plan: Method, number: int) -> Answer:
        branches = {role: readings[view][number] for role, view in needed(plan, number).items()}
        branches = {"original": originals[number], **branches}
        logits = {role: branch.logits.tolist() for role, branch in branches.items()}
        cut_off = plan.plausibility if plan.branches() else 0
        mixed = mix_labels(logits, plan.alpha_positive, plan.alpha_negative, cut_off)
        labels = questions[number][1]
        shares = dict(zip(labels, probabilities(mixed).tolist(), strict=True))
        return Answer(labels[int(mixed.argmax())], plan, shares, logits)

    return [[answer(plan, number) for number, plan in enumerate(row)] for row in plans]


@dataclass(frozen=True)
class _OnePrompt:
    """A session's prompt as a source of branches."""

    session: Session
    prompt: Prompt

    @property
    def videos(self) -> list[EncodedVideo | None]:
        return [self.session.video]

    def start(self, rows: Sequence[tuple[int, View]]) -> Branch:
        return Branch.join([self.session.run(self.prompt, view)[0] for _, view in rows])


def write(
    session: Session, text: str, recipe: Recipe, max_new_tokens: int, **options: Any
) -> Answer:
    """Generate a reply. It is greedy, whatever the checkpoint says, unless `options` differ."""
    if options.get("num_return_sequences", 1) != 1 or options.get("return_dict_in_generate"):
        raise TriCDError(
            "`ask` returns one text a question. For num_return_sequences or "
            "return_dict_in_generate, call `generate`."
        )
    model, tokenizer = session.family.model, session.family.processor.tokenizer
    if options.get("stop_strings"):
        options.setdefault("tokenizer", tokenizer)
    prompt = session.prompt(text)
    original, hidden = session.run(prompt, Original())
    plan = recipe.plan(prompt.ids, hidden, prompt.question_start)

    def begin(rows: int) -> JoinedContrast:
        return JoinedContrast(_OnePrompt(session, prompt), [plan], rows, model, original)

    ends = end_tokens(model)
    greedy = GenerationConfig(eos_token_id=ends or None, pad_token_id=ends[0] if ends else None)
    ids = prompt.tokens.ids
    output = Loop(model, greedy, begin).run(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=max_new_tokens, **options
    )
    reply = output[0, ids.shape[1] :].tolist()
    decoded = tokenizer.decode(reply, skip_special_tokens=True)
    stopped = reply[-1] in ends or len(reply) < max_new_tokens
    return Answer(decoded.strip(), plan, new_tokens=len(reply), stopped=stopped)
