"""A user's file of videos and what happens in them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from tricd_hf.authoring import marks
from tricd_hf.data import cells
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import video_path
from tricd_hf.data.tables import read_rows
from tricd_hf.errors import TriCDError, in_row
from tricd_hf.files import digest

MAX_CAPTION_LENGTH = 20_000


def read_clips(path: Path) -> list[Question]:
    """For each clip, what all questions on it share: the video, its part, domain and caption.

    Rows about the same part of the same video are joined into one caption. Until a clip is
    `named`, its id is the path as it was typed.
    """
    clips: dict[tuple, Question] = {}
    texts: dict[tuple, dict[str, None]] = defaultdict(dict)
    for number, row in read_rows(path, ("video", "caption")):
        with in_row(path, number):
            typed, cell = cells.text(row["video"]).replace("\\", "/"), row["caption"]
            listed = [cells.text(text) for text in (cell if isinstance(cell, list) else [cell])]
            if not typed or not any(listed):
                raise TriCDError(
                    "the video or the caption is empty. Fill it in, or delete the row."
                )
            start, end = cells.seconds(row.get("start")), cells.seconds(row.get("end"))
            if end is not None and end <= (start or 0):
                raise TriCDError(f"the end ({end:g} s) is not after the start. Correct it.")
            video = video_path(path.absolute().parent, typed)
            name, domain = cells.text(row.get("video_id")) or typed, cells.text(row.get("domain"))
            blank = Question(typed, "", "", video, name, domain=domain, start=start, end=end)
            clips.setdefault(key := (video, start, end), blank)
            texts[key].update(dict.fromkeys(" ".join(text.split()) for text in listed if text))
            if sum(map(len, texts[key])) > MAX_CAPTION_LENGTH:
                raise TriCDError(f"the caption is over {MAX_CAPTION_LENGTH:,} characters. Cut it.")
    if not clips:
        raise TriCDError(f"{path} holds no captions. Add rows with video and caption.")
    return [replace(clips[key], extra={marks.CAPTION: " ".join(texts[key])}) for key in clips]


def named(clips: Iterable[Question], begun: Iterable[str] = ()) -> list[Question]:
    """The clips with ids that are the same in every run, unless a caption changes.

    Accents may be saved with their letters (NFC) or after them (NFD). The first form names a
    clip, unless the ids of `begun` questions show that an older run took another.
    """
    known = {question.rpartition("-")[0] for question in begun}

    def name(clip: Question) -> str:
        caption = clip.extra[marks.CAPTION]
        forms = normalize("NFC", caption), caption, normalize("NFD", caption)
        # Several files may share a `video_id`.
        texts = (repr((clip.id, clip.video_id, clip.start, clip.end, form)) for form in forms)
        names = [f"{Path(clip.video_id).stem}-{digest(text, 12)}" for text in texts]
        return next(filter(known.__contains__, names), names[0])

    return [replace(clip, id=name(clip)) for clip in clips]
