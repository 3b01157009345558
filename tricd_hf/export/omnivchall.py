"""OmniVCHall as a dataset folder."""

import shutil
from pathlib import Path

from tricd_hf.data import dataset_card
from tricd_hf.data.dataset_card.release import COLUMNS, Release
from tricd_hf.export.folders import building
from tricd_hf.export.layout import write_dataset
from tricd_hf.progress import note

_CARD_FOLDER = Path(dataset_card.__file__).parent


def write_omnivchall(target: Path, data_dir: Path | None, videos: bool | None) -> None:
    """`videos`: True downloads what `data_dir` lacks, None takes them if it has them all."""
    release = Release(data_dir)
    rows = {name: {s: release.rows(name, s) for s in release.splits} for name in COLUMNS}
    every_row = [row for splits in rows.values() for split in splits.values() for row in split]
    wanted, files = {row["video_id"] for row in every_row}, release.videos(every_row, videos)
    if 0 < len(files) < len(wanted):
        note(
            f"Only {len(files):,} of {len(wanted):,} videos are here, so the export has none. "
            "--videos downloads the rest."
        )
        files = {}
    for row in every_row:
        row["video"] = files.get(row["video_id"])
    with building(target) as folder:
        card = (_CARD_FOLDER / "README.md").read_text(encoding="utf-8")
        write_dataset(folder, card, COLUMNS, rows)
        # From datasets 4.0, a script at the top of the repository would break all loading.
        shutil.copytree(
            _CARD_FOLDER, folder / "loader", ignore=shutil.ignore_patterns("_*", "*.md")
        )
