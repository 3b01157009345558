"""`tricd build review` and `tricd build agreement`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.build_flags import QuestionFile, json_lines_path, share_of_one
from tricd_hf.cli.output import show, show_json
from tricd_hf.errors import TriCDError
from tricd_hf.files import refuse_existing

Decisions = Annotated[Path, Argument(help="A table with the columns id and valid.")]


def review(
    questions: QuestionFile,
    out: Annotated[Path, Option(help="The .html page, or with --apply the .jsonl, to write.")],
    apply: Annotated[
        list[Path] | None, Option(help="Merge this file of decisions. Repeat it for several.")
    ] = None,
    sample: Annotated[
        float | None,
        Option(help="Show a stratified share, such as 0.15.", callback=share_of_one),
    ] = None,
    seed: flags.Seed = defaults.SEED,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Write a page for accepting, correcting and rejecting questions, or merge its decisions."""
    from tricd_hf.data.question_file import read_questions, write_questions
    from tricd_hf.display import counted, tally

    asked = read_questions(questions)
    if apply:
        from tricd_hf.authoring.decisions import apply_decisions

        if sample is not None:
            raise TriCDError("--sample is for writing a page. Leave it out with --apply.")
        refuse_existing(json_lines_path(out), overwrite)
        kept, counts = apply_decisions(asked, apply)
        write_questions(out, kept)
        result: dict[str, object] = {"total": len(kept), **counts}
        lines = [f"{out}: {counted(len(kept), 'question')} ({tally(counts)})."]
    else:
        from tricd_hf.authoring.decisions import fingerprints
        from tricd_hf.authoring.review import stratified_sample, write_pages

        if out.suffix.lower() not in (".html", ".htm"):
            raise TriCDError(f"Give --out an .html file, not {out}, or add --apply DECISIONS.")
        digests = fingerprints(asked)
        asked = asked if sample is None else stratified_sample(asked, sample, seed)
        pages = [str(page) for page in write_pages(asked, digests, out, overwrite)]
        result = {"total": len(asked), "pages": pages}
        lines = [f"{counted(len(asked), 'question')} to review. Open in a browser:", *pages]
    if as_json:
        show_json(result)
    else:
        show(*lines)


def agreement(a: Decisions, b: Decisions, as_json: flags.Json = False) -> None:
    """Cohen's kappa between two reviewers, and where they disagree."""
    from tricd_hf.authoring.agreement import agreement
    from tricd_hf.display import percent, table

    result = agreement(a, b)
    if as_json:
        show_json(result)
        return
    if result["kappa"] is None:
        show("Cohen's kappa is undefined, as both gave every question the same verdict.")
    else:
        low, high = result["interval"]
        show(f"Cohen's kappa is {result['kappa']:.2f} (95% interval {low:.2f} to {high:.2f}).")
    show(f"They agree on {percent(result['agreement'])} of {result['total']:,} questions.")
    if result["only_in_a"] or result["only_in_b"]:
        show(f"Not counted: {result['only_in_a']:,} only in A, {result['only_in_b']:,} only in B.")
    if rows := result["disagreements"]:
        said = {True: "valid", False: "not valid"}
        show(table(("id", "A", "B"), [[(r["id"], said[r["a"]], said[r["b"]]) for r in rows]]))
