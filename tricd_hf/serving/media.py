"""From the URLs of a request to files. The reader gets only bytes, so it can open nothing else."""

import base64
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx2

from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.serving import limits
from tricd_hf.serving.errors import ApiError
from tricd_hf.video.download import TooLargeError, download, is_url


class MediaFetcher:
    """Fetches what the server's owner has allowed.

    Args:
        root: The folder whose files requests may name.
        hosts: Those that may be asked for a URL, each as "host" or "host:port".
    """

    def __init__(self, root: Path | None = None, hosts: Sequence[str] = ()) -> None:
        if root is not None and not root.is_dir():
            raise MissingFileError(f"--media-root {root} is not a folder.")
        self._root = root and root.resolve()
        self._hosts = {_host_and_port(host) for host in hosts}

    def fetch(self, urls: Sequence[str]) -> list[bytes]:
        files, left = [], limits.MEDIA_BYTES
        try:
            for url in urls:
                files.append(self._fetch(url, left))
                if (left := left - len(files[-1])) < 0:
                    raise TooLargeError
        except TooLargeError:
            message = f"The media are over the limit of {limits.MEDIA_BYTES:,} bytes."
            raise ApiError(message, 413) from None
        return files

    def _fetch(self, url: str, most: int) -> bytes:
        if url[:5].lower() == "data:":
            return _decoded(url)
        if is_url(url):
            return download(url, most, self._check_host)
        with self._allowed_file(url).open("rb") as file:
            return file.read(most + 1)

    def _check_host(self, url: httpx2.URL) -> None:
        """It gets the client's own reading of each URL, so the two cannot differ on the host."""
        port = url.port or (443 if url.scheme == "https" else 80)
        if not self._hosts & {(url.host, port), (url.host, None)}:
            raise ApiError(
                f"This server may not fetch from {url.host[:200]}:{port}. "
                "Send a data URL, or start it with --allow-host."
            )

    def _allowed_file(self, url: str) -> Path:
        if self._root is None:
            raise ApiError(
                "This server reads no files. Send a data URL, or start it with --media-root."
            )
        with suppress(OSError, RuntimeError, ValueError):
            if url[:5].lower() == "file:" and (parts := urlsplit(url)).netloc in ("", "localhost"):
                url = url2pathname(parts.path)
            path = (self._root / url).resolve()
            if path.is_relative_to(self._root) and path.is_file() and os.access(path, os.R_OK):
                return path
        # One message for all causes tells nothing of what lies outside.
        raise ApiError(f"{url[:200]!r} is not a file under this server's --media-root.")


def inline_frames(url: str) -> list[str] | None:
    """The frames' URLs, if this is vLLM's form of a video: JPEG files with commas between."""
    prefix = "data:video/jpeg;base64,"
    if url[: len(prefix)].lower() != prefix:
        return None
    return [prefix + frame for frame in url[len(prefix) :].split(",", limits.MESSAGES)]


def _decoded(url: str) -> bytes:
    # A browser's header can have commas of its own, as in "codecs=vp8,opus;base64,".
    header, _, data = url.rpartition(",")
    with suppress(ValueError):
        if header[-7:].lower() == ";base64":
            return base64.b64decode(data.replace("\n", "").replace("\r", ""), validate=True)
    raise ApiError("A data URL must be base64, as in data:video/mp4;base64,AAAA.")


def _host_and_port(text: str) -> tuple[str, int | None]:
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(f"any://{text.strip()}")
        if url.host and url.raw_path == b"/" and not url.userinfo and "*" not in text:
            return url.host, url.port
    raise TriCDError(
        f"--allow-host takes a name such as cdn.example.com or localhost:9000, not {text!r}."
    )
