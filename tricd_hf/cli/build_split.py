"""`tricd build split`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.build_flags import QuestionFile
from tricd_hf.cli.output import show, show_json
from tricd_hf.files import refuse_existing


def command(
    questions: QuestionFile,
    out: Annotated[Path, Option(help="The folder for train, validation and test.jsonl.")],
    ratio: Annotated[str, Option(help="train:validation:test, in videos.")] = "7:2:1",
    seed: flags.Seed = defaults.SEED,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Divide questions by video."""
    from tricd_hf.authoring.split import split
    from tricd_hf.data.footage import footage
    from tricd_hf.data.question_file import read_questions, write_questions
    from tricd_hf.data.splits import SPLITS

    files = {name: out / f"{name}.jsonl" for name in SPLITS}
    for file in files.values():
        refuse_existing(file, overwrite)
    parts = split(read_questions(questions), ratio, seed)
    for name, part in parts.items():
        write_questions(files[name], part)
    for name in files.keys() - parts.keys():  # An earlier split's file would share videos.
        files[name].unlink(missing_ok=True)
    sizes = {
        name: {"total": len(qs), "videos": len(set(footage(qs)))} for name, qs in parts.items()
    }
    if as_json:
        show_json(sizes)
    else:
        show(
            *(
                f"{files[s]}: questions {n['total']:,}, videos {n['videos']:,}"
                for s, n in sizes.items()
            )
        )
