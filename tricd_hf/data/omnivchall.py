"""OmniVCHall as questions, without the cost of importing datasets."""

from pathlib import Path

from tricd_hf.data.dataset_card.release import SPLITS, Release
from tricd_hf.data.question import Question


def load(*, split: str, data_dir: Path | None, limit: int | None, videos: bool) -> list[Question]:
    release = Release(data_dir)
    splits = list(SPLITS) if split == "all" else [split]
    rows = [row for name in splits for row in release.rows("default", name)][:limit]
    files = release.videos(rows, videos)
    for row in rows:
        row.update(options=tuple(row["options"]), types=tuple(row["types"]))
    return [Question(**row, video=files.get(row["video_id"])) for row in rows]
