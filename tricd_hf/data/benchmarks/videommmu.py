"""VideoMMMU: three tracks of questions on the same 300 lectures."""

import re
from collections.abc import Iterator

from tricd_hf.data.benchmarks.benchmark import Benchmark, Table
from tricd_hf.data.question import Question

ADAPTATION_HINT = "The image that the question refers to is the last frame of the video."
OTHER_HINT = "The last frame of the video belongs to another question. Disregard it."


def _questions(table: Table) -> Iterator[Question]:
    for row in table.rows:
        name, answer = row.text("id"), row.text("answer")
        options = () if row.value("question_type") == "open" else row.options()
        yield Question(
            id=f"{table.part}-{name}",
            question=row.text("question"),
            answer=row.letter(answer, options) if options else _one_answer(answer),
            options=options,
            video_id=f"{name}.mp4",
            task=table.part,
            domain="_".join(name.split("_")[1:-1]),
            extra={"hint": ADAPTATION_HINT if table.part == "Adaptation" else OTHER_HINT},
        )


def _one_answer(answer: str) -> str:
    """Of spellings given as a list, such as "['24/7', '3.429']", the plain number."""
    number = re.search(r"'(-?[\d.,]+)'", answer) if answer.startswith("[") else None
    return number[1] if number else answer


load = Benchmark(
    name="videommmu",
    hub_ids=("lmms-lab/VideoMMMU", "lmms-eval/VideoMMMU"),
    convert=_questions,
    parts=("Perception", "Comprehension", "Adaptation"),
    unique_file_names=True,
).load
