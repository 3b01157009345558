"""The model's logits and hidden states. They come from a store that is filled on demand."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tricd_hf.backbones.hooks import last_hidden_states
from tricd_hf.backends.local.branch import Branch
from tricd_hf.backends.local.tokens import Tokens
from tricd_hf.data.question import Question
from tricd_hf.driver.local_model import LocalModel
from tricd_hf.methods.variant import Variant
from tricd_hf.methods.views import Original, View
from tricd_hf.training.store import Store, digest
from tricd_hf.video.reading import Video
from tricd_hf.video.tools import Tool


class ModelOutputs:
    """Reads the store, and runs the model for whatever the store lacks."""

    def __init__(self, model: LocalModel, store: Store) -> None:
        self.model = model
        self.store = store

    def logits(self, question: Question, view: View) -> np.ndarray:
        """The logits of the question's labels."""
        self.fill([question], view)
        name = f"logits/{self.store.question_key(question)}"
        return self.store.read(self.store.file(question, view), name).numpy()

    def hidden(self, question: Question, context: str) -> Tensor:
        """The last hidden states, [length, width], of the whole "prompt" or the "question"."""
        self.fill([question], Original())
        file, key = self.store.file(question, Original()), self.store.question_key(question)
        own = self.store.read(file, f"question/{key}")
        if context == "question":
            return own.float()
        prefix_name = bytes(self.store.read(file, f"prefix_of/{key}").tolist()).hex()
        return torch.cat([self.store.read(file, f"prefix/{prefix_name}"), own]).float()

    def description(self, tool: Tool) -> Tensor:
        """The last hidden states of the tool's description, [length, width]."""
        text = tool.description or tool.name
        file, name = "descriptions.safetensors", digest(text)
        if name not in self.store.names_in(file):
            family = self.model.family
            ids = family.processor.tokenizer(text, return_tensors="pt")["input_ids"]
            with last_hidden_states(family.model) as hidden:
                Branch.start(family, Tokens.of(family, {"input_ids": ids}), {})
            self.store.add(file, {name: hidden()[0]})
        return self.store.read(file, name).float()

    def lacking(self, questions: Sequence[Question], view: View) -> list[Question]:
        """Those of one video's `questions` that the store has nothing for under `view`."""
        names = self.store.names_in(self.store.file(questions[0], view))
        return [q for q in questions if f"logits/{self.store.question_key(q)}" not in names]

    def fill(self, questions: Sequence[Question], view: View, video: Video | None = None) -> None:
        """Run and store what is lacking. `video` is theirs, if it has been read already."""
        if not (questions := self.lacking(questions, view)):
            return
        settings = self.model.settings
        video = video or self.model.read_video(questions[0])
        with self.model.open(video) as backend:
            scores = backend.score([(settings.prompt_for(q), Variant(view)) for q in questions])
        tensors = {}
        for question, score in zip(questions, scores, strict=True):
            key = self.store.question_key(question)
            tensors[f"logits/{key}"] = score.logits
            if states := score.states:
                prefix = digest(states.ids[: states.question_start].tolist())
                tensors[f"prefix/{prefix}"], tensors[f"question/{key}"] = states.hidden_parts
                tensors[f"prefix_of/{key}"] = torch.tensor([*bytes.fromhex(prefix)]).byte()
        self.store.add(self.store.file(questions[0], view), tensors)
