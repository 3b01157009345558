"""The `eval_*.json` files of Video-ToC, which hold six benchmarks in one form."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from tricd_hf.data.benchmarks.benchmark import check_questions
from tricd_hf.data.benchmarks.protocol import PROTOCOL, tagged_answer
from tricd_hf.data.benchmarks.published import BENCHMARKS
from tricd_hf.data.benchmarks.rows import Row, rows_of
from tricd_hf.data.dataset_card.repository import Repository, existing_folder
from tricd_hf.data.dataset_card.videos import best_matches, videos_among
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
            (part.lower() for part in video.parts if part.lower() in BENCHMARKS), PROTOCOL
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
    absent = [video.partition("/") for video, path in paths.items() if not path.exists()]
    for benchmark in {first for first, _, _ in absent if first.lower() in BENCHMARKS}:
        folders = [top / benchmark, top / benchmark.lower(), *([top] if search_root else [])]
        if folder := next(filter(Path.is_dir, folders), None):
            wanted = [rest for first, _, rest in absent if first == benchmark]
            matches = best_matches(videos_among(Repository(folder).files), wanted)
            paths |= {f"{benchmark}/{rest}": folder / match for rest, match in matches.items()}
    return paths
