"""Finding the videos that questions name: loose, inside archives, or still on the Hub."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from rich.filesize import decimal

from tricd_hf.data.benchmarks.archives import Archive
from tricd_hf.data.benchmarks.repository import Repository
from tricd_hf.display import counted
from tricd_hf.progress import note, track

VIDEO_SUFFIXES = (".mp4", ".webm", ".avi", ".mkv", ".mov")
FRAME_SUFFIXES = (".jpg", ".jpeg", ".png")
NOT_VIDEOS = frozenset({"question_only", "subtitle", "__MACOSX"})
"""Folders and archives whose files are named like a benchmark's videos, but are not."""


class Index:
    """Videos and folders of frames among `files`, which lie in the folder `within`."""

    def __init__(self, files: Iterable[str], within: str = "") -> None:
        self._within = PurePosixPath(within).parts
        self._by_stem = defaultdict(set)
        for file in files:
            video = file.rpartition("/")[0] if file.lower().endswith(FRAME_SUFFIXES) else file
            if video != file or file.lower().endswith(VIDEO_SUFFIXES):
                self._by_stem[_stem(video)].add(video)

    def find(self, wanted: str, by_name: bool = False) -> str | None:
        """The best match, in any container. Further folders may lie around the wanted ones."""
        *folders, name = wanted.split("/")
        matches = [
            video
            for video in self._by_stem.get(_stem(wanted), ())
            if self._lies_in(video, [] if by_name else folders)
        ]
        return min(matches, key=lambda v: (not v.endswith(name), v.count("/"), v), default=None)

    def _lies_in(self, video: str, folders: list[str]) -> bool:
        parents = [*self._within, *video.split("/")[:-1]]
        remaining = iter(parents)
        return NOT_VIDEOS.isdisjoint(parents) and all(folder in remaining for folder in folders)


def find_videos(
    repository: Repository, wanted: Collection[str], *, by_name: bool, in_part: bool
) -> dict[str, Path]:
    """The local path of each wanted video that can be had. Only those are fetched or unpacked."""
    found = {video: path for video in wanted if (path := repository.home / video).exists()}
    found |= _loose(repository, [video for video in wanted if video not in found], by_name)
    missing = [video for video in wanted if video not in found]
    return found | (_archived(repository, missing, by_name, in_part) if missing else {})


def _loose(repository: Repository, wanted: list[str], by_name: bool) -> dict[str, Path]:
    matches = _matches(Index(repository.files), wanted, by_name)
    names = set(matches.values())
    files = {
        file: video
        for file in repository.files
        if (video := file if file in names else file.rpartition("/")[0]) in names
    }
    downloads = {file: size for file in files if (size := repository.download_size(file))}
    if downloads:
        _announce(repository, counted(len(downloads), "video file"), sum(downloads.values()))
        for file in track(downloads, "Downloading"):
            repository.fetch(file)
    paths = {
        video: repository.fetch(file) if file == video else repository.fetch(file).parent
        for file, video in files.items()
    }
    return {video: paths[name] for video, name in matches.items()}


def _archived(
    repository: Repository, missing: list[str], by_name: bool, in_part: bool
) -> dict[str, Path]:
    archives = _likeliest_first(repository, missing, in_part)
    found: dict[str, Path] = {}
    packed: dict[Archive, list[str]] = {}
    announced = False
    for number, archive in enumerate(archives):
        if not missing:
            break
        if not (archive.is_listed or archive.in_part or announced):
            announced = _announce_archives(archives[number:], "up to ")
        matches = _matches(Index(archive.members, archive.name[:-4]), missing, by_name)
        found |= {video: archive.target / member for video, member in matches.items()}
        missing = [video for video in missing if video not in matches]
        if members := [m for m in matches.values() if not (archive.target / m).exists()]:
            packed[archive] = members
    _announce_archives(list(packed))
    if parts := {archive: members for archive, members in packed.items() if archive.in_part}:
        size = sum(archive.size(members) for archive, members in parts.items())
        _announce(repository, counted(sum(map(len, parts.values())), "video"), size)
    for archive, members in packed.items():
        archive.unpack(members)
    return found


def _likeliest_first(repository: Repository, wanted: list[str], in_part: bool) -> list[Archive]:
    """Those whose contents are known, then those named after a wanted folder, then the rest."""
    folders = {folder for video in wanted for folder in video.split("/")[:-1]}
    archives = [
        Archive(repository, name, in_part)
        for name in repository.files
        if name.lower().endswith(".zip") and NOT_VIDEOS.isdisjoint(name[:-4].split("/"))
    ]
    return sorted(archives, key=lambda a: (not a.is_listed, Path(a.name).stem not in folders))


def _announce_archives(archives: list[Archive], bound: str = "") -> bool:
    sizes = [a.repository.download_size(a.name) for a in archives if not a.in_part]
    if count := sum(map(bool, sizes)):
        _announce(archives[0].repository, bound + counted(count, "archive"), sum(sizes))
    return count > 0


def _announce(repository: Repository, what: str, size: int) -> None:
    note(f"Downloading {what} from {repository.label}: {decimal(size)}.")


def _matches(index: Index, wanted: list[str], by_name: bool) -> dict[str, str]:
    return {video: match for video in wanted if (match := index.find(video, by_name))}


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] if name.lower().endswith(VIDEO_SUFFIXES) else name
