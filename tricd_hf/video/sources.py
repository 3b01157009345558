"""From whatever a user gives as a video to the class that reads its frames."""

import os
from collections.abc import Mapping, Sequence
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import IO, TypeAlias, cast

import numpy as np
from PIL import Image

from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.files import user_path
from tricd_hf.video.container import DecordFile, VideoFile
from tricd_hf.video.download import check_size, download, is_url, read_whole, url_name
from tricd_hf.video.images import AnimatedWebP, FrameFolder, ImageList, ImageSource
from tricd_hf.video.reader import FrameReader

BACKENDS = {"pyav": VideoFile, "decord": DecordFile}
VideoSource: TypeAlias = ImageSource | IO[bytes] | Sequence[ImageSource] | FrameReader


def open_video(video: VideoSource, backend: str = "pyav") -> FrameReader:
    """Fetch the video and list its frames. A video that is open already is returned as it is."""
    if backend not in BACKENDS:
        raise TriCDError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}.")
    if isinstance(video, VideoFile | ImageList):
        return video
    # Only a str is fetched. Question files give a Path, so they never reach the network.
    if isinstance(video, str) and is_url(video):
        return _encoded(download(video), url_name(video), backend)
    if isinstance(video, str | PathLike):
        # Unlike Path's methods, these do not raise on a name that is too long.
        if os.path.isdir(path := user_path(video)):  # noqa: PTH112
            return FrameFolder(path)
        if os.path.isfile(path):  # noqa: PTH113
            return _encoded(path, str(path), backend)
        shown = str(path) if len(str(path)) <= 500 else f"{str(path)[:60]}..."
        raise MissingFileError(f"The video {shown} does not exist. Give the path of a local file.")
    if isinstance(video, bytes | bytearray | memoryview):
        check_size(len(video), "The video")
        return _encoded(bytes(video), "The video", backend)
    if isinstance(video, np.ndarray) and video.ndim == 4:
        return ImageList(list(video), "The array of frames")
    if isinstance(video, np.ndarray | Image.Image):
        return ImageList([video], "The image")
    if hasattr(video, "read"):
        file = cast("IO[bytes]", video)
        name = file.name if isinstance(getattr(file, "name", None), str) else "The file object"
        return _encoded(read_whole(file, name), name, backend)
    if isinstance(video, Sequence) and not any(isinstance(item, Mapping) for item in video):
        return ImageList(cast("list", video), "The list of images")
    kind = "list of dicts" if isinstance(video, Sequence) else type(video).__name__
    raise TriCDError(
        f"The video is of type {kind}. Give a path, an http(s) URL, bytes, a binary file object, a "
        "PIL image, a NumPy array or a list of images, and not a chat's messages around it."
    )


def _encoded(file: Path | bytes, name: str, backend: str) -> FrameReader:
    with file.open("rb") if isinstance(file, Path) else BytesIO(file) as opened:
        head = opened.read(32)
    if not head:
        raise TriCDError(f"{name} is empty (0 bytes). Copy or download it again.")
    # This bit of an extended WebP header says that it is animated.
    if head[:4] == b"RIFF" and head[8:16] == b"WEBPVP8X" and any(b & 2 for b in head[20:21]):
        return AnimatedWebP(file, name)
    return BACKENDS[backend](file, name)
