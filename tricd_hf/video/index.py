"""The embeddings of a video's frames, kept for later questions in memory and on disk.

It is only a cache. A file that is damaged or of another version is computed again, and a folder
that cannot be written is done without.
"""

import os
import threading
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from huggingface_hub import constants
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from tricd_hf.files import json_digest, write_bytes

FORMAT_VERSION = 1  # Raise it also if frames come to be decoded or scaled otherwise.
MEMORY_FRAMES = 20_000  # 30 MB with SigLIP 2

Embeddings = dict[float, np.ndarray]
"""A float16 vector for each frame, by the frame's time."""

_recent: LRUCache[str, Embeddings] = LRUCache(MEMORY_FRAMES, getsizeof=len)
_lock = threading.Lock()


class FrameIndex:
    """The frames of one video that one encoder has embedded so far.

    Args:
        content: A digest of the video.
        encoder: Tells the encoder from all that would give other vectors.
        disk_bytes: The folder of all indexes is kept within this size. At 0 it is not touched.
    """

    def __init__(self, content: str, encoder: str, disk_bytes: int) -> None:
        self._key, self._disk_bytes = json_digest([content, encoder]), disk_bytes
        folder = Path(constants.HF_ASSETS_CACHE, "tricd_hf", "search")
        self._file = folder / f"{self._key}.safetensors"
        with _lock:
            self.embeddings = dict(_recent.get(self._key, {}))
        if disk_bytes and not self.embeddings:
            self.embeddings = self._read()
        self._stored = len(self.embeddings)

    def save(self) -> None:
        with _lock, suppress(ValueError):  # One that is larger than the whole cache is not kept.
            _recent[self._key] = dict(self.embeddings)
        if self._disk_bytes and len(self.embeddings) > self._stored:
            self._stored = len(self.embeddings)
            times, vectors = map(np.array, zip(*self.embeddings.items(), strict=True))
            content = save({"times": times, "embeddings": vectors}, _header(times, vectors))
            with suppress(OSError):
                write_bytes(self._file, content)
                self._remove_oldest()

    def clear(self) -> None:
        self.embeddings, self._stored = {}, 0
        with _lock, suppress(OSError):
            _recent.pop(self._key, None)
            self._file.unlink()

    def _read(self) -> Embeddings:
        with suppress(OSError, SafetensorError, TypeError), safe_open(self._file, "np") as file:
            times, vectors = file.get_tensor("times"), file.get_tensor("embeddings")
            if file.metadata() == _header(times, vectors):
                with suppress(OSError):
                    os.utime(self._file)  # It is the last to be removed now.
                return dict(zip(times.tolist(), vectors, strict=True))
        return {}

    def _remove_oldest(self) -> None:
        files = {file: file.stat() for file in self._file.parent.glob("[!.]*.safetensors")}
        room = self._disk_bytes
        for file in sorted(files, key=lambda file: -files[file].st_mtime_ns):
            if (room := room - files[file].st_size) < 0:
                file.unlink(missing_ok=True)


def _header(times: np.ndarray, vectors: np.ndarray) -> dict[str, str]:
    layout = f"{times.dtype}{times.shape}{vectors.dtype}{vectors.shape}".encode()
    checksum = zlib.crc32(layout + times.tobytes() + vectors.tobytes())
    return {"format_version": str(FORMAT_VERSION), "crc32": str(checksum)}
