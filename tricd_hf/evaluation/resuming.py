"""A folder of results that a command fills, and that the same command resumes."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from filelock import FileLock, Timeout

from tricd_hf import defaults, files, records
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import Job, NewRows, Row, by_footage
from tricd_hf.evaluation.processes import Processes
from tricd_hf.progress import track
from tricd_hf.video.folders import OTHER_SUFFIXES, USUAL_SUFFIXES

T = TypeVar("T")
_FRAME_SUFFIXES = USUAL_SUFFIXES + OTHER_SUFFIXES
_REMEMBERED = ".remembered.json"
_QUESTIONS = "other questions (another source, --split or --limit, or an edited file)"
_IN_WORDS = {"questions": _QUESTIONS, "questions_digest": _QUESTIONS, "may_search": "--sampling"}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands from writing to `folder`. The lock goes with its process."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock", blocking=False).acquire()
    except Timeout:
        raise TriCDError(
            f"Another run is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    with held:
        yield


def refuse_changes(folder: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    before = {**defaults.UNRECORDED, **before}
    now = {**defaults.UNRECORDED, **now}
    if changed := records.changed_settings(before, now):
        were = ", ".join(
            _IN_WORDS.get(name) or f"{name} {before.get(name)!r} (now {now[name]!r})"
            for name in changed
        )
        raise TriCDError(
            f"{folder} was made with other settings: {were}. Repeat those, or choose another --out."
        )


def binding(definition: Mapping[str, Any]) -> dict[str, Any]:
    """What decides a method's answers. `pinned` only holds off a policy."""
    idle = () if definition.get("policy") else ("pinned",)
    return {name: value for name, value in definition.items() if name not in idle}


class ResultFolder:
    """A JSON record of settings, and JSON Lines files to which rows are added as they come."""

    record_name: ClassVar[str]
    format_version: ClassVar[int]
    row_keys: ClassVar[set[str]]

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    @cached_property
    def record(self) -> dict[str, Any]:
        file, cure = self.path / self.record_name, "Give a folder that tricd wrote for --out."
        return records.read_record(file, self.format_version, cure, "settings")

    @property
    def is_started(self) -> bool:
        return (self.path / self.record_name).exists()

    def fill(
        self,
        plan: Callable[[], list[Job]],
        work: Callable[[Sequence[Job]], Iterable[NewRows]],
        finish: Callable[[], T],
    ) -> T:
        """Do what the folder lacks. The main process plans and finishes, and all share the work."""
        processes = Processes()
        with ExitStack() as held:

            def begin() -> list[Job]:
                held.enter_context(locked(self.path))
                if not self.is_started and any(self.path.glob("[!.]*")):
                    raise TriCDError(f"{self.path} holds other files. Choose a new or empty --out.")
                try:
                    return plan()
                finally:
                    files.write_text(self.path / _REMEMBERED, json.dumps(self.remembered))

            jobs = processes.share_of(processes.on_main(begin))
            if not self.is_started:
                raise TriCDError(f"Process {processes.rank} cannot see {self.path}. Share it.")
            results = work(jobs)
            if processes.is_main and jobs:
                results = track(results, "Videos", len(jobs))
            for rows in results:
                self.add(rows, processes.rank if processes.count > 1 else None)
            return processes.on_main(finish)

    @cached_property
    def remembered(self) -> dict[str, Any]:
        """What was found out about the videos, so that a resume does not read them again."""
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self.path / _REMEMBERED).read_bytes()))
        return {}

    def digests(self, videos: Iterable[Path | None]) -> dict[Path | None, str | None]:
        """Of each video's whole content; None for one that cannot be read."""
        known, distinct = self.remembered, list(dict.fromkeys(videos))

        def digest(video: Path | None) -> str | None:
            with suppress(OSError, ValueError):
                return files.content_digest(video, known, _FRAME_SUFFIXES) if video else None
            return None

        with ThreadPoolExecutor(4) as pool:
            return dict(zip(distinct, pool.map(digest, distinct), strict=True))

    def add(self, rows: NewRows, shard: int | None = None) -> None:
        """With several processes, each writes a `shard` of its own."""
        for name, own in rows.items():
            file = f"{name}.jsonl" if shard is None else f".{name}.shard{shard}.jsonl"
            files.append_journal(self.path / file, own)

    def _journal(self, name: str) -> Iterator[Row]:
        """The rows of a file, and those that other processes have not handed in yet."""
        for file in (self.path / f"{name}.jsonl", *self._shards(name)):
            for row in files.read_journal(file):
                if not (isinstance(row, dict) and self.row_keys <= row.keys()):
                    lacks = " or ".join(sorted(self.row_keys))
                    raise TriCDError(f"{file} has a row without {lacks}. Delete that line.")
                yield row

    def _shards(self, name: str) -> list[Path]:
        return sorted(self.path.glob(f".{name}.shard*.jsonl"))

    def _rewrite(self, name: str, rows: Iterable[Row]) -> None:
        """Put one file in the place of all that `_journal` reads."""
        files.write_text(self.path / f"{name}.jsonl", files.json_lines(rows))
        for shard in self._shards(name):
            shard.unlink()

    def _save(self, **record: Any) -> None:
        self.record = record | {"format_version": self.format_version}
        files.write_json(self.path / self.record_name, self.record)

    def _refuse_other_method(
        self, name: str, before: Mapping[str, Any], now: Mapping[str, Any]
    ) -> None:
        """The rows of two definitions never mix in the file `name`."""
        file = self.path / f"{name}.jsonl"
        is_revised = before.get("method_revision") != now.get("method_revision")
        if is_revised and before.get("name") == now.get("name"):
            raise TriCDError(
                f"The method {now['name']} has changed since it wrote {file}, so it cannot go on "
                "there. Choose another --out, or move that file away to start the method anew. "
                f"`tricd report {self.path}` still shows the old results."
            )
        refuse_changes(file, before, binding(now))


def jobs_for(
    questions: Sequence[Question], done: Mapping[str, set[str]], earlier: Iterable[Row]
) -> list[Job]:
    """A job for each part of a video on which some file of rows lacks an id.

    Those that failed in the `earlier` rows come last, since a few failures may stop a run.
    """
    jobs, failed = [], {row["id"] for row in earlier if "error" in row}
    for group in sorted(by_footage(questions), key=lambda group: group[0].id in failed):
        ids = {question.id for question in group}
        if pending := {name: ids - own for name, own in done.items() if ids - own}:
            jobs.append(Job(group, pending))
    return jobs
