"""Video-MME: videos from seconds to an hour long. Its subtitles are not used."""

from collections.abc import Iterator

from tricd_hf.data.benchmarks.benchmark import Benchmark, Table
from tricd_hf.data.question import Question


def _questions(table: Table) -> Iterator[Question]:
    for row in table.rows:
        yield Question(
            id=row.text("question_id"),
            question=row.text("question"),
            answer=row.letter(row.text("answer"), row.options()),
            options=row.options(),
            video_id=f"data/{row.text('videoID')}.mp4",
            task=row.text("task_type"),
            domain=row.text("domain"),
            extra={"duration": row.text("duration"), "sub_category": row.optional("sub_category")},
        )


load = Benchmark(
    name="videomme",
    hub_ids=("lmms-lab/Video-MME", "lmms-eval/Video-MME"),
    convert=_questions,
    parts=("videomme",),
    whole_tables=("videomme/test*", "test.*", "test-*"),
    unique_file_names=True,
).load
