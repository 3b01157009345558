"""All that training knows of the model. It comes from the store, which is filled on demand."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from tricd_hf.backbones.hooks import last_hidden_states
from tricd_hf.data.question import Question
from tricd_hf.decoding.branch import Branch, Tokens
from tricd_hf.decoding.labels import mix_labels, plausible
from tricd_hf.decoding.methods import Method
from tricd_hf.decoding.prompts import reply_labels
from tricd_hf.decoding.session import Session
from tricd_hf.decoding.views import Original, View
from tricd_hf.evaluation.local import LocalModel
from tricd_hf.training import store
from tricd_hf.training.store import Store, digest
from tricd_hf.video.reading import Video
from tricd_hf.video.tools import Tool


class Evidence(Protocol):
    def logits(self, question: Question, view: View) -> np.ndarray:
        """Of the question's labels."""

    def hidden(self, question: Question, context: str) -> Tensor:
        """The last hidden states, [length, width], of the whole "prompt" or the "question"."""

    def description(self, tool: Tool) -> Tensor:
        """The last hidden states of the tool's description, [length, width]."""


def reply(evidence: Evidence, question: Question, method: Method) -> str:
    """The label that `method` answers with."""
    logits = {"original": evidence.logits(question, Original())}
    if plausible(logits["original"], method.plausibility).sum() > 1:
        logits |= {r: evidence.logits(question, view) for r, (_, view) in method.branches().items()}
    mixed = mix_labels(logits, method.alpha_positive, method.alpha_negative, method.plausibility)
    return question.labels[int(mixed.argmax())]


class ModelEvidence:
    def __init__(self, model: LocalModel, kept: Store) -> None:
        self.model = model
        self.store = kept
        self._session: tuple[object, Session] | None = None

    def logits(self, question: Question, view: View) -> np.ndarray:
        self.fill([question], view)
        name = f"logits/{self.store.question_key(question)}"
        return store.read(self.store.file(question, view), [name])[0].numpy()

    def hidden(self, question: Question, context: str) -> Tensor:
        self.fill([question], Original())
        file, key = self.store.file(question, Original()), self.store.question_key(question)
        own, prefix_name = store.read(file, [f"question/{key}", f"prefix_of/{key}"])
        if context == "question":
            return own.float()
        (prefix,) = store.read(file, [f"prefix/{bytes(prefix_name.tolist()).hex()}"])
        return torch.cat([prefix, own]).float()

    def description(self, tool: Tool) -> Tensor:
        text = tool.description or tool.name
        file, name = self.store.path / "descriptions.safetensors", digest(text)
        if name not in store.names_in(file):
            family = self.model.family
            ids = family.processor.tokenizer(text, return_tensors="pt")["input_ids"]
            with last_hidden_states(family.model) as hidden:
                Branch.start(family, Tokens.of(family, {"input_ids": ids}), {})
            store.add(file, {name: hidden()[0]})
        return store.read(file, [name])[0].float()

    def lacking(self, questions: Sequence[Question], view: View) -> list[Question]:
        """Those of one video's `questions` that the store has nothing for under `view`."""
        names = store.names_in(self.store.file(questions[0], view))
        return [q for q in questions if f"logits/{self.store.question_key(q)}" not in names]

    def fill(self, questions: Sequence[Question], view: View, video: Video | None = None) -> None:
        """Run and store what is lacking. `video` is theirs, if it has been read already."""
        if not (questions := self.lacking(questions, view)):
            return
        session = self.session(questions[0], video)
        prompts = [session.prompt(self.model.settings.text(q), reply_labels(q)) for q in questions]
        tensors = {}
        for question, prompt, reading in zip(
            questions, prompts, session.read(prompts, view), strict=True
        ):
            key = self.store.question_key(question)
            tensors[f"logits/{key}"] = reading.logits
            if reading.hidden_parts:
                prefix = digest(prompt.prefix)
                tensors[f"prefix/{prefix}"], tensors[f"question/{key}"] = reading.hidden_parts
                tensors[f"prefix_of/{key}"] = torch.tensor([*bytes.fromhex(prefix)]).byte()
        store.add(self.store.file(questions[0], view), tensors)

    def session(self, question: Question, video: Video | None = None) -> Session:
        """The latest video's is kept, so work on one video should come together."""
        key, settings = (question.video, question.start, question.end), self.model.settings
        if self._session is None or self._session[0] != key:
            self._session = None
            video = video or settings.read_video(question)
            self._session = (key, Session(self.model.family, video, settings.max_pixels))
        return self._session[1]
