"""Zip archives of videos. Each video is unpacked once, whole or not at all, into the cache."""

import hashlib
import json
import shutil
import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any
from zipfile import BadZipFile, ZipFile

from filelock import FileLock

from .repository import Repository, cache_folder
from .standalone import TriCDError, decimal, note, track, write_json


def leaves_folder(relative: str) -> bool:
    """Whether a path would lead out of the folder that it is joined to."""
    path = PureWindowsPath(relative)  # It splits at both slashes, and knows drives.
    return bool(path.anchor) or ".." in path.parts


class Archive:
    """With `in_part`, an archive on the Hub is read by byte ranges instead of downloaded."""

    def __init__(self, repository: Repository, name: str, in_part: bool) -> None:
        self.repository, self.name = repository, name
        self.in_part = in_part and repository.download_size(name) > 0
        key = hashlib.sha256(repository.stamp(name).encode()).hexdigest()[:12]
        self.target = cache_folder("unpacked") / f"{Path(name).stem}-{key}"
        self.listing = Path(f"{self.target}.json")

    @cached_property
    def files(self) -> dict[str, int]:
        """Sizes by path. They are kept, so that a second run need not open the archive."""
        if not self.listing.exists():
            entries = self._read(self._entries)
            write_json(self.listing, {name: entry.file_size for name, entry in entries.items()})
        return json.loads(self.listing.read_bytes())

    def fetch_videos(self, videos: dict[str, list[str]]) -> dict[str, Path]:
        """Where each video, given with its files, lies once it is unpacked."""
        if packed := {v: files for v, files in videos.items() if not (self.target / v).exists()}:
            size = sum(self.files[file] for files in packed.values() for file in files)
            whole = self.repository.download_size(self.name)
            self.repository.announce(self.name, size if self.in_part else whole)
            if size > (free := shutil.disk_usage(self.target.parent).free):
                raise TriCDError(
                    f"Unpacking {self.name} needs {decimal(size)}, but {self.target.parent} has "
                    f"{decimal(free)} free. Make room, or set HF_HOME to a folder on a larger disk."
                )
            with FileLock(f"{self.target}.lock"):
                self._read(lambda archive: self._extract(archive, packed))
        return {video: self.target / video for video in videos}

    def _read(self, action: Callable[[ZipFile], Any]) -> Any:
        if self.in_part:
            try:
                with self.repository.open(self.name) as file, ZipFile(file) as archive:
                    return action(archive)
            except TriCDError:
                raise
            except Exception:  # Whatever the cause, the plain download below cures or names it.
                self.in_part = False
                size = decimal(self.repository.download_size(self.name))
                note(f"{self.name} cannot be read in part. Downloading all of it: {size}.")
        path = self.repository.fetch(self.name)
        try:
            with ZipFile(path) as archive:
                return action(archive)
        except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise TriCDError(
                f"{path} cannot be unpacked ({error}). Delete it and download it again; "
                "in a git clone, run: git lfs pull"
            ) from error

    def _entries(self, archive: ZipFile) -> dict[str, Any]:
        if escaping := next(filter(leaves_folder, archive.namelist()), None):
            raise TriCDError(
                f"{self.name} holds {escaping!r}, a path that leaves its folder, so nothing of it "
                "was unpacked. Get the archive from the data set's own repository."
            )
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
        for entry in files:
            entry.filename = PureWindowsPath(entry.filename).as_posix()
        return {entry.filename: entry for entry in files}

    def _extract(self, archive: ZipFile, videos: dict[str, list[str]]) -> None:
        # Under the lock, only this process writes here. The next run clears what a killed one left.
        entries, scratch = self._entries(archive), self.target / ".partial"
        try:
            for video, members in track(videos.items(), f"Unpacking {self.name}"):
                if not (target := self.target / video).exists():
                    archive.extractall(scratch, map(entries.__getitem__, members))
                    target.parent.mkdir(parents=True, exist_ok=True)
                    (scratch / video).replace(target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
