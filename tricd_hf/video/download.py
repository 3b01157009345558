"""Videos that are not files on this machine: URLs and file objects, read into memory."""

import time
from collections.abc import Callable
from typing import IO, Any
from urllib.parse import urlsplit

from tricd_hf.errors import TriCDError
from tricd_hf.video.interruption import interruptibly

MAX_BYTES = 1_000_000_000
SILENCE_SECONDS = 30
DOWNLOAD_SECONDS = 600
_CURE = "Download the video yourself, and give its path."


class TooLargeError(TriCDError):
    """A video is over the limit of bytes for one in memory."""


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def url_name(url: str) -> str:
    """The URL for messages: without its password and query, which may hold a key."""
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise TriCDError(f"The video's URL is not valid ({error}).") from error
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def download(
    url: str, most: int | None = None, check_url: Callable[[Any], None] = lambda url: None
) -> bytes:
    """The file at an http(s) URL, within the limits of size and time above.

    Args:
        url: Redirects are followed.
        most: Another limit of bytes.
        check_url: May refuse each `httpx2.URL` before it is asked for, also after a redirect.
    """
    import httpx2

    name, deadline = url_name(url), time.monotonic() + DOWNLOAD_SECONDS
    data = bytearray()
    hooks: dict[str, list[Any]] = {"request": [lambda request: check_url(request.url)]}
    client = httpx2.Client(follow_redirects=True, timeout=SILENCE_SECONDS, event_hooks=hooks)
    try:
        with client, client.stream("GET", url) as reply:
            if not reply.is_success:
                raise TriCDError(
                    f"{name} answered {reply.status_code} {reply.reason_phrase}. Check the URL."
                )
            if "html" in reply.headers.get("content-type", "").lower():
                raise TriCDError(f"{name} is a web page (HTML). Give the video file's own URL.")
            check_size(int(reply.headers.get("content-length", 0)), name, most)
            for chunk in interruptibly(reply.iter_bytes()):
                data += chunk
                check_size(len(data), name, most)
                if time.monotonic() > deadline:
                    raise TriCDError(f"{name} took over {DOWNLOAD_SECONDS} seconds. {_CURE}")
    except httpx2.TimeoutException as error:
        raise TriCDError(f"{name} sent nothing for {SILENCE_SECONDS} seconds. {_CURE}") from error
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise TriCDError(f"{name} could not be downloaded ({error}). {_CURE}") from error
    return bytes(data)


def read_whole(file: IO[bytes], name: str) -> bytes:
    """A file object's content, from its start if it can seek. The file stays open."""
    data = bytearray()
    try:
        file.read(0) + b""
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)
        while len(data) <= MAX_BYTES and (chunk := file.read(1 << 20)):
            data += chunk
    except (TypeError, ValueError) as error:
        raise TriCDError(f'{name} is closed, or in text mode. Open it with "rb".') from error
    check_size(len(data), name)
    return bytes(data)


def check_size(size: int, name: str, most: int | None = None) -> None:
    if size > (most := MAX_BYTES if most is None else most):
        raise TooLargeError(
            f"{name} is over the limit of {most:,} bytes for a video in memory. "
            "Save it to a file, and give its path."
        )
