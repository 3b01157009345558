"""Rows from a table in any format that people save: the one place that reads their files."""

import csv
import datetime
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from tricd_hf.errors import MissingFileError, TriCDError, row_error
from tricd_hf.files import read_text
from tricd_hf.records import distinct

MAX_BYTES = 2**30
MAX_ROWS = 2_000_000
HEADER_SEARCH_ROWS = 50

Required = tuple[str, ...]
NumberedRows = Iterator[tuple[int, dict[str, Any]]]
Grid = Iterator[tuple[int, list[str]]]


def read_rows(path: str | Path, required: Required) -> NumberedRows:
    """Yield each row that is not empty, after the number that an editor shows beside it.

    Column names come in lower case, with `_` for spaces and hyphens, and every row has those
    in `required`, where "a|b" asks for either. Cells of CSV, TSV and xlsx are text; JSON and
    Parquet give JSON values.
    """
    path = Path(path)
    if not path.exists():
        raise MissingFileError(f"{path} does not exist. Check the path.")
    read = READERS.get(path.suffix.lower())
    if read is None or path.is_dir():
        raise TriCDError(f"{path} is not a table. Give a file that ends in {', '.join(READERS)}.")
    too_large = f"{path} is over the limit of 1 GiB or {MAX_ROWS:,} rows. Split it."
    if path.stat().st_size > MAX_BYTES:
        raise TriCDError(too_large)
    for count, (number, row) in enumerate(read(path, required)):
        if count == MAX_ROWS:
            raise TriCDError(too_large)
        if all(value in (None, "", []) for value in row.values()):
            continue
        if absent := _absent(required, tuple(row)):
            problem = f"it has no {', '.join(absent)}. It has: {', '.join(row)}."
            raise row_error(path, number, problem)
        yield number, row


@lru_cache(maxsize=1024)
def _absent(required: tuple[str, ...], titles: tuple[str, ...]) -> tuple[str, ...]:
    """The required columns that are not among `titles`, each by its first name."""
    given = set(map(column_name, titles))
    return tuple(name.split("|")[0] for name in required if given.isdisjoint(name.split("|")))


def claim_id(seen: dict[str, int], name: str, number: int) -> None:
    """Note in `seen` that this row has the id, which no earlier row may have."""
    if name in seen:
        raise TriCDError(f"duplicate id {name!r}, first used in row {seen[name]}. Keep one.")
    seen[name] = number


@lru_cache(maxsize=1024)
def column_name(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.lstrip("\ufeff").strip().lower())


# pandas writes an empty cell as NaN.
_JSON = json.JSONDecoder(object_pairs_hook=distinct, parse_constant=lambda _: None)
# A list, or an object whose first line leaves a bracket open for the lines below.
_DOCUMENT = re.compile(r"\s*(?:\[|\{(?:[^\r\n]*[\[{,])?[ \t]*[\r\n])")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def without_surrogates(value: Any, source: str) -> Any:
    """Replace half an emoji, which an escape in `source` can spell but no file can store."""
    if not _SURROGATE_ESCAPE.search(source):
        return value
    return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False)))


def _named(path: Path, number: int, cells: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    try:
        return distinct([(column_name(name), value) for name, value in cells])
    except ValueError as error:
        raise row_error(path, number, f"{error}. Rename or remove one.") from error


def _decode(path: Path, text: str, line: int) -> Any:
    try:
        return without_surrogates(_JSON.decode(text), text)
    except json.JSONDecodeError as error:
        problem = f"broken JSON at column {error.colno} ({error.msg}). Mend or delete the line."
        raise row_error(path, line + error.lineno - 1, problem) from error
    except (ValueError, RecursionError) as error:
        raise row_error(path, line, f"broken JSON: {error}.") from error


def _json_rows(path: Path, required: Required) -> NumberedRows:
    """Either suffix may hold either layout: `Dataset.to_json` writes lines into a .json file."""
    text = read_text(path)
    is_document = _DOCUMENT.match(text)
    for line, source in enumerate([text] if is_document else re.split(r"\r\n?|\n", text), start=1):
        records = _records(_decode(path, source, line), required) if source.strip() else []
        for place, record in enumerate(records, start=1):
            number = place if is_document else line
            if not isinstance(record, dict):
                raise row_error(path, number, 'a row must be an object, such as {"id": ...}.')
            yield number, _named(path, number, record.items())


def _records(value: Any, required: Required) -> list[Any]:
    """The rows in a list, in a wrapper such as {"questions": [...]}, or the one row itself."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    # A wrapper may have a key such as "text", so a column's other names count only together.
    is_row = required and not _absent(required, tuple(value))
    if is_row or any(column_name(key) in _absent(required, ()) for key in value):
        return [value]
    tables = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return tables[0] if len(tables) == 1 else [value]


def _parquet_rows(path: Path, required: Required) -> NumberedRows:
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(batch_size=4096)
        records = (record for batch in batches for record in batch.to_pylist())
        for number, record in enumerate(records, start=1):
            row = _JSON.decode(json.dumps(record, default=str))
            yield number, _named(path, number, row.items())
    except pyarrow.ArrowException as error:
        raise TriCDError(f"{path} is not a whole Parquet file. Save it again.") from error


def _csv_rows(path: Path, required: Required) -> NumberedRows:
    if not (text := read_text(path)).strip():
        return
    csv.field_size_limit(MAX_BYTES)
    top = list(islice(io.StringIO(text, newline=""), HEADER_SEARCH_ROWS))
    # Line by line, so that a stray quote in a title cannot hide the header.
    lines = {
        (number, separator): next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        for number, line in enumerate(top, start=1)
        for separator in ",;\t|"
    }
    headers = _headers(path, required, lines)
    first, separator = min(headers, key=lambda place: (place[0], -len(lines[place])))
    yield from _under_header(path, _csv_grid(path, text, separator, first))


def _csv_grid(path: Path, text: str, separator: str, first: int) -> Grid:
    lines = islice(io.StringIO(text, newline=""), first - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = first
    try:
        for cells in reader:
            yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        problem = 'a quote is out of place. Put the cell in quotes, and write "" for one inside.'
        raise row_error(path, number, problem) from error


def _xlsx_rows(path: Path, required: Required) -> NumberedRows:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise TriCDError(f"{path} is not an Excel workbook. Save it again as .xlsx.") from error
    lines = {
        (number, sheet): cells
        for sheet in book.worksheets
        for number, cells in islice(_sheet_grid(sheet), HEADER_SEARCH_ROWS)
    }
    headers = {sheet: number for number, sheet in reversed(_headers(path, required, lines))}
    if len(headers) > 1:
        titles = ", ".join(sorted(sheet.title for sheet in headers))
        raise TriCDError(f"{path} has such a table on several sheets ({titles}). Keep one a file.")
    ((sheet, first),) = headers.items()
    yield from _under_header(path, islice(_sheet_grid(sheet), first - 1, None))


def _sheet_grid(sheet: Any) -> Grid:
    sheet.reset_dimensions()  # Some programs store a wrong size, which would hide rows.
    return enumerate(([_shown(cell) for cell in row] for row in sheet.iter_rows()), start=1)


def _shown(cell: Any) -> str:
    """The text that was typed into a cell, where Excel made a number of it: 007, 50%, 1:15."""
    if cell.value is None:
        return ""
    if isinstance(cell.value, datetime.time) and cell.number_format in ("h:mm", "hh:mm"):
        return f"{cell.value.hour:0{cell.number_format.count('h')}}:{cell.value.minute:02}"
    if cell.data_type != "n":
        return str(cell.value).removesuffix(" 00:00:00" if cell.is_date else "")
    if cell.number_format.endswith("%"):
        return f"{cell.value * 100:.15g}%"
    digits = str(cell.value) if isinstance(cell.value, int) else f"{cell.value:.15g}"
    return digits.zfill(len(cell.number_format)) if set(cell.number_format) == {"0"} else digits


def _headers(path: Path, required: Required, lines: dict[Any, list[str]]) -> list[Any]:
    """The keys of the lines that name all required columns. It is an error if there is none."""
    absent = {key: len(_absent(required, tuple(cells))) for key, cells in lines.items()}
    if headers := [key for key, cells in lines.items() if any(cells) and not absent[key]]:
        return headers
    nearest = min(lines, key=lambda key: (absent[key], -len(lines[key])), default=None)
    titles = ", ".join(filter(None, lines.get(nearest, [])))
    raise TriCDError(
        f"{path} has no header with the columns {', '.join(_absent(required, ()))}. "
        f"The nearest row has: {titles[:200] or 'nothing'}."
    )


def _under_header(path: Path, grid: Grid) -> NumberedRows:
    """Name the cells after the grid's first row. Columns without a title are left out."""
    number, titles = next(grid)
    names = [column_name(title) for title in titles]
    while not names[-1]:
        names.pop()
    _named(path, number, [(name, None) for name in names if name])
    for number, cells in grid:
        cells = [cell.strip() for cell in cells] + [""] * (len(names) - len(cells))
        if any(cells[len(names) :]):
            problem = "it has more cells than the header. Quote a cell that holds the separator."
            raise row_error(path, number, problem)
        row = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        # Files that were joined repeat their header.
        if any(column_name(cell) != name for name, cell in row.items()):
            yield number, row


READERS: dict[str, Callable[[Path, Required], NumberedRows]] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _json_rows),
    **dict.fromkeys((".csv", ".tsv", ".txt"), _csv_rows),
    ".xlsx": _xlsx_rows,
    ".parquet": _parquet_rows,
}
