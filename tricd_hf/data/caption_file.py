"""Users' tables of videos and captions."""

import re
from functools import cache
from pathlib import Path

from tricd_hf.data import cells
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import video_path
from tricd_hf.data.tables import claim_id, read_rows
from tricd_hf.errors import TriCDError, in_row
from tricd_hf.progress import note

_VIDEO = ("video", "video_name", "video_path", "file_name", "image", "video_id")
_CAPTION = re.compile(r"(text|caption|sentence)(s|_?\d+)?")


def read_captions(path: Path, start: float | None, end: float | None) -> list[Question]:
    """Each caption as the `question` on its video. A row may list several, or number columns.

    `start` and `end` serve the rows that have none of their own.
    """
    captions: list[Question] = []
    seen: dict[str, int] = {}
    locate = cache(lambda cell: video_path(path.absolute().parent, cell))
    texts_in = "text|caption|sentence|texts|captions|sentences|caption_1|caption1"
    rows, unused = read_rows(path, ("|".join(_VIDEO), texts_in)), set[str]()
    for count, (number, row) in enumerate(rows, start=1):
        with in_row(path, number):
            column = next(name for name in _VIDEO if name in row)
            unused |= row.keys() - {column, "id", "start", "end"}
            row[column] = cells.file_name(row[column])
            video, texts = locate(cells.filled(row, column)), list[str]()
            for cell in (row[name] for name in row if _CAPTION.fullmatch(name)):
                listed = cells.structure(cell)
                texts += filter(None, map(cells.text, listed if type(listed) is list else [cell]))
            first, last = cells.seconds(row.get("start")), cells.seconds(row.get("end"))
            first, last = (start, end) if first is last is None else (first, last)
            for place, text in enumerate(texts or [""], start=1):
                name = (cells.text(row.get("id")) or str(count)) + f"#{place}" * (len(texts) > 1)
                claim_id(seen, name, number)
                captions.append(Question(name, text, "", video, start=first, end=last))
    if not captions:
        raise TriCDError(f"{path} holds no captions. Add rows with video and text.")
    if names := sorted(name for name in unused if name and not _CAPTION.fullmatch(name)):
        note(
            f"Columns not read: {', '.join(names)}. Those read are video, text, id, start and end."
        )
    return captions
