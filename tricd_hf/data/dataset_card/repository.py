"""A data set's files, in a local folder or in a dataset repository on the Hub."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import huggingface_hub as hub

from .standalone import MissingFileError, TriCDError, decimal, note, track, walk, write_json

RANGE_BYTES = 2**20


class Repository:
    """The files in a local folder.

    Attributes:
        label: How messages name it.
        home: Where a user puts the videos that it lacks.
    """

    def __init__(self, folder: str | Path) -> None:
        self.label, self.home = str(folder), Path(folder).absolute()
        if not self.home.is_dir():
            raise MissingFileError(
                f"{folder} is not a folder. Name the one that holds the data set."
            )

    @cached_property
    def files(self) -> Collection[str]:
        """Relative paths, with forward slashes."""
        return sorted(path.relative_to(self.home).as_posix() for path in walk(self.home))

    def fetch(self, name: str) -> Path:
        """The file on this machine, downloaded if need be."""
        return self.home / name

    def stamp(self, name: str) -> str:
        """A text that differs between files, and changes when the file does."""
        status = self.fetch(name).stat()
        return f"{self.fetch(name).resolve()} {status.st_size} {status.st_mtime_ns}"

    def download_size(self, name: str) -> int:
        """The bytes that `fetch` would download."""
        return 0

    def open(self, name: str) -> IO[bytes]:
        """The file for random access, without downloading all of it."""
        return self.fetch(name).open("rb")

    def fetch_videos(self, videos: dict[str, list[str]]) -> dict[str, Path]:
        """Where each video lies once it is here. Its files are itself, or a folder's frames."""
        files = {file for each in videos.values() for file in each}
        if sizes := {file: size for file in sorted(files) if (size := self.download_size(file))}:
            self.announce("videos", sum(sizes.values()))
            for file in track(sizes, "Downloading"):
                self.fetch(file)
        paths = {video: self.fetch(each[0]) for video, each in videos.items()}
        return {video: path if video in files else path.parent for video, path in paths.items()}

    def announce(self, what: str, size: int, bound: str = "") -> None:
        if size:
            note(f"Downloading {what} from {self.label}: {bound}{decimal(size)}.")


class HubRepository(Repository):
    """The files of one commit on the Hub, as `_listing` gives them."""

    def __init__(self, home: Path, listing: dict[str, Any]) -> None:
        self.home, self.label, self._commit = home, listing["id"], listing["commit"]
        self.files = self._entries = listing["files"]
        self._where: dict[str, Any] = {"repo_type": "dataset", "revision": self._commit}

    def fetch(self, name: str) -> Path:
        with _explained(self.label):
            return Path(hub.hf_hub_download(self.label, name, **self._where))

    def stamp(self, name: str) -> str:
        return f"{self.label} {name} {self._entries[name]['blob'] or self._commit}"

    def download_size(self, name: str) -> int:
        cached = hub.try_to_load_from_cache(self.label, name, **self._where)
        return 0 if isinstance(cached, str) else self._entries[name]["size"]

    def open(self, name: str) -> IO[bytes]:
        path, size = f"datasets/{self.label}/{name}", self._entries[name]["size"]
        remote = hub.HfFileSystem(skip_instance_cache=True)
        return remote.open(path, revision=self._commit, size=size, block_size=RANGE_BYTES)


def open_hub(name: str, ids: Sequence[str]) -> Repository:
    """The newest commit of the first of `ids` that exists; offline, what was last seen of it."""
    saved = cache_folder(name) / "listing.json"
    with _explained(ids[0]):
        try:
            write_json(saved, _listing(ids))
        except hub.utils.RepositoryNotFoundError:
            raise
        except _failures():
            if not saved.exists():
                with suppress(OSError):  # `hf download` may have fetched it.
                    path = hub.snapshot_download(ids[0], repo_type="dataset", local_files_only=True)
                    return Repository(path)
                raise
    return HubRepository(saved.parent, json.loads(saved.read_bytes()))


def cache_folder(name: str, namespace: str = "benchmarks-v1") -> Path:
    """A folder of this package in the Hugging Face cache."""
    return hub.cached_assets_path("tricd_hf", namespace, name)


def _listing(ids: Sequence[str]) -> dict[str, Any]:
    try:
        info = hub.HfApi().dataset_info(ids[0], files_metadata=True, timeout=60)
    except hub.utils.RepositoryNotFoundError as error:
        if isinstance(error, hub.utils.GatedRepoError) or len(ids) == 1:
            raise
        return _listing(ids[1:])
    files = {f.rfilename: {"size": f.size or 0, "blob": f.blob_id} for f in info.siblings or ()}
    return {"id": ids[0], "commit": info.sha, "files": files}


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except hub.utils.GatedRepoError as error:
        raise TriCDError(
            f"{label} is gated. Accept its terms at https://huggingface.co/datasets/{label}, "
            "then run: hf auth login"
        ) from error
    except _failures() as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        is_refusal = isinstance(error, hub.utils.RepositoryNotFoundError)
        cure = "Run `hf auth login`" if is_refusal else "Check the network and the disk"
        raise TriCDError(
            f"{label} cannot be read from the Hub: {cause}\n"
            f"{cure}, or give --data-dir a folder that holds a copy."
        ) from error


def _failures() -> tuple[type[Exception], ...]:
    """One of the bases is the error of whichever HTTP library the Hub's client is built on."""
    return (OSError, *hub.utils.HfHubHTTPError.__bases__)
