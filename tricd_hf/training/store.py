"""What the frozen model gave, on disk: a folder a video, and in it a file a view."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from tricd_hf.data.question import Question
from tricd_hf.decoding.prompts import reply_labels
from tricd_hf.decoding.views import Perturbed, View
from tricd_hf.evaluation.settings import Settings
from tricd_hf.files import write_json
from tricd_hf.policy.storage import write_tensors
from tricd_hf.video.tools import TemporalTool, Tool

FORMAT_VERSION = 1
_KEYED_BY = ("revision", "dtype", "frames", "fps", "max_pixels")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


class Store:
    """Names are digests of what a value depends on, so a change finds nothing stale."""

    def __init__(self, root: Path, settings: Settings) -> None:
        key = {"format_version": FORMAT_VERSION} | {n: getattr(settings, n) for n in _KEYED_BY}
        key |= {name: version(name) for name in ("tricd_hf", "transformers")}
        self.path = root / digest(key)
        self._settings = settings
        self._contents: dict[Path, str] = {}
        write_json(self.path / "store.json", key | {"model": settings.model})

    def question_key(self, question: Question) -> str:
        return digest([self._settings.text(question), reply_labels(question)])

    def file(self, question: Question, view: View) -> Path:
        assert question.video is not None
        if question.video not in self._contents:
            self._contents[question.video] = _content_digest(question.video)
        video = digest([self._contents[question.video], question.start, question.end])
        settings = asdict(view)
        if isinstance(view, Perturbed):
            settings["tools"] = [[tool.to_dict(), _code_digest(type(tool))] for tool in view.tools]
        return self.path / video / f"{type(view).__name__.lower()}-{digest(settings)}.safetensors"


def names_in(file: Path) -> set[str]:
    """Empty if the file is absent or damaged, and so to be made again."""
    try:
        with safe_open(file, "pt") as opened:
            return set(opened.keys())
    except (FileNotFoundError, SafetensorError):
        return set()


def read(file: Path, names: Iterable[str]) -> list[Tensor]:
    with safe_open(file, "pt") as opened:
        return [opened.get_tensor(name).clone() for name in names]


def add(file: Path, tensors: Mapping[str, Tensor]) -> None:
    kept = sorted(names_in(file) - set(tensors))
    merged = dict(zip(kept, read(file, kept), strict=True)) if kept else {}
    merged |= {name: values.detach().to("cpu", copy=True) for name, values in tensors.items()}
    write_tensors(file, merged)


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
