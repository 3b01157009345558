"""Finding the videos that questions name: loose, inside archives, or still on the Hub."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain
from pathlib import Path

from .archives import Archive
from .repository import Repository
from .standalone import decimal, note, track

VIDEO_SUFFIXES = (".mp4", ".webm", ".avi", ".mkv", ".mov")
FRAME_SUFFIXES = (".jpg", ".jpeg", ".png")
NOT_VIDEOS = frozenset({"question_only", "subtitle", "__MACOSX"})
"""Folders and archives whose files are named like a benchmark's videos, but are not."""


def videos_among(files: Iterable[str]) -> dict[str, list[str]]:
    """Each video with its files: itself, or for a folder of frames its pictures."""
    videos = defaultdict(list)
    for file in files:
        if file.lower().endswith(FRAME_SUFFIXES + VIDEO_SUFFIXES):
            is_frame = file.lower().endswith(FRAME_SUFFIXES)
            videos[file.rpartition("/")[0] if is_frame else file].append(file)
    return videos


def best_matches(
    videos: Iterable[str], wanted: Iterable[str], by_name: bool = False, within: str = ""
) -> dict[str, str]:
    """For each wanted video that has any, its best match, in whatever container.

    Args:
        videos: The paths to choose from. Further folders may lie around the wanted ones.
        wanted: The paths that questions give.
        by_name: Whether a file's name is enough, in whatever folder.
        within: The folder that `videos` lie in.
    """
    by_stem = defaultdict(list)
    for video in sorted(videos, key=lambda video: (video.count("/"), video)):
        by_stem[_stem(video)].append(video)
    matches = {}
    for path in wanted:
        *folders, name = path.split("/")
        for video in sorted(by_stem[_stem(path)], key=lambda video: not video.endswith(name)):
            parents = f"{within}/{video}".split("/")[:-1]
            remaining = iter(parents)
            if NOT_VIDEOS.isdisjoint(parents) and (by_name or all(f in remaining for f in folders)):
                matches[path] = video
                break
    return matches


def find_videos(
    repository: Repository, wanted: Collection[str], by_name: bool = False, in_part: bool = False
) -> dict[str, Path]:
    """The local path of each wanted video that can be had. Only those are fetched or unpacked.

    Args:
        repository: Where to look.
        wanted: The paths that questions give.
        by_name: Whether a file's name is enough, in whatever folder.
        in_part: Whether so few are wanted that archives are better not downloaded whole.
    """
    found = {video: path for video in wanted if (path := repository.home / video).exists()}
    found |= _loose(repository, [video for video in wanted if video not in found], by_name)
    missing = [video for video in wanted if video not in found]
    return found | (_archived(repository, missing, by_name, in_part) if missing else {})


def _loose(repository: Repository, wanted: list[str], by_name: bool) -> dict[str, Path]:
    videos = videos_among(repository.files)
    matches = best_matches(videos, wanted, by_name)
    files = {file for video in matches.values() for file in videos[video]}
    if sizes := {file: size for file in sorted(files) if (size := repository.download_size(file))}:
        _announce(repository, "videos", sum(sizes.values()))
        for file in track(sizes, "Downloading"):
            repository.fetch(file)
    paths = {name: repository.fetch(videos[video][0]) for name, video in matches.items()}
    return {name: path if matches[name] in files else path.parent for name, path in paths.items()}


def _archived(
    repository: Repository, missing: list[str], by_name: bool, in_part: bool
) -> dict[str, Path]:
    folders = {folder for video in missing for folder in video.split("/")[:-1]}
    archives = [
        Archive(repository, name, in_part)
        for name in repository.files
        if name.lower().endswith(".zip") and NOT_VIDEOS.isdisjoint(name[:-4].split("/"))
    ]
    # First come those whose contents are known, then those named after a wanted folder.
    archives.sort(key=lambda a: (not a.listing.exists(), Path(a.name).stem not in folders))
    found: dict[str, Path] = {}
    is_announced = in_part
    for number, archive in enumerate(archives):
        if not missing:
            break
        if not (is_announced or archive.listing.exists()):
            sizes = (repository.download_size(later.name) for later in archives[number:])
            is_announced = _announce(repository, "archives", sum(sizes), "up to ")
        members = archive.members()
        videos = videos_among(members)
        matches = best_matches(videos, missing, by_name, archive.name[:-4])
        found |= {name: archive.target / video for name, video in matches.items()}
        missing = [name for name in missing if name not in matches]
        if packed := {v: videos[v] for v in matches.values() if not (archive.target / v).exists()}:
            size = sum(map(members.__getitem__, chain(*packed.values())))
            whole = repository.download_size(archive.name)
            _announce(repository, archive.name, size if archive.in_part else whole)
            archive.unpack(packed, size)
    return found


def _announce(repository: Repository, what: str, size: int, bound: str = "") -> bool:
    if size:
        note(f"Downloading {what} from {repository.label}: {bound}{decimal(size)}.")
    return size > 0


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] if name.lower().endswith(VIDEO_SUFFIXES) else name
