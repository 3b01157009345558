"""The folder of checked texts that `describe` and `check` write, made to be handed on."""

import csv
import io
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tricd_hf import files, records
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import video_path
from tricd_hf.decoding.checked_text import CheckedText
from tricd_hf.display import counted
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import Job, Row, video_key
from tricd_hf.evaluation.resuming import ResultFolder, jobs_for, refuse_changes
from tricd_hf.evaluation.subtitles import subtitles
from tricd_hf.progress import note

ROWS, REMOVED = "descriptions", "removed"
_CSV_COLUMNS = ("id", "video", "start", "end", "text", "support", "flagged", "error")
_ONLY_THINGS = "Release 0.1.0 wrote this row, and checked only the things in it."
_NOT_CHECKED = "Release 0.1.0 wrote this text. Repeat the command to check it again."
_SCHEMA_BYTES = 10 * 2**20  # `load_dataset` takes each column's type from so much of a file.


class DescriptionFolder(ResultFolder):
    """A row for each text. It is known by its video's content, so that the video may move."""

    record_name, format_version, row_keys = "describe.json", 2, {"video", "text", "claims"}

    @cached_property
    def record(self) -> dict[str, Any]:
        """`settings`, `method`, and the number of rows that are `planned`."""
        record = super().record
        if record["format_version"] > 1:
            return record
        # Format 1 had the method among the settings, from its `name` on.
        both = list(record["settings"].items())
        cut = next((n for n, (key, _) in enumerate(both) if key == "name"), len(both))
        settings, method = dict(both[:cut]), dict(both[cut:])
        method["seed"] = settings.get("seed")
        return {"settings": settings, "method": method, "planned": 0}

    def rows(self) -> list[Row]:
        latest = {row.get("id", row["video"]): row for row in self._journal(ROWS)}
        return [row if "id" in row else self._from_format_1(row) for row in latest.values()]

    def picture(self, row: Row) -> Path:
        return self.path / "previews" / Path(row["preview"]).name

    def counts(self, rows: Sequence[Row]) -> dict[str, int]:
        return {
            "videos": len({row["video"] for row in rows}),
            "texts": len(rows),
            "failed": sum("error" in row for row in rows),
            "flagged": sum(bool(row["flagged"]) for row in rows),
            "not_reached": max(self.record["planned"] - len(rows), 0),
        }

    def tally(self, rows: Sequence[Row]) -> str:
        """The `counts` in words."""
        videos, texts, failed, flagged, left = self.counts(rows).values()
        noun = "description" if self.record["settings"]["prompt"] else "caption"
        rest = f" The run is unfinished: repeat its command to do the other {left:,}." * bool(left)
        about = f"{counted(texts, noun)} of {counted(videos, 'video')}"
        return f"{about}: {flagged:,} flagged, and {failed:,} failed.{rest}"

    def name_of(self, video: Path) -> str:
        """The path from this folder. One that would spell out the user's home begins with ~."""
        real, home, here = video.parent.resolve() / video.name, Path.home(), self.path.resolve()
        if real.is_relative_to(home.resolve()) and not here.is_relative_to(home.resolve()):
            name = "~" / real.relative_to(home.resolve())
        elif (here / (name := Path(os.path.relpath(video, self.path)))).resolve() != real.resolve():
            name = Path(os.path.relpath(real, here))  # The folder lies behind a link.
        return os.fsencode(name.as_posix()).decode(errors="backslashreplace")

    def plan(
        self, questions: Sequence[Question], settings: Mapping[str, Any], method: Mapping[str, Any]
    ) -> list[Job]:
        """Keep the rows that still hold, move the others to removed.jsonl, and return the rest.

        Args:
            questions: A part of a video each, with the caption to check as its `question`.
            settings: They bind once there is a result. Only `describe` has a `prompt`.
            method: The definition of the method that describes.
        """
        rows = self.rows() if self.is_started else []
        removed = list(self._journal(REMOVED))
        if any(map(_has_text, rows)):
            if bool(self.record["settings"]["prompt"]) != bool(settings["prompt"]):
                raise TriCDError(f"describe and check cannot share {self.path}. Change --out.")
            # The threshold of format 1 was on another scale, and its rows are checked again.
            free = {} if self.record["planned"] else {"threshold": settings["threshold"]}
            if all(claim["time"] is None for row in rows for claim in row["claims"]):
                # Nothing was searched, so the search may be turned off, or get another model.
                free["search_model"] = settings.get("search_model")
                free |= {} if settings.get("may_search") else {"may_search": False}
            refuse_changes(self.path, self.record["settings"] | free, settings)
            self._refuse_other_method(ROWS, self.record["method"], method)
        if settings["prompt"]:
            questions = [*questions, *self._described_earlier(rows, questions)]
            questions.sort(key=lambda question: (question.video_id, question.start or 0))
        digests = self.digests(question.video for question in questions)
        self._planned = [replace(q, extra={"digest": digests[q.video]}) for q in questions]
        made_with = files.json_digest(records.shared([settings, method]))

        def key(row: Row) -> tuple[object, ...]:
            return row["digest"], row["start"], row["end"], settings["prompt"] or row["text"]

        spare = [row for row in removed if row["made_with"] == made_with]
        found = {key(row): row for row in (*spare, *rows) if row["digest"] and _has_text(row)}
        heads = [(head(q), key(head(q) | {"text": q.question})) for q in self._planned]
        kept = [_without_old_check(found[own] | names) for names, own in heads if own in found]
        held = set(map(key, (*kept, *spare)))
        if gone := [row for row in rows if _has_text(row) and key(row) not in held]:
            gone = [row | {"made_with": made_with} for row in gone]
            files.append_journal(self.path / f"{REMOVED}.jsonl", gone)
            note(f"Moved {counted(len(gone), 'earlier row')} to {REMOVED}.jsonl.")
        self._save(**records.shared({"settings": settings, "method": method}), planned=len(heads))
        self._rewrite(ROWS, ({k: v for k, v in row.items() if k != "made_with"} for row in kept))
        for video in subtitles(rows).keys() - subtitles(kept).keys():
            (self.path / "subtitles" / f"{Path(video).stem}.vtt").unlink(missing_ok=True)
        by_id = {row["id"]: row for row in kept}
        done = {row["id"] for row in kept if "error" not in row}
        return jobs_for([_to_do(q, by_id.get(q.id)) for q in self._planned], {ROWS: done}, rows)

    def gather(self) -> list[Row]:
        """Write the rows in their planned order, and the CSV and the subtitles beside them."""
        by_id = {row["id"]: row for row in self.rows()}
        rows = [by_id[question.id] for question in self._planned if question.id in by_id]
        self._rewrite(ROWS, _with_types_first(rows))
        files.write_text(self.path / f"{ROWS}.csv", _spreadsheet(rows))
        tracks = subtitles(rows) if self.record["settings"]["prompt"] else {}
        stems = [Path(video).stem.casefold() for video in tracks]
        for video, track in tracks.items():
            stem = Path(video).stem
            stem += f"-{files.json_digest(video)[:6]}" * (stems.count(stem.casefold()) > 1)
            files.write_text(self.path / "subtitles" / f"{stem}.vtt", track)
        return rows

    def _described_earlier(self, rows: list[Row], named: Sequence[Question]) -> list[Question]:
        """Videos that an earlier command named stay, as long as they are there and unchanged."""
        taken = {question.video_id for question in named}
        others = [row for row in rows if row["video"] not in taken and row["digest"]]
        paths = [video_path(self.path.absolute(), row["video"]) for row in others]
        digests = self.digests(paths)
        return [
            Question(row["id"], "", "", path, row["video"], start=row["start"], end=row["end"])
            for row, path in zip(others, paths, strict=True)
            if digests[path] == row["digest"]
        ]

    def _shards(self, name: str) -> list[Path]:
        """Those of format 1 had no name."""
        return sorted(self.path.glob(".*shard*.jsonl")) if name == ROWS else []

    def _from_format_1(self, old: Row) -> Row:
        """Its rows had an absolute path, and of the video's content only the size."""
        video, digest = Path(old["video"]), None
        name = self.name_of(video) if video.exists() else video.name
        row = {"id": name, "video": name, "start": None, "end": None}
        if "error" in old:
            return failure(row | {"digest": None}, None, old["error"].replace(str(video), name))
        preview = f"previews/{video_key(Question('', '', '', video))}.jpg"
        with suppress(OSError):  # The picture's time tells when the video was read.
            stat, read_at = video.stat(), (self.path / preview).stat().st_mtime
            if stat.st_size == old.get("bytes") and stat.st_ctime <= read_at:
                digest = self.digests([video])[video]
        checked = replace(CheckedText.from_dict(old), notes=(_ONLY_THINGS,))
        return result(row | {"digest": digest}, checked, preview) | {"stopped": old["stopped"]}


def head(question: Question) -> Row:
    """The keys that say what a row is about."""
    part = {"start": question.start, "end": question.end}
    return {"id": question.id, "video": question.video_id, **part, **question.extra}


def result(names: Row, checked: CheckedText, preview: str) -> Row:
    return names | checked.to_dict() | {"flagged": bool(checked.flagged), "preview": preview}


def failure(names: Row, text: str | None, error: str) -> Row:
    """Its nulls keep it from being taken for an empty text, or for one that passed."""
    return names | {"text": text, "claims": [], "support": None, "flagged": None, "error": error}


def _has_text(row: Row) -> bool:
    """A description whose check failed keeps its text, and `stopped`, to be checked next time."""
    return "error" not in row or "stopped" in row


def _without_old_check(row: Row) -> Row:
    """The supports of format 1 have another scale, so they never stand beside new ones."""
    if _ONLY_THINGS not in row.get("notes", ()):
        return row
    names = {key: row[key] for key in ("id", "video", "start", "end", "digest", "stopped")}
    return failure(names, row["text"], _NOT_CHECKED)


def _to_do(question: Question, row: Row | None) -> Question:
    """A description that was written earlier is only checked."""
    if not (row and "stopped" in row):
        return question
    extra = {**question.extra, "stopped": row["stopped"]}
    return replace(question, question=row["text"], extra=extra)


def _with_types_first(rows: list[Row]) -> list[Row]:
    """In a large file, the first row with a value in each column moves to the top."""
    if len(files.json_lines(rows).encode()) < _SCHEMA_BYTES:
        return rows
    first: dict[tuple[bool, str], str] = {}
    for row in rows:
        for part in (row, *row["claims"]):
            for key in (key for key, value in part.items() if value not in (None, [])):
                first.setdefault((part is row, key), row["id"])
    leading = set(first.values())
    return sorted(rows, key=lambda row: row["id"] not in leading)


def _spreadsheet(rows: Sequence[Row]) -> str:
    """CSV that Excel opens as UTF-8. An apostrophe keeps a text from being run as a formula."""

    def cell(value: object) -> object:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*_CSV_COLUMNS, "flagged_words"])
    for row in rows:
        words = "; ".join(claim["text"] for claim in row["claims"] if claim["flagged"])
        writer.writerow(map(cell, [*map(row.get, _CSV_COLUMNS), words]))
    return f"\ufeff{text.getvalue()}"
