"""The `eval_*.json` files of Video-ToC, which hold six benchmarks in one form."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from tricd_hf.data.benchmarks import NAMES
from tricd_hf.data.benchmarks.benchmark import check_questions
from tricd_hf.data.benchmarks.protocol import PROTOCOL, tagged_answer
from tricd_hf.data.benchmarks.repository import Folder, existing_folder
from tricd_hf.data.benchmarks.rows import Row, rows_of
from tricd_hf.data.benchmarks.videos import Index
from tricd_hf.data.question import Question

HEAD_BYTES = 2**16
TOP = "Evaluation"


def is_video_toc_file(path: Path) -> bool:
    """Judged by the file's first rows, whatever its name."""
    if path.suffix.lower() not in (".json", ".jsonl") or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    return b'"problem_id"' in head and (b'"solution"' in head or b'"problem_type"' in head)


def read(path: Path, data_dir: Path | None = None) -> list[Question]:
    """The file's questions. Videos are sought under `data_dir`, or else beside the file."""
    questions = [_question(row) for row in rows_of(path, str(path))]
    check_questions(questions, str(path))
    root = existing_folder(data_dir) if data_dir else path.absolute().parent
    videos = _locate({question.video_id for question in questions}, root, data_dir is not None)
    return [replace(question, video=videos[question.video_id]) for question in questions]


def _question(row: Row) -> Question:
    """Time bounds are left out, as the authors' code ignores them."""
    form, solution = row.text("problem_type"), row.text("solution")
    answer = tagged_answer(solution) or solution
    options = row.options() if form == "multiple choice" else ()
    video = PurePosixPath(row.text("path"))
    extra = {
        "benchmark": next(
            (part.lower() for part in video.parts if part.lower() in NAMES), PROTOCOL
        ),
        "problem_type": form,
        **{column: row.optional(column) for column in ("duration", "dim") if row.optional(column)},
    }
    return Question(
        id=row.text("problem_id"),
        question=row.text("problem"),
        answer=row.letter(answer, options) if form == "multiple choice" else answer,
        options=options,
        video_id=video.as_posix().removeprefix(f"{TOP}/"),
        task=row.optional("original_question_type"),
        domain=row.optional("domain"),
        extra=extra,
    )


def _locate(videos: set[str], root: Path, search_root: bool) -> dict[str, Path]:
    """`root` may hold Evaluation/, be it, or (with `search_root`) be one benchmark's folder."""
    top = root / TOP if (root / TOP).is_dir() else root
    paths = {video: top / video for video in videos}
    indexes: dict[Path, Index] = {}
    for video in [video for video, path in paths.items() if not path.exists()]:
        benchmark, _, rest = video.partition("/")
        folders = [top / benchmark, top / benchmark.lower(), *([top] if search_root else [])]
        folder = next((folder for folder in folders if folder.is_dir()), None)
        if benchmark.lower() not in NAMES or folder is None:
            continue
        if folder not in indexes:
            indexes[folder] = Index(Folder(folder).files)
        if match := indexes[folder].find(rest):
            paths[video] = folder / match
    return paths
