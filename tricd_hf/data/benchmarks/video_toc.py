"""The `eval_*.json` files of Video-ToC, which hold six benchmarks in one form."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from tricd_hf.data import cells
from tricd_hf.data.benchmarks.protocol import PROTOCOL, SUITE, tagged_answer
from tricd_hf.data.benchmarks.rows import Row, read_published
from tricd_hf.data.dataset_card.repository import Repository
from tricd_hf.data.dataset_card.videos import best_matches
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
    questions = read_published({str(path): path}, lambda row, _: [_question(row)])
    root = Repository(data_dir or path.parent).home
    videos = _locate({question.video_id for question in questions}, root, data_dir is not None)
    return [replace(question, video=videos[question.video_id]) for question in questions]


def _question(row: Row) -> Question:
    """Time bounds are left out, as the authors' code ignores them."""
    form, solution = row.text("problem_type"), row.text("solution")
    answer = tagged_answer(solution) or solution
    options = row.options() if form == "multiple choice" else ()
    video = PurePosixPath(row.text("path"))
    benchmark = next((part for part in map(str.lower, video.parts) if part in SUITE), PROTOCOL)
    groups = {name: text for name in ("duration", "dim") if (text := cells.text(row.get(name)))}
    return Question(
        id=row.text("problem_id"),
        question=row.text("problem"),
        answer=cells.letter(answer, options) if form == "multiple choice" else answer,
        options=options,
        video_id=video.as_posix().removeprefix(f"{TOP}/"),
        task=cells.text(row.get("original_question_type")),
        domain=cells.text(row.get("domain")),
        extra={"benchmark": benchmark, "problem_type": form, **groups},
    )


def _locate(videos: set[str], root: Path, search_root: bool) -> dict[str, Path]:
    """`root` may hold Evaluation/, be it, or (with `search_root`) be one benchmark's folder."""
    top = root / TOP if (root / TOP).is_dir() else root
    paths = {video: top / video for video in videos}
    absent = [video.partition("/") for video, path in paths.items() if not path.exists()]
    for benchmark in {first for first, _, _ in absent if first.lower() in SUITE}:
        folders = [top / benchmark, top / benchmark.lower(), *([top] if search_root else [])]
        if folder := next(filter(Path.is_dir, folders), None):
            wanted = [rest for first, _, rest in absent if first == benchmark]
            matches = best_matches(Repository(folder), wanted)
            paths |= {f"{benchmark}/{rest}": match for rest, match in matches.items()}
    return paths
