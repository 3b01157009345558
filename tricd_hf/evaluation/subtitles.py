"""The descriptions of a video's stretches, as WebVTT."""

import html
from collections.abc import Iterable

from tricd_hf.evaluation.jobs import Row


def subtitles(rows: Iterable[Row]) -> dict[str, str]:
    """The track of each video that has a described stretch."""
    tracks: dict[str, str] = {}
    stretches = [row for row in rows if row["end"] is not None and row["text"]]
    for row in sorted(stretches, key=lambda row: row["start"] or 0):
        # An empty line would end the cue, and "<" would open a tag.
        text = html.escape(" ".join(row["text"].split()), quote=False)
        cue = f"\n{_clock(row['start'] or 0)} --> {_clock(row['end'])}\n{text}\n"
        tracks[row["video"]] = tracks.get(row["video"], "WEBVTT\n") + cue
    return tracks


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
