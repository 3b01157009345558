"""Describing many videos into a folder, so that the same call goes on where it stopped."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tricd_hf.backends.endpoint.failures import EndpointError
from tricd_hf.data.question import Question
from tricd_hf.decoding.describing import describe
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import binding, locked, refuse_changes
from tricd_hf.evaluation.jobs import Row, failed_row, read_ahead, video_key
from tricd_hf.evaluation.processes import Processes
from tricd_hf.evaluation.report.page import REPORT, write_descriptions_page
from tricd_hf.files import (
    append_journal,
    json_lines,
    read_journal,
    replacing,
    write_json,
    write_text,
)
from tricd_hf.methods.prompt import Prompt
from tricd_hf.progress import track
from tricd_hf.video.picture import preview
from tricd_hf.video.reading import Video

if TYPE_CHECKING:
    from tricd_hf.driver.local_model import LocalModel
    from tricd_hf.evaluation.endpoint import ServedModel

FORMAT_VERSION = 1
RECORD, ROWS = "describe.json", "descriptions.jsonl"


class DescriptionFolder:
    """The settings, a row and a picture for each video, and the page. Videos may be added later."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def prepare(self, settings: Mapping[str, Any]) -> None:
        """Start the folder, or check its settings. They bind once a video is described."""
        record = self.path / RECORD
        if record.exists():
            before = _read_settings(record)
            if any("error" not in row for row in self.gather()):
                refuse_changes(self.path, before, settings)
        elif any(not entry.name.startswith(".") for entry in self.path.iterdir()):
            raise TriCDError(f"{self.path} holds other files. Choose a new or empty --out.")
        write_json(record, {"format_version": FORMAT_VERSION, "settings": settings})

    def add(self, row: Row, picture: bytes | None, shard: int | None) -> None:
        if picture:
            with replacing(self.picture(row["video"])) as scratch:
                scratch.write_bytes(picture)
        append_journal(self.path / (ROWS if shard is None else f".shard{shard}.jsonl"), [row])

    def gather(self) -> list[Row]:
        """Make one file of each video's latest row, in the order of their paths."""
        shards, latest = sorted(self.path.glob(".shard*.jsonl")), {}
        for file in (self.path / ROWS, *shards):
            for row in read_journal(file):
                if not (isinstance(row, dict) and {"video", "text", "claims"} <= set(row)):
                    raise TriCDError(f"{file} has a row that is no description. Delete that line.")
                latest[row["video"]] = row
        rows = [latest[video] for video in sorted(latest)]
        write_text(self.path / ROWS, json_lines(rows))
        for shard in shards:
            shard.unlink()
        return rows

    def picture(self, video: str) -> Path:
        return self.path / "previews" / f"{video_key(_question(video))}.jpg"


def describe_videos(
    videos: Sequence[Path],
    model: "LocalModel | ServedModel",
    prompt: Prompt,
    threshold: float,
    out: Path,
) -> list[Row]:
    """Describe, with the model's one method, the videos that `out` lacks. Returns all its rows.

    A video that failed, or whose file has another size now, is described again.
    """
    (method,) = model.resolvers
    settings = {
        **model.settings.stored(),
        **binding(model.describe(method)),
        "prompt": prompt.question,
        "threshold": threshold,
    }
    processes, folder = Processes(), DescriptionFolder(out)

    def finish() -> list[Row]:
        rows = folder.gather()
        pictures = {row["video"]: folder.picture(row["video"]) for row in rows}
        write_descriptions_page(rows, pictures, settings, out / REPORT)
        return rows

    with ExitStack() as held:

        def begin() -> list[str]:
            held.enter_context(locked(out))
            folder.prepare(settings)
            done = {
                (row["video"], row.get("bytes")) for row in folder.gather() if "error" not in row
            }
            names = dict.fromkeys(os.path.abspath(video) for video in videos)  # noqa: PTH100
            return [name for name in names if (name, _size(name)) not in done]

        pending = processes.share_of(processes.on_main(begin))
        if not (out / RECORD).exists():
            raise TriCDError(f"Process {processes.rank} cannot see {out}. Use a shared folder.")
        results = _described(pending, model, prompt, threshold)
        if processes.is_main and pending:
            results = track(results, "Videos", len(pending))
        for row, picture in results:
            folder.add(row, picture, processes.rank if processes.count > 1 else None)
        return processes.on_main(finish)


def _described(
    names: Sequence[str], model: "LocalModel | ServedModel", prompt: Prompt, threshold: float
) -> Iterator[tuple[Row, bytes | None]]:
    settings, (resolver,) = model.settings, model.resolvers.values()
    assert settings.max_new_tokens is not None
    if names:
        model.open(None)  # A model that cannot load is no fault of one video.
    read = read_ahead(names, lambda name: settings.read_video(_question(name), model.check_video))
    for name, reading in read:
        try:
            video = reading.result()
            answer, checked = describe(
                model.open(video), len(video.frames), prompt, resolver, settings.max_new_tokens,
                threshold,
            )  # fmt: skip
        except EndpointError:
            raise
        except Exception as error:
            reason = failed_row(_question(name), error)["error"]
            yield {"video": name, "text": "", "claims": [], "error": reason}, None
        else:
            row = {"video": name, **checked.to_dict(), "stopped": answer.stopped}
            yield row | {"bytes": _size(name)}, _picture(video)


def _question(video: str) -> Question:
    return Question(id=video, question="", answer="", video=Path(video))


def _size(video: str) -> int | None:
    return Path(video).stat().st_size if Path(video).is_file() else None


def _picture(video: Video) -> bytes:
    return preview({"frames": video.frames}, video.frames, 224 if len(video.frames) <= 4 else 144)


def _read_settings(file: Path) -> dict[str, Any]:
    try:
        record = json.loads(file.read_bytes())
        found, settings = int(record["format_version"]), dict(record["settings"])
    except (ValueError, KeyError, TypeError) as error:
        raise TriCDError(f"{file} is damaged. Choose another --out.") from error
    if found > FORMAT_VERSION:
        raise TriCDError(
            f"{file} has format {found}, and this tricd_hf reads up to {FORMAT_VERSION}. "
            "Upgrade tricd_hf."
        )
    return settings
