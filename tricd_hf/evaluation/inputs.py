"""Digests of the videos and of the user's own code that a run's answers came from."""

import json
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.files import digest, write_text
from tricd_hf.records import read_record
from tricd_hf.video.folders import OTHER_SUFFIXES, USUAL_SUFFIXES

FORMAT_VERSION = 2
INPUTS = "inputs.json"
_PACKAGES = ("tricd_hf", *sys.stdlib_module_names)


def bind_inputs(folder: RunFolder, classes: Mapping[str, Iterable[type]]) -> None:
    """Record what the answers rest on, and refuse if that has changed since any was given.

    What has no digest yet, as in the oldest runs, is taken as it is found.

    Args:
        folder: A prepared run.
        classes: For each method to run, the classes that decide its answers.
    """
    file, before = folder.path / INPUTS, dict[str, Any](code={}, videos={})
    if file.exists():
        before = read_record(file, FORMAT_VERSION, "Delete it, and repeat the command.", *before)
    code = {method: _code_digests(own) for method, own in classes.items()}
    for method, now in code.items():
        was = before["code"].get(method, now)
        if sorted(was.values()) != sorted(now.values()) and folder.has_answers(method):
            raise TriCDError(
                f"{folder.path} has answers of {method} from other code than is now in "
                f"{', '.join(now or was)}. Restore that, or choose another --out."
            )
    # Digests go by the questions' ids, since the paths differ on another machine.
    digests = folder.digests(q.video for q in folder.questions)
    paths = {q.id: q.video for q in folder.questions if q.video and digests[q.video]}
    videos, cure = {name: digests[path] for name, path in paths.items()}, ""
    if before.get("format_version") == 1:
        old_digest = cache(lambda path: _format_1_digest(path, before["files"].get(str(path))))
        same = [n for n, path in paths.items() if before["videos"].get(n) == old_digest(path)]
        before["videos"] |= {name: videos[name] for name in same}
        cure = f" If they are large and were only copied, which it cannot tell, delete {file}."
    if other := {name for name in videos if before["videos"].get(name) not in (None, videos[name])}:
        seeing = [n for n, own in folder.record["methods"].items() if own.get("sees_video", True)]
        answered = {i for n in seeing for i, row in folder.rows(n).items() if "error" not in row}
        if changed := sorted({str(paths[name]) for name in other & answered}):
            more = f" and {len(changed) - 3:,} more" if len(changed) > 3 else ""
            raise TriCDError(
                f"{folder.path} has answers on other videos than are now in "
                f"{', '.join(changed[:3])}{more}. Put those back, or choose another --out.{cure}"
            )
    record = {"code": before["code"] | code, "videos": before["videos"] | videos}
    write_text(file, json.dumps({"format_version": FORMAT_VERSION, **record}))


def _code_digests(classes: Iterable[type]) -> dict[str, str]:
    """Of the files that define a user's own classes. Line endings may differ between machines."""
    names = {base.__module__ for own in classes for base in own.__mro__}
    modules = [sys.modules.get(n) for n in sorted(names) if n.partition(".")[0] not in _PACKAGES]
    files = [Path(file) for module in modules if (file := getattr(module, "__file__", None))]
    return {str(file): digest(file.read_bytes().replace(b"\r\n", b"\n")) for file in files}


def _format_1_digest(video: Path, known: list[str] | None) -> str:
    """Format 1 only sampled large videos, so its digest of one holds only while it is untouched."""
    inside = (f for f in video.glob("[!.]*") if f.suffix.lower() in USUAL_SUFFIXES + OTHER_SUFFIXES)
    files = sorted(inside) if video.is_dir() else [video]
    stamps = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files)]
    if known and known[0] == digest(repr(stamps)):
        return known[1]
    sizes = [(str(file.relative_to(video)), file.stat().st_size) for file in files]
    if len(files) >= 128 or any(size > 4 * 2**20 for _, size in sizes):
        return "unknown"
    return digest(repr(sizes).encode() + b"".join(map(Path.read_bytes, files)))
