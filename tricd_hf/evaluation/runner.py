"""Running a model over questions, so that the same call goes on where it stopped."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tricd_hf.data.benchmarks.protocol import SUITE
from tricd_hf.data.question import Question
from tricd_hf.data.sources import NAMED_SETS, load_questions
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import RunFolder, jobs_for
from tricd_hf.evaluation.inputs import bind_inputs
from tricd_hf.evaluation.jobs import Job, require_videos
from tricd_hf.evaluation.processes import Processes
from tricd_hf.progress import note

if TYPE_CHECKING:
    from tricd_hf.evaluation.evaluator import Evaluator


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
    source: Source, engine: "Evaluator", methods: Sequence[str], out: Path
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
    source: Source,
    questions: Sequence[Question],
    engine: "Evaluator",
    methods: Sequence[str],
    out: Path,
) -> RunFolder:
    """Answer those of the source's `questions` that `out` lacks."""
    origin = {"questions": source.questions, "split": source.split, "limit": source.limit}
    folder = RunFolder(out)

    def plan() -> list[Job]:
        described = {method: engine.describe(method) for method in methods}
        folder.prepare(origin, engine.settings.stored(), described, questions)
        bind_inputs(folder, {method: engine.classes(method) for method in methods})
        earlier = folder.rows(methods[0]).values()
        done = {method: folder.gather(method, keep_failed=False) for method in methods}
        if jobs := jobs_for(questions, done, earlier):
            folder.add_versions()
        return jobs

    folder.fill(plan, engine.answer, lambda: [folder.gather(n, keep_failed=True) for n in methods])
    return RunFolder(out)
