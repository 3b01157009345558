"""OmniVCHall as questions, without the cost of importing datasets."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tricd_hf.data.dataset_card.release import SPLITS, Release, ReleaseError
from tricd_hf.data.dataset_card.video_files import find_videos
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError


@contextmanager
def open_release(data_dir: Path | None) -> Iterator[Release]:
    """The release's files run without this package, so their errors become ours here."""
    try:
        yield Release(data_dir)
    except ReleaseError as error:
        raise TriCDError(str(error)) from error


def load(*, split: str, data_dir: Path | None, limit: int | None, videos: bool) -> list[Question]:
    with open_release(data_dir) as release:
        splits = list(SPLITS) if split == "all" else [split]
        rows = [row for name in splits for row in release.questions(name)][:limit]
        wanted = {row["video_id"] for row in rows} if videos else set()
        files = find_videos(wanted, release.files, download=True)
    for row in rows:
        row.update(options=tuple(row["options"]), types=tuple(row["types"]))
    return [Question(**row, video=files.get(row["video_id"])) for row in rows]
