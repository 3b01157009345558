"""The videos that some files and folders stand for."""

from collections.abc import Sequence
from pathlib import Path

from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.files import user_path, walk
from tricd_hf.progress import note

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".mpg", ".mpeg", ".ts"),
    *(".mts", ".m2ts", ".3gp", ".ogv", ".mxf", ".gif"),
)


def find_videos(paths: Sequence[str | Path]) -> list[Path]:
    """Each named file, and the videos in and below each folder. Hidden ones are passed over."""
    videos = []
    for given in paths:
        if "://" in str(given):
            raise TriCDError(f"{given} is a URL. Download it, and name the file instead.")
        path = user_path(given)
        if not path.exists():
            raise MissingFileError(f"{path} does not exist. Name a file or a folder.")
        if not path.is_dir():
            videos.append(path)
            continue
        files = list(walk(path))
        found = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
        if not found:
            raise TriCDError(
                f"{path} holds no video ({', '.join(VIDEO_SUFFIXES)}). "
                "Name images and other kinds of file one by one."
            )
        if others := sorted({file.suffix.lower() or file.name for file in set(files) - set(found)}):
            note(f"Other files in {path} are left out: {', '.join(others[:8])}.")
        videos += found
    return videos
