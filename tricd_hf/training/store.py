"""What the frozen model gave, on disk: a folder a video, and in it a file a view."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor

from tricd_hf.backbones.hooks import last_hidden_states
from tricd_hf.backends.local.branch import Branch
from tricd_hf.backends.local.tokens import Tokens
from tricd_hf.data.question import Question
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.local_model import LocalModel
from tricd_hf.files import digest, file_digest, write_json
from tricd_hf.methods.variant import Variant
from tricd_hf.methods.views import Original, Perturbed, View
from tricd_hf.policy.storage import write_tensors
from tricd_hf.records import shareable
from tricd_hf.video.reading import Video, decoding_revision
from tricd_hf.video.tools import TemporalTool, Tool

FORMAT_VERSION = 2
RECORD = "store.json"
_KEYED_BY = ("revision", "dtype", "frames", "fps", "max_pixels", "sampling")


class Store:
    """Reads what `model` gave earlier, and runs it for whatever is lacking.

    Names are digests of what a value depends on, so a change finds nothing stale.

    Format 1 had a folder for each version of this package and of transformers, with the same
    files in it. Those folders are read where they are, and never written.
    """

    def __init__(self, root: Path, model: LocalModel) -> None:
        key = model.settings.stored(*_KEYED_BY)
        record = {"format_version": FORMAT_VERSION, **key}
        self.model, self.path = model, root / _digest(record)
        self._folders = [self.path]
        for file in sorted(root.glob(f"*/{RECORD}")):
            with suppress(ValueError, AttributeError):  # It is damaged, or another program's.
                if json.loads(file.read_bytes()).items() >= {"format_version": 1, **key}.items():
                    self._folders.append(file.parent)
        self._video_digest = cache(_video_digest)
        write_json(self.path / RECORD, record | {"model": shareable(model.settings.model)})

    def logits(self, question: Question, view: View) -> np.ndarray:
        """The logits of the question's labels."""
        return self._get("logits", question, view).numpy()

    def hidden(self, question: Question, context: str) -> Tensor:
        """The last hidden states, [length, width], of the whole "prompt" or the "question"."""
        own = self._get("question", question, Original())
        if context == "question":
            return own.float()
        name = bytes(self._get("prefix_of", question, Original()).tolist()).hex()
        prefix = self._read(self.file(question, Original()), f"prefix/{name}")
        return torch.cat([prefix, own]).float()

    def description(self, tool: Tool) -> Tensor:
        """The last hidden states of the tool's description, [length, width]."""
        text = tool.description or tool.name
        file, name = "descriptions.safetensors", _digest(text)
        if name not in self._names(file):
            family = self.model.family
            ids = family.processor.tokenizer(text, return_tensors="pt")["input_ids"]
            with last_hidden_states(family.model) as hidden:
                Branch.start(family, Tokens.of(family, {"input_ids": ids}), {})
            self.add(file, {name: hidden()[0]})
        return self._read(file, name).float()

    def video(self, question: Question) -> Video:
        """The frames that the model is shown."""
        return Driver(self.model).footage(question.video_file, question.start, question.end).video

    def lacking(self, questions: Sequence[Question], view: View) -> list[Question]:
        """Those of one video's `questions` that the store has nothing for under `view`."""
        names = self._names(self.file(questions[0], view))
        return [question for question in questions if f"logits/{self._key(question)}" not in names]

    def fill(self, questions: Sequence[Question], view: View, video: Video | None = None) -> None:
        """Run and store what is lacking. `video` is theirs, if it has been read already."""
        if not (questions := self.lacking(questions, view)):
            return
        requests = [(self.model.settings.prompt_for(each), Variant(view)) for each in questions]
        with self.model.open(video or self.video(questions[0])) as backend:
            scores = backend.score(requests)
        tensors = {}
        for key, score in zip(map(self._key, questions), scores, strict=True):
            tensors[f"logits/{key}"] = score.logits
            if states := score.states:
                prefix = _digest(states.ids[: states.question_start].tolist())
                tensors[f"prefix/{prefix}"], tensors[f"question/{key}"] = states.hidden_parts
                tensors[f"prefix_of/{key}"] = torch.tensor([*bytes.fromhex(prefix)]).byte()
        self.add(self.file(questions[0], view), tensors)

    def file(self, question: Question, view: View) -> str:
        """The name, within the store, of the file for this question's video under `view`."""
        video = _digest([self._video_digest(question.video_file), question.start, question.end])
        settings = asdict(view)
        if isinstance(view, Perturbed):
            settings["tools"] = [[tool.to_dict(), _code_digest(type(tool))] for tool in view.tools]
        return f"{video}/{type(view).__name__.lower()}-{_digest(settings)}.safetensors"

    def add(self, file: str, tensors: Mapping[str, Tensor]) -> None:
        path = self.path / file
        merged = (load_file(path) if _names_in(path) else {}) | dict(tensors)
        write_tensors(path, {name: t.detach().to("cpu", copy=True) for name, t in merged.items()})

    def _get(self, kind: str, question: Question, view: View) -> Tensor:
        file, name = self.file(question, view), f"{kind}/{self._key(question)}"
        with suppress(KeyError):
            return self._read(file, name)
        self.fill([question], view)
        return self._read(file, name)

    def _key(self, question: Question) -> str:
        prompt = self.model.settings.prompt_for(question)
        return _digest([prompt.question, prompt.labels])

    def _names(self, file: str) -> set[str]:
        return {name for folder in self._folders for name in _names_in(folder / file)}

    def _read(self, file: str, name: str) -> Tensor:
        for path in (folder / file for folder in self._folders):
            with suppress(FileNotFoundError, SafetensorError), safe_open(path, "pt") as opened:
                return opened.get_tensor(name).clone()
        raise KeyError(name)


def _names_in(file: Path) -> list[str]:
    """Empty if the file is absent or damaged, and so to be made again."""
    with suppress(FileNotFoundError, SafetensorError), safe_open(file, "pt") as opened:
        return opened.keys()
    return []


def _digest(value: object) -> str:
    """Only of JSON values, since the text of any other may differ between processes."""
    return digest(json.dumps(value, sort_keys=True), 20)


def _video_digest(video: Path) -> str:
    content, revision = _content_digest(video), decoding_revision(video)
    return f"{content}+{revision}" if revision else content


@cache
def _code_digest(tool: type[Tool]) -> str | None:
    """Of the file that defines a user's own tool, which may be edited between runs."""
    method = tool.order if issubclass(tool, TemporalTool) else tool.__call__
    file = Path(method.__code__.co_filename)
    return _content_digest(file) if tool.__module__ != Tool.__module__ and file.is_file() else None


def _content_digest(video: Path) -> str:
    return _digest(list(map(file_digest, sorted(video.iterdir()) if video.is_dir() else [video])))
