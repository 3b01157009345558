"""A user's file of videos and what happens in them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from tricd_hf.data import cells
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import video_path
from tricd_hf.data.tables import read_rows
from tricd_hf.errors import TriCDError, in_row

MAX_CAPTION_LENGTH = 20_000


@dataclass(frozen=True)
class CaptionedClip:
    blank: Question
    """What all questions on this clip share: the video, its part and its domain."""
    caption: str
    file: str = ""
    """The path as it was typed. Several files may share a `video_id`."""

    @property
    def name(self) -> str:
        """The same in every run, unless the caption changes."""
        blank = self.blank
        digest = hashlib.sha256(
            repr((self.file, blank.video_id, blank.start, blank.end, self.caption)).encode()
        )
        return f"{Path(blank.video_id).stem}-{digest.hexdigest()[:12]}"


def read_captions(path: Path) -> list[CaptionedClip]:
    """Rows about the same part of the same video are joined into one caption."""
    clips: dict[tuple, tuple[Question, str, dict[str, None]]] = {}
    for number, row in read_rows(path, ("video", "caption")):
        with in_row(path, number):
            video, listed = cells.text(row["video"]).replace("\\", "/"), row["caption"]
            texts = [
                cells.text(text) for text in (listed if isinstance(listed, list) else [listed])
            ]
            if not video or not any(texts):
                raise TriCDError(
                    "the video or the caption is empty. Fill it in, or delete the row."
                )
            start, end = cells.seconds(row.get("start")), cells.seconds(row.get("end"))
            if end is not None and end <= (start or 0):
                raise TriCDError(f"the end ({end:g} s) is not after the start. Correct it.")
            blank = Question(
                id="",
                question="",
                answer="",
                video=video_path(path.absolute().parent, video),
                video_id=cells.text(row.get("video_id")) or video,
                domain=cells.text(row.get("domain")),
                start=start,
                end=end,
            )
            *_, parts = clips.setdefault((blank.video, start, end), (blank, video, {}))
            parts.update(dict.fromkeys(" ".join(text.split()) for text in texts if text))
            if sum(map(len, parts)) > MAX_CAPTION_LENGTH:
                raise TriCDError(f"the caption is over {MAX_CAPTION_LENGTH:,} characters. Cut it.")
    if not clips:
        raise TriCDError(f"{path} holds no captions. Add rows with video and caption.")
    return [CaptionedClip(blank, " ".join(parts), file) for blank, file, parts in clips.values()]
