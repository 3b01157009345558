"""Running a model over questions, so that the same call goes on where it stopped."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import RECORD, RunFolder, locked
from tricd_hf.evaluation.jobs import Engine, Job, by_video
from tricd_hf.evaluation.processes import Processes
from tricd_hf.progress import track


def run(
    questions: Sequence[Question],
    engine: Engine,
    methods: Sequence[str],
    out: Path,
    source: Mapping[str, Any],
) -> RunFolder:
    """Answer what `out` lacks. `source` says, for the record, where the questions came from."""
    processes, folder = Processes(), RunFolder(out)
    with ExitStack() as held:

        def begin() -> dict[str, set[str]]:
            held.enter_context(locked(out))
            described = {method: engine.describe(method) for method in methods}
            folder.prepare(source, asdict(engine.settings), described, questions)
            return {method: folder.gather(method, keep_failed=False) for method in methods}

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
    for group in by_video(questions):
        ids = {question.id for question in group}
        if pending := {method: ids - done for method, done in answered.items() if ids - done}:
            jobs.append(Job(group, pending))
    return jobs
