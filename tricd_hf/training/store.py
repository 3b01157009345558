"""What the frozen model gave, on disk: a folder a video, and in it a file a view."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor

from tricd_hf.data.question import Question
from tricd_hf.driver.settings import Settings
from tricd_hf.files import shareable, write_json
from tricd_hf.methods.prompting import reply_labels
from tricd_hf.methods.views import Perturbed, View
from tricd_hf.policy.storage import write_tensors
from tricd_hf.video.reading import decoding_revision
from tricd_hf.video.tools import TemporalTool, Tool

FORMAT_VERSION = 2
RECORD = "store.json"
_KEYED_BY = ("revision", "dtype", "frames", "fps", "max_pixels", "sampling")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


class Store:
    """Names are digests of what a value depends on, so a change finds nothing stale.

    Format 1 had a folder for each version of this package and of transformers, with the same
    files in it. Those folders are read where they are, and never written.
    """

    def __init__(self, root: Path, settings: Settings) -> None:
        key = settings.stored(*_KEYED_BY)
        record = {"format_version": FORMAT_VERSION, **key}
        self.path = root / digest(record)
        self._folders = [self.path, *_folders_of_format_1(root, key)]
        self._settings = settings
        self._contents: dict[Path, str] = {}
        write_json(self.path / RECORD, record | {"model": shareable(settings.model)})

    def question_key(self, question: Question) -> str:
        return digest([self._settings.text(question), reply_labels(question)])

    def file(self, question: Question, view: View) -> str:
        """The name, within the store, of the file for this question's video under `view`."""
        assert question.video is not None
        if question.video not in self._contents:
            content, revision = _content_digest(question.video), decoding_revision(question.video)
            self._contents[question.video] = f"{content}+{revision}" if revision else content
        video = digest([self._contents[question.video], question.start, question.end])
        settings = asdict(view)
        if isinstance(view, Perturbed):
            settings["tools"] = [[tool.to_dict(), _code_digest(type(tool))] for tool in view.tools]
        return f"{video}/{type(view).__name__.lower()}-{digest(settings)}.safetensors"

    def names_in(self, file: str) -> set[str]:
        return {name for folder in self._folders for name in _names_in(folder / file)}

    def read(self, file: str, name: str) -> Tensor:
        path = next(f / file for f in self._folders if name in _names_in(f / file))
        with safe_open(path, "pt") as opened:
            return opened.get_tensor(name).clone()

    def add(self, file: str, tensors: Mapping[str, Tensor]) -> None:
        path = self.path / file
        merged = (load_file(path) if _names_in(path) else {}) | dict(tensors)
        write_tensors(
            path, {n: values.detach().to("cpu", copy=True) for n, values in merged.items()}
        )


def _folders_of_format_1(root: Path, key: Mapping[str, Any]) -> list[Path]:
    def fits(file: Path) -> bool:
        try:
            return json.loads(file.read_bytes()).items() >= {"format_version": 1, **key}.items()
        except (ValueError, AttributeError):  # It is damaged, or another program's.
            return False

    return [file.parent for file in sorted(root.glob(f"*/{RECORD}")) if fits(file)]


def _names_in(file: Path) -> set[str]:
    """Empty if the file is absent or damaged, and so to be made again."""
    try:
        with safe_open(file, "pt") as opened:
            return set(opened.keys())
    except (FileNotFoundError, SafetensorError):
        return set()


@cache
def _code_digest(tool: type[Tool]) -> str | None:
    """Of the file that defines a user's own tool, which may be edited between runs."""
    method = tool.order if issubclass(tool, TemporalTool) else tool.__call__
    file = Path(method.__code__.co_filename)
    return _content_digest(file) if tool.__module__ != Tool.__module__ and file.is_file() else None


def _content_digest(video: Path) -> str:
    parts = []
    for path in sorted(video.iterdir()) if video.is_dir() else [video]:
        with path.open("rb") as file:
            parts.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(parts)
