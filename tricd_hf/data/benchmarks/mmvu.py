"""MMVU: expert knowledge in many subjects. Only its multiple-choice questions are used."""

from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

from tricd_hf.data.benchmarks.benchmark import Benchmark, Table
from tricd_hf.data.question import Question


def _questions(table: Table) -> Iterator[Question]:
    for row in table.rows:
        if row.text("question_type") != "multiple-choice":
            continue
        choices = row.inner("choices")
        options = tuple(choices.text(letter) for letter in sorted(choices.columns))
        path = row.optional("video_path") or unquote(urlsplit(row.text("video")).path)
        subject, _, name = path.rpartition("videos/")[2].rpartition("/")
        yield Question(
            id=row.text("id"),
            question=row.text("question"),
            answer=row.letter(row.text("answer"), options),
            options=options,
            video_id=f"videos/{subject}/{name}",
            domain=subject,
        )


load = Benchmark(
    name="mmvu",
    hub_ids=("yale-nlp/MMVU", "lmms-lab/MMVU", "lmms-eval/MMVU"),
    convert=_questions,
    split="validation",
).load
