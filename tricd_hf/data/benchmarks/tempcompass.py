"""TempCompass: clips that differ only in time, asked about in four ways."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from string import ascii_uppercase

from tricd_hf.data.benchmarks.benchmark import Benchmark, Table
from tricd_hf.data.benchmarks.rows import Row, as_row
from tricd_hf.data.question import Question

OPTION = re.compile(r"(?:(?:Option|Sentence|Caption|Information) ([A-Z1-9]):|([A-Z])\.)\s*(.*)")
CAPTIONING = "Which piece of information agrees with the video?"
"""Captions need a judge model, so the choice that precedes the caption is asked for instead."""


def _questions(table: Table) -> Iterator[Question]:
    seen: Counter[str] = Counter()
    for row in chain.from_iterable(map(_flattened, table.rows)):
        video, dim = row.text("video_id"), row.text("dim")
        options: tuple[str, ...]
        if table.part == "yes_no":
            text, options, answer = row.text("question"), (), row.yes_or_no("answer")
        else:
            text, options, answer = _choice(row)
        group = f"{table.part}-{video}-{dim}"
        seen[group] += 1
        yield Question(
            id=f"{group}-{seen[group]}",
            question=CAPTIONING if table.part == "captioning" else text,
            answer=answer,
            options=options,
            video_id=f"videos/{video}.mp4",
            task=table.part,
            extra={"dim": dim},
        )


def _choice(row: Row) -> tuple[str, tuple[str, ...], str]:
    """The question without its option lines, the options, and the right letter."""
    first, *rest = (line.strip() for line in row.text("question").splitlines())
    found = [option for line in rest if (option := OPTION.fullmatch(line))]
    text = "\n".join([first, *(line for line in rest if line and not OPTION.fullmatch(line))])
    labels = [option[1] or option[2] for option in found][: len(ascii_uppercase)]
    gold = OPTION.match(row.text("answer"))
    label = gold and (gold[1] or gold[2])
    if label not in labels:
        raise row.error(f"the answer {row.text('answer')!r} is not an option in its question.")
    return text, tuple(option[3] for option in found), ascii_uppercase[labels.index(label)]


def _flattened(row: Row) -> Iterator[Row]:
    """The Hub has flat rows; the authors' own files nest them as video, then dim, then a list."""
    if not all(isinstance(dims, dict) for dims in row.columns.values()):
        yield row
        return
    for video, dims in row.columns.items():
        for dim, entries in dims.items():
            for entry in entries if isinstance(entries, list) else [entries]:
                inner = as_row(entry, f"{row.place}, {video}, {dim}")
                yield Row({**inner.columns, "video_id": video, "dim": dim}, inner.place)


load = Benchmark(
    name="tempcompass",
    hub_ids=("lmms-lab/TempCompass", "lmms-eval/TempCompass"),
    convert=_questions,
    parts=("multi-choice", "yes_no", "caption_matching", "captioning"),
    tables=("{part}/{split}*", "{part}.*", "questions/{part}.*"),
    unique_file_names=True,
).load
