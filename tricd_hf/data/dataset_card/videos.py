"""Finding the videos that questions name: loose, inside archives, or still on the Hub."""

from collections import defaultdict
from collections.abc import Iterable, Set
from pathlib import Path

from .archives import Archive
from .repository import Repository

VIDEO_SUFFIXES = (".mp4", ".webm", ".avi", ".mkv", ".mov")
FRAME_SUFFIXES = (".jpg", ".jpeg", ".png")
NOT_VIDEOS = frozenset({"question_only", "subtitle", "__MACOSX"})
"""Folders and archives whose files are named like a benchmark's videos, but are not."""


def find_videos(
    repository: Repository, wanted: Set[str], by_name: bool = False, in_part: bool = False
) -> dict[str, Path]:
    """The local path of each wanted video that can be had. Only those are fetched or unpacked.

    Args:
        repository: Where to look.
        wanted: The paths that questions give.
        by_name: Whether a file's name is enough, in whatever folder.
        in_part: Whether so few are wanted that archives are better not downloaded whole.
    """
    found = {video: path for video in wanted if (path := repository.home / video).exists()}
    found |= best_matches(repository, wanted - found.keys(), by_name)
    if not (missing := wanted - found.keys()):
        return found
    folders = {folder for video in missing for folder in video.split("/")[:-1]}
    archives = [
        Archive(repository, name, in_part)
        for name in repository.files
        if name.lower().endswith(".zip") and NOT_VIDEOS.isdisjoint(name[:-4].split("/"))
    ]
    # First come those whose contents are known, then those named after a wanted folder.
    archives.sort(key=lambda a: (not a.listing.exists(), Path(a.name).stem not in folders))
    unknown = [archive for archive in archives if not (in_part or archive.listing.exists())]
    for archive in archives:
        if archive in unknown[:1]:
            size = sum(repository.download_size(each.name) for each in unknown)
            repository.announce("archives", size, "up to ")
        found |= best_matches(archive, missing, by_name, within=archive.name[:-4])
        if not (missing := missing - found.keys()):
            break
    return found


def best_matches(
    source: Repository | Archive, wanted: Iterable[str], by_name: bool = False, within: str = ""
) -> dict[str, Path]:
    """For each wanted video that has any, the local path of its best match, in whatever container.

    Args:
        source: The files to choose from. Further folders may lie around the wanted ones.
        wanted: The paths that questions give.
        by_name: Whether a file's name is enough, in whatever folder.
        within: The folder that the files of `source` lie in.
    """
    files_of = defaultdict(list)
    for file in source.files:
        if file.lower().endswith(VIDEO_SUFFIXES):
            files_of[file].append(file)
        elif file.lower().endswith(FRAME_SUFFIXES):
            files_of[file.rpartition("/")[0]].append(file)
    by_stem = defaultdict(list)
    for video in sorted(files_of, key=lambda video: (video.count("/"), video)):
        by_stem[_stem(video)].append(video)
    matches = {}
    for path in sorted(wanted):
        *folders, name = path.split("/")
        for video in sorted(by_stem[_stem(path)], key=lambda video: not video.endswith(name)):
            parents = f"{within}/{video}".split("/")[:-1]
            remaining = iter(parents)
            if NOT_VIDEOS.isdisjoint(parents) and (by_name or all(f in remaining for f in folders)):
                matches[path] = video
                break
    paths = source.fetch_videos({video: files_of[video] for video in matches.values()})
    return {path: paths[video] for path, video in matches.items()}


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] if name.lower().endswith(VIDEO_SUFFIXES) else name
