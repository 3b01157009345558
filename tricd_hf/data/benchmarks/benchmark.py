"""What the benchmarks share: from a repository to tables, to questions, to their videos."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import chain, zip_longest
from pathlib import Path

from tricd_hf.data.benchmarks.rows import Row, rows_of, unlike_published
from tricd_hf.data.dataset_card.archives import leaves_folder
from tricd_hf.data.dataset_card.repository import Repository, open_hub
from tricd_hf.data.dataset_card.videos import find_videos
from tricd_hf.data.question import Question
from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.progress import note

TABLE_SUFFIXES = (".parquet", ".jsonl", ".json")


@dataclass(frozen=True)
class Part:
    """The rows of one part of a benchmark."""

    name: str
    rows: Sequence[Row]
    repository: Repository


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """Where a public benchmark lies, and how its tables are read."""

    name: str
    hub_ids: tuple[str, ...]
    """The dataset's repository, then other names under which it is known."""
    convert: Callable[[Part], Iterable[Question]]
    """Sets `video_id` to the video's path in the repository, as it is once unpacked."""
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
    withheld: Mapping[str, str] = field(default_factory=dict)
    """Why the repository lacks a folder's videos, and where to get them."""

    def load(
        self, *, split: str, data_dir: Path | None, limit: int | None, videos: bool
    ) -> list[Question]:
        """The questions, from `data_dir` or the Hub. Absent videos keep their expected path."""
        parts = self._parts(split)
        repository = Repository(data_dir) if data_dir else open_hub(self.name, self.hub_ids)
        everything = [
            replace(question, extra={"benchmark": self.name, **question.extra})
            for part in self._read(repository, parts)
            for question in self.convert(part)
        ]
        check_questions(everything, repository.label)
        if escaping := [q.video_id for q in everything if leaves_folder(q.video_id)]:
            raise unlike_published(repository.label, f"the video {escaping[0]} lies outside it.")
        questions = mixed_sample(everything, limit)
        if not videos:
            return questions
        return self._with_videos(questions, repository, in_part=len(questions) < len(everything))

    def _parts(self, split: str) -> tuple[str, ...]:
        if split in ("test", "all", self.split):
            return self.parts
        named = (*self.parts, *self.other_parts)
        if chosen := tuple(part for part in named if part.lower() == split.lower()):
            return chosen
        choices = f", or one of its parts: {', '.join(named)}" if len(named) > 1 else ""
        raise TriCDError(f"{self.name} has no split {split!r}. Use test{choices}.")

    def _read(self, repository: Repository, names: Sequence[str]) -> list[Part]:
        declared, label = _declared_tables(repository, self.split), repository.label
        parts = {}
        for part in names:
            usual = (*self.whole_tables, *self.tables) if self.parts == (part,) else self.tables
            patterns = [[pattern.format(part=part, split=self.split)] for pattern in usual]
            if files := _first_match(repository, [declared.get(part, []), *patterns]):
                rows = [row for f in files for row in rows_of(repository.fetch(f), f"{label}/{f}")]
                parts[part] = Part(part, rows, repository)
        if not parts:
            raise MissingFileError(
                f"{label} has no questions of {self.name}, such as {patterns[0][0]}. "
                f"Give --data-dir a copy of {self.hub_ids[0]}, with its folders as they are."
            )
        if absent := [part for part in names if part not in parts]:
            note(f"{label} lacks {', '.join(absent)}: this is not all of {self.name}.")
        return list(parts.values())

    def _with_videos(
        self, questions: list[Question], repository: Repository, in_part: bool
    ) -> list[Question]:
        wanted = list(dict.fromkeys(question.video_id for question in questions))
        found = find_videos(repository, wanted, by_name=self.unique_file_names, in_part=in_part)
        absent = Counter(video.split("/")[0] for video in wanted if video not in found)
        reasons = [
            f"{absent[folder]} videos of {self.name} are absent: {reason} "
            f"Put them in {repository.home / folder}."
            for folder, reason in self.withheld.items()
            if absent[folder]
        ]
        if not found and absent.keys() <= self.withheld.keys():
            raise MissingFileError(" ".join(reasons))
        if not found:
            raise MissingFileError(
                f"{repository.label} has none of the {len(wanted):,} videos, such as {wanted[0]}. "
                f"Put them, or their zip archives from {self.hub_ids[0]}, in a folder with the "
                "questions, and give it as --data-dir."
            )
        for reason in reasons:
            note(reason)
        return [
            replace(q, video=found.get(q.video_id, repository.home / q.video_id)) for q in questions
        ]


def check_questions(questions: Sequence[Question], label: str) -> None:
    if not questions:
        raise unlike_published(label, "there are no questions in it.")
    [(commonest, count)] = Counter(question.id for question in questions).most_common(1)
    if count > 1:
        raise unlike_published(label, f"{count} questions have the id {commonest!r}.")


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
    for unit in sorted(units.values(), key=_place_in_draw):
        tasks[unit[0].task].append(unit)
    chosen: set[str] = set()
    for unit in filter(None, chain(*zip_longest(*tasks.values()))):
        if chosen and len(chosen) + len(unit) > limit:
            break
        chosen.update(question.id for question in unit)
    return [question for question in questions if question.id in chosen]


def _place_in_draw(unit: list[Question]) -> tuple[bytes, str]:
    return hashlib.sha256(unit[0].video_id.encode()).digest(), unit[0].id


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
