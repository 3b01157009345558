"""VideoHallucer: pairs of a basic and a hallucinated yes/no question."""

from collections.abc import Iterator

from tricd_hf.data.benchmarks.benchmark import Benchmark, Table
from tricd_hf.data.question import Question

ROLES = ("basic", "hallucination")


def _questions(table: Table) -> Iterator[Question]:
    for number, row in enumerate(table.rows):
        pair = f"{table.part}-{number}"
        halves = {role: row.inner(role) for role in ROLES}
        # Without the subset, because subsets reuse each other's videos.
        cluster = min(half.text("video") for half in halves.values())
        for role, half in halves.items():
            yield Question(
                id=f"{pair}-{role}",
                question=half.text("question"),
                answer=half.yes_or_no("answer"),
                video_id=f"{table.part}/videos/{half.text('video')}",
                task=table.part,
                extra={"pair": pair, "role": role, "cluster": cluster},
            )


load = Benchmark(
    name="videohallucer",
    hub_ids=("ColorfulAI/VideoHallucer",),
    convert=_questions,
    parts=(
        "object_relation",
        "temporal",
        "semantic_detail",
        "external_factual",
        "external_nonfactual",
    ),
    other_parts=("interaction", "fact_detect"),
    tables=("{part}/{part}.*", "{part}.*", "*/{part}/{part}.json"),
).load
