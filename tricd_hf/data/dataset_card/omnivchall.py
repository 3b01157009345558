"""OmniVCHall for the datasets library: a loading script in 3.x, and a builder class from 4.0."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import datasets

# datasets 3.x copies only the files that the script imports by name, so all are named here.
# It would take a comment after one of them for an address.
# ruff: noqa: F401
from .archives import Archive
from .release import COLUMNS, Release
from .repository import Repository
from .standalone import note
from .videos import find_videos

_FEATURES = {
    "string": datasets.Value("string"),
    "strings": datasets.Sequence(datasets.Value("string")),
    "bool": datasets.Value("bool"),
    "video": datasets.Video(decode=False),
}


@dataclass
class OmnivchallConfig(datasets.BuilderConfig):
    videos: bool | None = None
    """True downloads those that `data_dir` lacks, False attaches none, None those that it has."""
    content: str = ""
    """Changes with the source files, which the library's cache would not notice otherwise."""


class Omnivchall(datasets.GeneratorBasedBuilder):
    """Questions that test video language models for single and compositional hallucination."""

    BUILDER_CONFIG_CLASS = OmnivchallConfig
    BUILDER_CONFIGS: ClassVar = [OmnivchallConfig(name, version="1.0.0") for name in COLUMNS]
    DEFAULT_CONFIG_NAME = "default"

    def __init__(self, *args: Any, data_dir: str | None = None, **kwargs: Any) -> None:
        self.release = Release(data_dir)
        super().__init__(*args, **kwargs, content=self.release.fingerprint())

    def _info(self) -> datasets.DatasetInfo:
        columns = COLUMNS[self.config.name]
        return datasets.DatasetInfo(
            description=self.__doc__,
            homepage="https://github.com/BMRETURN/OmniVCHall",
            features=datasets.Features({name: _FEATURES[kind] for name, kind in columns.items()}),
        )

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        if not dl_manager.is_streaming:
            # Fetch here: while generating, the library would hide our message behind its own.
            for split in self.release.splits:
                list(self._generate_examples(split))
        return [datasets.SplitGenerator(name, {"split": name}) for name in self.release.splits]

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        rows = self.release.rows(self.config.name, split)
        files = self.release.videos(rows, self.config.videos)
        for number, row in enumerate(rows):
            file = files.get(row["video_id"])
            yield number, {**row, "video": file and str(file)}
