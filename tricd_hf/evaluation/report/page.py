"""Reports as single HTML files, which load nothing and run no script."""

import base64
import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from os.path import commonprefix
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tricd_hf.display import counted, percent
from tricd_hf.evaluation.report import several, tables
from tricd_hf.evaluation.report.coverage import calibration_tables
from tricd_hf.evaluation.report.descriptions import description_tables, pieces
from tricd_hf.evaluation.report.groups import category_tables, rule_tables
from tricd_hf.evaluation.report.summary import Summary
from tricd_hf.evaluation.report.verdict import Figures, direction
from tricd_hf.files import refuse_existing, write_text

REPORT = "report.html"
MOST_PICTURE_BYTES = 250_000
MOST_DESCRIPTIONS = 2_000
_SIGNATURE = '<meta name="generator" content="tricd_hf">'


def write_page(summaries: Sequence[Summary], path: Path, overwrite: bool = False) -> None:
    """One run's report, or several runs side by side. It replaces only a report unasked."""
    refuse_existing(path, overwrite or _is_report(path))
    environment = _environment()
    if len(summaries) == 1:
        text = environment.get_template("run.html").render(summaries[0], summary=summaries[0])
    else:
        text = environment.get_template("models.html").render(summaries=summaries)
    write_text(path, text)


def write_descriptions_page(
    rows: Sequence[Mapping[str, Any]],
    pictures: Mapping[str, Path],
    settings: Mapping[str, Any],
    path: Path,
) -> None:
    """The page of `tricd describe`: each video's frames and text, failures and flags first."""
    from tricd_hf.decoding.checked_text import CheckedText

    refuse_existing(path, _is_report(path))
    texts = [None if "error" in row else CheckedText.from_dict(row) for row in rows]
    pairs = sorted(
        zip(rows, texts, strict=True), key=lambda p: (bool(p[1]), not (p[1] and p[1].flagged))
    )
    folder = commonprefix([row["video"] for row in rows]).rpartition(os.sep)  # noqa: RUF071
    text = (
        _environment()
        .get_template("descriptions.html")
        .render(
            videos=[
                (row, checked, checked and _picture(str(pictures[row["video"]])))
                for row, checked in pairs[:MOST_DESCRIPTIONS]
            ],
            total=len(rows),
            failed=texts.count(None),
            flagged=sum(bool(checked and checked.flagged) for checked in texts),
            root="".join(folder[:2]),
            settings=settings,
        )
    )
    write_text(path, text)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "counted": counted,
        "direction": direction,
        "setting": _setting,
    }
    environment.globals |= {
        "tables": tables,
        "several": several,
        "axis": _axis,
        "picture": _picture,
    }
    for each in (calibration_tables, category_tables, description_tables, pieces, rule_tables):
        environment.globals[each.__name__] = each
    return environment


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _SIGNATURE.encode() in file.read(1024)


def _axis(figures: Iterable[Figures], *marks: float) -> list[int]:
    """Round ticks, in points, that cover the intervals and the marks."""
    values = [100 * x for f in figures for x in (*f["interval"], *marks)]
    low, high = min(values), max(values)
    step = next(step for step in (1, 2, 5, 10, 20, 50) if high - low <= 5 * step)
    first = math.floor(low / step)
    return [step * n for n in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _picture(preview: str) -> str | None:
    path = Path(preview)
    if not path.is_file() or path.stat().st_size > MOST_PICTURE_BYTES:
        return None
    return f"data:image/jpeg;base64,{base64.b64encode(path.read_bytes()).decode()}"


def _setting(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
