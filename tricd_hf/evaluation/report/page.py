"""Reports as single HTML files, which run no script and load nothing but a video that is played."""

import base64
import io
import json
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from tricd_hf.decoding.checked_text import CheckedText
from tricd_hf.display import counted, percent
from tricd_hf.evaluation.description_folder import DescriptionFolder
from tricd_hf.evaluation.jobs import Row
from tricd_hf.evaluation.report import descriptions, several, tables
from tricd_hf.evaluation.report.summary import Summary
from tricd_hf.evaluation.subtitles import subtitles
from tricd_hf.files import refuse_existing, write_text
from tricd_hf.records import shared
from tricd_hf.scoring.verdicts import Figures, direction

MOST_TEXTS, MOST_FRAMES = 2_000, 2_400
_SIGNATURE = b'<meta name="generator" content="tricd_hf">'


def write_page(summaries: Sequence[Summary], path: Path, overwrite: bool = False) -> None:
    """One run's report, or several runs side by side. It replaces only a report unasked."""
    shown = shared(list(summaries))
    if len(shown) == 1:
        _write("run.html", path, overwrite, **shown[0], summary=shown[0])
    else:
        _write("models.html", path, overwrite, summaries=shown)


def write_descriptions_page(
    folder: DescriptionFolder, rows: Sequence[Row], path: Path, overwrite: bool = False
) -> None:
    """Each text of a description folder beside its frames, the most doubtful first."""
    texts = [row for row in rows if "error" not in row]
    texts.sort(key=lambda row: (not row["flagged"], row["support"] is None, row["support"]))
    _write(
        "descriptions.html", path, overwrite, **shared(folder.record), folder=folder, rows=rows,
        texts=texts[:MOST_TEXTS], most_frames=MOST_FRAMES, subtitles=subtitles,
        checked=CheckedText.from_dict,
        base=Path(os.path.relpath(folder.path, path.parent)).as_posix(),
    )  # fmt: skip


def _write(template: str, path: Path, overwrite: bool, **values: Any) -> None:
    refuse_existing(path, overwrite or (path.is_file() and _SIGNATURE in path.read_bytes()[:1024]))
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    environment.filters |= {"percent": percent, "counted": counted, "direction": direction}
    environment.globals |= {"tables": tables, "several": several, "wording": descriptions}
    environment.globals |= {"axis": _axis, "frames_of": _frames_of}
    write_text(path, environment.get_template(template).render(values))


def _axis(figures: Iterable[Figures], *marks: float) -> list[int]:
    """Round ticks, in points, that cover the intervals and the marks."""
    values = [100 * x for f in figures for x in (*f["interval"], *marks)]
    low, high = min(values), max(values)
    step = next(step for step in (1, 2, 5, 10, 20, 50) if high - low <= 5 * step)
    first = math.floor(low / step)
    return [step * n for n in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _frames_of(preview: str | Path) -> dict[str, Any]:
    """A stored picture's `times`, and its `rows` of base64 JPEGs. An older one stays `whole`."""

    def encoded(picture: Image.Image) -> str:
        picture.save(file := io.BytesIO(), "JPEG")
        return base64.b64encode(file.getvalue()).decode()

    try:
        with Image.open(preview, formats=["JPEG"]) as sheet:
            if "comment" not in sheet.info:
                return {"whole": encoded(sheet)}
            layout = json.loads(sheet.info["comment"])
            width, height = layout["size"]
            frames = (
                encoded(sheet.crop((x, y, x + width, y + height)))
                for y in range(0, sheet.height, height)
                for x in range(0, sheet.width, width)
            )
            rows = {name: [next(frames) for _ in range(n)] for name, n in layout["rows"].items()}
            return layout | {"rows": rows}
    except (OSError, ValueError):
        return {}
