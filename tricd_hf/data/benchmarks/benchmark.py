"""What the benchmarks share: from a repository to tables, to questions, to their videos."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from typing import ClassVar

from tricd_hf.data.benchmarks.rows import Row, read_published, unlike_published
from tricd_hf.data.dataset_card.archives import leaves_folder
from tricd_hf.data.dataset_card.repository import Repository, open_hub
from tricd_hf.data.dataset_card.videos import find_videos
from tricd_hf.data.question import Question
from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.files import digest
from tricd_hf.progress import note

TABLE_SUFFIXES = (".parquet", ".jsonl", ".json")


class Benchmark:
    """A copy of a public benchmark. A subclass says where it lies, and how a row is read.

    Args:
        split: "test", or the name of one part.
        data_dir: A folder that holds the benchmark, instead of the Hub.
    """

    hub_ids: tuple[str, ...]
    """The dataset's repository, then other names under which it is known."""
    parts: tuple[str, ...] = ("default",)
    """The Hub's configs that make up the benchmark."""
    other_parts: tuple[str, ...] = ()
    """Loaded only when `split` names them."""
    split: str = "test"
    tables: tuple[str, ...] = ("{part}/{split}*", "{part}.*")
    """Where a part's files lie if the card does not say. The first pattern that matches wins."""
    whole_tables: tuple[str, ...] = ("{split}.*", "{split}-*", "data/{split}*")
    """Further patterns, for a benchmark that consists of a single part."""
    unique_file_names: bool = False
    """Whether a video's name is enough to find it, in whatever folder."""
    withheld: ClassVar[Mapping[str, str]] = {}
    """Why the repository lacks a folder's videos, and where to get them."""

    def __init__(self, split: str, data_dir: Path | None) -> None:
        self.name = type(self).__name__.lower()
        named = (*self.parts, *self.other_parts)
        if split in ("test", "all", self.split):
            self.chosen = self.parts
        else:
            self.chosen = tuple(part for part in named if part.lower() == split)
        if not self.chosen:
            choices = f", or one of its parts: {', '.join(named)}" if len(named) > 1 else ""
            raise TriCDError(f"{self.name} has no split {split!r}. Use test{choices}.")
        self.repository = Repository(data_dir) if data_dir else open_hub(self.name, self.hub_ids)

    def questions(self, part: str, row: Row, number: int) -> Iterator[Question]:
        """Those of the row with this number in its part, counted from 0.

        `video_id` is the video's path in the repository, as it is once unpacked.
        """
        raise NotImplementedError

    def load(self, limit: int | None, videos: bool) -> list[Question]:
        """The questions. Absent videos keep their expected path."""
        everything: list[Question] = []
        label = self.repository.label
        for part, files in self._tables().items():
            tables = {f"{label}/{file}": self.repository.fetch(file) for file in files}
            everything += read_published(tables, partial(self.questions, part))
        if escaping := [q.video_id for q in everything if leaves_folder(q.video_id)]:
            raise unlike_published(f"{label}: the video {escaping[0]} lies outside it")
        sample = mixed_sample(everything, limit)
        files_of = self._videos(sample, in_part=len(sample) < len(everything)) if videos else {}
        return [
            replace(q, video=files_of.get(q.video_id), extra={"benchmark": self.name, **q.extra})
            for q in sample
        ]

    def _tables(self) -> dict[str, list[str]]:
        """The files of each chosen part that has any."""
        declared, label = _declared_tables(self.repository, self.split), self.repository.label
        tables = {}
        for part in self.chosen:
            usual = (*self.whole_tables, *self.tables) if self.parts == (part,) else self.tables
            patterns = [[pattern.format(part=part, split=self.split)] for pattern in usual]
            if files := _first_match(self.repository, [declared.get(part, []), *patterns]):
                tables[part] = files
        if not tables:
            raise MissingFileError(
                f"{label} has no questions of {self.name}, such as {patterns[0][0]}. "
                f"Give --data-dir a copy of {self.hub_ids[0]}, with its folders as they are."
            )
        if absent := [part for part in self.chosen if part not in tables]:
            note(f"{label} lacks {', '.join(absent)}: this is not all of {self.name}.")
        return tables

    def _videos(self, questions: list[Question], in_part: bool) -> dict[str, Path]:
        wanted, home = {question.video_id for question in questions}, self.repository.home
        found = find_videos(self.repository, wanted, self.unique_file_names, in_part)
        for folder, why in self.withheld.items():
            if absent := sum(video.startswith(f"{folder}/") for video in wanted - found.keys()):
                reason = f"{absent} videos are absent: {why} Put them in {home / folder}."
                if absent == len(wanted):
                    raise MissingFileError(reason)
                note(reason)
        if not found:
            raise MissingFileError(
                f"{self.repository.label} has none of the {len(wanted):,} videos, such as "
                f"{questions[0].video_id}. Put them, or their zip archives from {self.hub_ids[0]}, "
                "in a folder with the questions, and give it as --data-dir."
            )
        return {video: home / video for video in wanted} | found


def mixed_sample(questions: list[Question], limit: int | None) -> list[Question]:
    """At most `limit` questions, from each task in turn, and never half of a pair.

    Videos are drawn in one fixed, scrambled order: the sample needs few of them, does not follow
    the file's order, and holds every smaller sample. A limit of 1 gives one whole pair.
    """
    if limit is None or limit >= len(questions):
        return questions
    units = defaultdict(list)
    for question in questions:
        units[question.extra.get("pair", question.id)].append(question)
    tasks = defaultdict(list)
    for unit in sorted(units.values(), key=lambda own: (digest(own[0].video_id, 64), own[0].id)):
        tasks[unit[0].task].append(unit)
    chosen: set[str] = set()
    for unit in filter(None, chain(*zip_longest(*tasks.values()))):
        if chosen and len(chosen) + len(unit) > limit:
            break
        chosen.update(question.id for question in unit)
    return [question for question in questions if question.id in chosen]


def _declared_tables(repository: Repository, split: str) -> dict[str, list[str]]:
    """The file patterns that the dataset card gives for each config's `split`."""
    from huggingface_hub import metadata_load
    from yaml import YAMLError

    if "README.md" not in repository.files:
        return {}
    card = repository.fetch("README.md")
    try:
        configs = (metadata_load(card) or {}).get("configs", [])
        return {c["config_name"]: _patterns(c.get("data_files", []), split) for c in configs}
    except (YAMLError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise TriCDError(
            f"The header of {repository.label}/README.md does not say where the tables are "
            f"({type(error).__name__}). Download that file again, or remove it."
        ) from error


def _patterns(files: str | list | dict, split: str) -> list[str]:
    if isinstance(files, dict):
        return _patterns(files["path"], split) if files["split"] == split else []
    if isinstance(files, list):
        return [pattern for entry in files for pattern in _patterns(entry, split)]
    return [files.removeprefix("./")]


def _first_match(repository: Repository, alternatives: Iterable[list[str]]) -> list[str]:
    """The files of the first alternative that has any, in one format: no row is read twice."""
    for patterns in alternatives:
        for suffix in TABLE_SUFFIXES:
            names = (name for name in repository.files if name.endswith(suffix))
            if matches := [n for n in names if any(fnmatchcase(n, p) for p in patterns)]:
                return sorted(matches)
    return []
