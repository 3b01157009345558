"""VSI-Bench: distances, sizes, directions and routes in scanned rooms."""

from collections.abc import Iterator

from tricd_hf.data.benchmarks.benchmark import Benchmark, Table
from tricd_hf.data.question import Question

HINT = "Estimate the number, in the unit that the question names."


def _questions(table: Table) -> Iterator[Question]:
    for number, row in enumerate(table.rows):
        options, answer = row.options(), row.text("ground_truth")
        question = Question(
            id=row.optional("id") or str(number),
            question=row.text("question"),
            answer=row.letter(answer, options) if options else answer,
            options=options,
            video_id=f"{row.text('dataset')}/{row.text('scene_name')}.mp4",
            task=row.text("question_type"),
            domain=row.text("dataset"),
            extra={} if options else {"hint": HINT},
        )
        if question.kind not in ("choice", "number"):
            raise row.error(f"it has no options, and its answer {answer!r} is not a number.")
        yield question


load = Benchmark(
    name="vsibench",
    hub_ids=("nyu-visionx/VSI-Bench",),
    convert=_questions,
    parts=("full",),
    other_parts=("debiased", "pruned"),
    tables=("{part}/test*", "test_{part}.*"),
    whole_tables=("test.*", "test-*", "data/test*", "test_*.parquet"),
).load
