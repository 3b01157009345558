"""Running a model over questions, so that the same call goes on where it stopped."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from tricd_hf.data.benchmarks.protocol import SUITE
from tricd_hf.data.question import Question
from tricd_hf.data.sources import NAMED_SETS, load_questions
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import RECORD, RunFolder, locked
from tricd_hf.evaluation.inputs import bind_inputs
from tricd_hf.evaluation.jobs import Engine, Job, by_footage, require_videos
from tricd_hf.evaluation.processes import Processes
from tricd_hf.progress import note, track


@dataclass(frozen=True)
class Source:
    """Where the questions come from."""

    questions: str
    split: str = "test"
    limit: int | None = None
    data_dir: Path | None = None
    allow_missing: bool = False
    require_answers: bool = True
    references: Path | None = None

    def load(self) -> list[Question]:
        """One process fetches the videos for all."""
        return Processes().on_main(self._load)

    def _load(self) -> list[Question]:
        questions = load_questions(
            self.questions,
            split=self.split,
            data_dir=self.data_dir,
            limit=self.limit,
            videos=True,
            require_answers=self.require_answers,
            references=self.references,
        )
        if self.split != "test" and self.questions.lower() not in NAMED_SETS:
            note(f"--split has no effect on a file: all of {self.questions} is used.")
        if not self.allow_missing:
            require_videos(questions, ", or pass --allow-missing to count their questions as wrong")
        return questions


def run_suite(
    source: Source, engine: Engine, methods: Sequence[str], out: Path
) -> tuple[dict[str, RunFolder], dict[str, str]]:
    """Each of the seven benchmarks in a folder of its own, and why any had to be left out."""
    loaded, skipped = {}, {}
    for name in SUITE:
        one = replace(source, questions=name, data_dir=_folder_of(name, source.data_dir))
        try:
            loaded[one] = one.load()
        except TriCDError as error:
            skipped[name] = str(error)
            note(f"Leaving out {name}: {error}")
    if not loaded:
        raise TriCDError("None of the seven benchmarks could be loaded, for the reasons above.")
    folders = {
        one.questions: run(one, questions, engine, methods, out / one.questions)
        for one, questions in loaded.items()
    }
    return folders, skipped


def _folder_of(benchmark: str, root: Path | None) -> Path | None:
    """A clone is named like its repository, such as VSI-Bench."""
    if root is None:
        return None
    alike = [
        path for path in root.glob("*/") if re.sub(r"[-_ ]", "", path.name.lower()) == benchmark
    ]
    return min(alike, default=root / benchmark)


def run(
    source: Source, questions: Sequence[Question], engine: Engine, methods: Sequence[str], out: Path
) -> RunFolder:
    """Answer those of the source's `questions` that `out` lacks."""
    origin = {"questions": source.questions, "split": source.split, "limit": source.limit}
    processes, folder = Processes(), RunFolder(out)
    with ExitStack() as held:

        def begin() -> dict[str, set[str]]:
            held.enter_context(locked(out))
            described = {method: engine.describe(method) for method in methods}
            folder.prepare(origin, engine.settings.stored(), described, questions)
            bind_inputs(folder, {method: engine.classes(method) for method in methods})
            answered = {method: folder.gather(method, keep_failed=False) for method in methods}
            if any(len(ids) < len(questions) for ids in answered.values()):
                folder.add_versions()
            return answered

        answered = processes.on_main(begin)
        if not (out / RECORD).exists():
            raise TriCDError(f"Process {processes.rank} cannot see {out}. Use a shared folder.")
        jobs = processes.share_of(_jobs(questions, answered))
        results = engine.answer(jobs)
        if processes.is_main and jobs:
            results = track(results, "Videos", len(jobs))
        for result in results:
            folder.add(result, shard=processes.rank if processes.count > 1 else None)
        processes.on_main(lambda: [len(folder.gather(name, keep_failed=True)) for name in methods])
    return RunFolder(out)


def _jobs(questions: Sequence[Question], answered: Mapping[str, set[str]]) -> list[Job]:
    jobs = []
    for group in by_footage(questions):
        ids = {question.id for question in group}
        if pending := {method: ids - done for method, done in answered.items() if ids - done}:
            jobs.append(Job(group, pending))
    return jobs
