"""A run's descriptions: CHAIR's figures, the comparison with plain, and the texts side by side."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from tricd_hf.data.question import Question
from tricd_hf.display import INTERVAL, TextTable, percent, points, span, tally
from tricd_hf.evaluation.report.cases import shortened
from tricd_hf.evaluation.report.tables import share_cells
from tricd_hf.evaluation.stored import PLAIN, StoredRun
from tricd_hf.scoring.descriptions import compare_descriptions, score_descriptions
from tricd_hf.scoring.verdicts import Figures, on_descriptions
from tricd_hf.text.mentions import find_mentions, invented_mentions
from tricd_hf.text.reasoning import split_reasoning
from tricd_hf.text.vocabulary import Vocabulary

MOST_VIDEOS, MOST_CHARACTERS = 24, 2_000


def summarise_descriptions(run: StoredRun, vocabulary: Vocabulary) -> dict[str, Any] | None:
    """None for a run without rows that have `objects`. Failed rows are left out of all figures."""
    texts = {
        method: {name: row["prediction"] for name, row in rows.items() if "error" not in row}
        for method, rows in run.all_rows.items()
    }
    methods = {}
    for method, own in texts.items():
        if written := [question for question in run.described if question.id in own]:
            both = [q for q in written if method != PLAIN and q.id in texts.get(PLAIN, {})]
            change = compare_descriptions(both, texts[PLAIN], own, vocabulary) if both else None
            score = score_descriptions(written, own, vocabulary)
            methods[method] = {"score": score, "change": change}
    if not methods:
        return None
    examples = [_example(run, question, texts, vocabulary) for question in run.described]
    examples = [example for example in examples if example["texts"]]
    examples.sort(key=lambda example: not any(text["invented"] for text in example["texts"]))
    return {"total": len(examples), "methods": methods, "examples": examples[:MOST_VIDEOS]}


def _example(
    run: StoredRun, question: Question, texts: dict[str, dict[str, str]], vocabulary: Vocabulary
) -> dict[str, Any]:
    shown = []
    for method in (method for method in texts if question.id in texts[method]):
        text = split_reasoning(texts[method][question.id])[1]
        invented = invented_mentions(find_mentions(text, vocabulary), question.objects, vocabulary)
        shown.append(
            {
                "method": method,
                "rule": run.all_rows[method][question.id].get("rule"),
                "text": text[:MOST_CHARACTERS] + " […]" * (len(text) > MOST_CHARACTERS),
                "invented": [[m.start, m.end] for m in invented if m.end <= MOST_CHARACTERS],
            }
        )
    return {
        "id": question.id,
        "video": question.video_id,
        "preview": str(run.folder.preview(question)),
        "question": shortened(question.question),
        "objects": list(question.objects),
        "texts": shown,
    }


def pieces(text: str, spans: Sequence[Sequence[int]]) -> list[str]:
    """The text, cut so that every second piece is one of the spans."""
    cuts = [0, *(place for each in spans for place in each), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]


def description_tables(described: Figures | None) -> list[TextTable]:
    if described is None:
        return []
    methods = described["methods"]
    rows, notes = [], []
    for name, method in methods.items():
        score, counts = method["score"], method["score"]["descriptions"]
        invented = share_cells(score["invented_share"], counts["intervals"]["invented_share"])
        shares = [percent(score[key]) for key in ("texts_with_invented", "recall")]
        rows.append([name, *invented, *shares, f"{score['words']:.1f}"])
        commonest = counts["commonest_invented"]
        notes.append(
            f"{name} invents {counts['invented']:,} of the {counts['named']:,} things that it "
            + (f"names, most often {tally(commonest)}." if commonest else "names.")
        )
    counted = [method["score"]["descriptions"] for method in methods.values()]
    if not any(counts["named"] and counts["listed"] for counts in counted):
        notes.append(
            "The texts or the lists of objects name nothing that is in the vocabulary. The "
            "built-in one is English; give your own with --vocabulary."
        )
    header = [f"descriptions ({described['total']:,})", "invented", INTERVAL]
    tables = [TextTable([*header, "texts with any", "recall", "words"], [rows], notes)]
    if changes := {name: m["change"] for name, m in methods.items() if m["change"]}:
        tables.append(changes_table(changes))
    return tables


def changes_table(changes: dict[str, Figures], baseline: str = PLAIN) -> TextTable:
    def cells(change: Figures, key: str) -> list[str]:
        own, form = change[key], "{:+.1f}".format if key == "words" else points
        mark = "*" if own["established"] else ""
        return [form(own["difference"]) + mark, span(own["interval"], form)]

    titles = {"invented_share": "invented", "texts_with_invented": "texts with any"}
    titles |= {"recall": "recall", "words": "words"}
    sections = [
        [
            [f"{name}: {title}", *cells(change, key), *cells(change["control"], key)]
            for key, title in titles.items()
        ]
        for name, change in changes.items()
    ]
    note = (
        "Shares change in points, and * marks a change that is established. A shorter text invents "
        f"less whatever wrote it, so the control is {baseline}'s text cut to the same length."
    )
    header = ["change", f"from {baseline}", INTERVAL, "from control", INTERVAL]
    return TextTable(header, sections, [note])


def description_verdict(described: Figures | None) -> list[str]:
    methods = described["methods"] if described else {}
    return [on_descriptions(n, PLAIN, m["change"]) for n, m in methods.items() if m["change"]] or [
        f"{name} invents {percent(method['score']['invented_share'])} of the things it names."
        for name, method in methods.items()
    ]
