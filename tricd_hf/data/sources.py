"""Questions by name or by path."""

import difflib
from pathlib import Path

from tricd_hf.data.benchmarks import video_toc
from tricd_hf.data.benchmarks.published import BENCHMARKS
from tricd_hf.data.dataset_card.release import Release
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import read_questions
from tricd_hf.data.splits import SPLITS
from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.files import user_path

_WITH_SPLITS = ("omnivchall", "probes")
NAMED_SETS = (*_WITH_SPLITS, *BENCHMARKS)


def has_splits(source: str) -> bool:
    """Whether `source` has training and validation questions apart from its test questions."""
    return str(source).lower() in _WITH_SPLITS


def load_questions(
    source: str | Path,
    *,
    split: str = "test",
    data_dir: str | Path | None = None,
    limit: int | None = None,
    videos: bool = False,
    require_answers: bool = True,
    references: str | Path | None = None,
) -> list[Question]:
    """Return the questions of a named set or of a file.

    The same `split` and `limit` always select the same questions, with or without videos.

    ```python
    questions = load_questions("probes", split="validation", limit=40)
    ```

    Args:
        source: A set's name, such as "omnivchall", or the path of a question file.
        split: Which part of a named set: "train", "validation", "test" or "all".
        data_dir: A folder that holds the named set, instead of a download.
        limit: The largest number of questions.
        videos: Whether to fetch a named set's videos.
        require_answers: If false, a file's rows may lack an answer, which is then empty.
        references: A second file that holds the right answers to a question file, by id.
    """
    name = str(source).lower()
    split = {"val": "validation"}.get(split.lower(), split.lower())
    # A benchmark's parts count as splits, and its loader checks them.
    if split not in (*SPLITS, "all") and name not in BENCHMARKS:
        raise TriCDError(f"There is no split {split!r}. Choose {', '.join(SPLITS)} or all.")
    if limit is not None and limit < 1:
        raise TriCDError(f"The limit is {limit}. Ask for at least one question.")
    folder = None if data_dir is None else user_path(data_dir)
    is_named, path = name in NAMED_SETS, user_path(source)
    if not is_named and not path.exists():
        close = difflib.get_close_matches(name, NAMED_SETS, n=1)
        cure = f"Did you mean {close[0]}?" if close else f"The sets are {', '.join(NAMED_SETS)}."
        raise MissingFileError(f"{path} is neither a file nor a named question set. {cure}")
    if not is_named and not video_toc.is_video_toc_file(path):
        return read_questions(path, require_answers=require_answers, references=references)[:limit]
    if references is not None:
        raise TriCDError(f"{source} has its own answers. Leave out --references.")
    if name in BENCHMARKS:
        return BENCHMARKS[name](split, folder).load(limit, videos)
    if name == "probes":
        from tricd_hf.data import probes

        return probes.load(split, folder, limit, videos)
    if name == "omnivchall":
        release, splits = Release(folder), SPLITS if split == "all" else [split]
        rows = [row for each in splits for row in release.rows("default", each)][:limit]
        files = release.videos(rows, videos)
        return [Question(**row, video=files.get(row["video_id"])) for row in rows]
    return video_toc.read(path, folder)[:limit]
