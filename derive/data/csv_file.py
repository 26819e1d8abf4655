"""CSV and TSV as people save them: find the table in the file, and take the wanted columns from every row.

A row's number is its line in the file, which is also what a spreadsheet shows.
"""

import csv
import io
import re
import sys
import unicodedata
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ftfy import guess_bytes

from derive.data import doubts
from derive.data.cells import Column, is_number, marks_shown
from derive.errors import DeriveError, file_content

_HEAD_LINES = 500  # the header is looked for in these
_DELIMITERS = "\t;|, "
_POSITION = re.compile(r"[1-9][0-9]{0,2}")
# A spoilt or missing first value must not pass for a header, and so be dropped.
_DATA_LIKE = re.compile(
    r"\W*\d[\W\d]*(\w+[\W\d]*)?|\S+ +-?[\d.,]+|[lo][\d.,]+|[-+]?inf|nan?|n/a|null|none|#\S+!|#n/a|[-?.]", re.I
)


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: list[str]  # empty if the table has none
    start: int  # the number of lines above the data
    first: int  # the line of the first row of data
    above: list[tuple[int, list[str]]]  # the rows above the header
    rows: list[list[str]]  # the first rows of data
    row_names: bool = False  # each row starts with a name that has no header cell, as R writes, and is no column

    @property
    def width(self) -> int:
        return len(self.header or self.rows[0])

    @property
    def numeric(self) -> list[int]:
        """The columns that hold a digit, and so are more than labels."""
        return [i for i in range(self.width) if any(i < len(row) and re.search(r"\d", row[i]) for row in self.rows)]


@dataclass(frozen=True)
class CsvColumns:
    columns: dict[str, Column]  # by their roles
    first_rows: list[list[str]]  # with all their cells, as is the last row
    last_row: list[str]


def read_csv(
    path: str | Path, wanted: dict[str, str], decimal: str | None = None, header: bool | None = None
) -> CsvColumns:
    """`wanted` gives each role its column: a header, or a position from 1. The path - is standard input.

    The role "x" may be left out if only one other column has numbers. `header` says whether a first row that has
    numbers in it is one.
    """
    if decimal not in (None, "point", "comma"):
        raise DeriveError(f"The decimal mark is 'point' or 'comma', not {decimal!r}.")
    source = "standard input" if path == "-" else str(path)
    lines = _open(sys.stdin.buffer.read() if path == "-" else file_content(path), source)
    layout = _find_table(list(islice(lines, _HEAD_LINES)), wanted, decimal, source)
    layout = _with_numeric_header(layout, header, source)
    positions = _positions(layout, wanted, source)
    lines.seek(0)
    places, empty, cells, last = _take(islice(lines, layout.start, None), layout, list(positions.values()), source)
    if label := doubts.summary_label(last):
        raise DeriveError(f"{source}, row {places[-1]}: {label!r} marks a summary, not an observation. Delete the row.")
    shown = marks_shown(cell for row in layout.rows for cell in row)
    likely = tuple(sorted(shown)) or ("comma" if layout.delimiter == ";" else "point",)
    names = [layout.header[i].strip() if layout.header else str(i + 1) for i in positions.values()]
    columns = {
        role: Column(name, taken, places, source, decimal, likely, empty)
        for role, name, taken in zip(positions, names, cells, strict=True)
    }
    return CsvColumns(columns, layout.rows[: len(places) - 1], last)


def _open(content: bytes, source: str) -> io.TextIOWrapper:
    text, _ = guess_bytes(content)
    if "\0" in text:
        raise DeriveError(f"{source} is not a text file. Save it as CSV, in UTF-8.")
    # A StringIO would take four bytes for each character.
    return io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), encoding="utf-8-sig", newline="")


def _reader(lines: Any, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=strict)


def _find_table(head: list[str], wanted: dict[str, str], decimal: str | None, source: str) -> _Layout:
    """Try each delimiter. The one that gives the most columns, in both the header and the rows, is the file's."""
    names = {_folded(name) for name in wanted.values() if not _POSITION.fullmatch(name)}
    try:
        layouts = _layouts(head, names) or _layouts(head, set())  # the second serves to say what is there instead
    except csv.Error as error:
        raise DeriveError(f"{source} cannot be read as CSV: {error}.") from None
    if not layouts:
        raise DeriveError(f"{source} has no row of numbers in its first {_HEAD_LINES} lines.")
    layouts = [layout for layout in layouts if layout.row_names] or layouts
    layouts = [layout for layout in layouts if layout.delimiter != " "] or layouts
    best = max(layouts, key=lambda layout: min(layout.width, max(map(len, layout.rows), default=0)))
    unsplit = layouts[0]
    if not best.header and best.delimiter == "," != unsplit.delimiter and wanted.keys() <= {"x"}:
        best = _commas_in_bare_numbers(best, unsplit, wanted.get("x"), decimal, source)
    for line, row in best.above:
        if all(is_number(cell) for cell in row if cell.strip()) and len(row) == best.width and all(row):
            raise DeriveError(f"{source}, row {line}: there are numbers above the header. Move or delete them.")
    if not names and best.rows and not any(map(is_number, best.rows[0])):
        raise DeriveError(
            f"{source}, row {best.first}: {best.rows[0][0].strip()[:40]!r} is not a number, and may not be a header. "
            "Correct it; or, if it is the header, give it with --column."
        )
    return best


def _layouts(head: list[str], names: set[str]) -> list[_Layout]:
    layouts = []
    for delimiter in _DELIMITERS:
        reader = _reader(head, delimiter)
        numbered = [(reader.line_num, row) for row in reader if "".join(row).strip()]
        rows = [row for _, row in numbered]
        first = _below_names(rows, names) if names else _first_numbers(rows)
        if first is not None:
            start, header = numbered[first - 1] if first else (0, [])
            line = numbered[first][0] if first < len(rows) else start + 1
            layout = _Layout(delimiter, header, start, line, numbered[: max(first - 1, 0)], rows[first:])
            if header and layout.rows and _has_row_names(layout, head[line - 1]):
                layout = replace(layout, rows=[row[1:] for row in layout.rows], row_names=True)
            layouts.append(layout)
    return layouts


def _has_row_names(layout: _Layout, first_line: str) -> bool:
    """Every row has one cell too many. Unless it is quoted or ends at a tab, it may be a part of a number."""
    if not all(len(row) == layout.width + 1 and row[-1].strip() for row in layout.rows):
        return False
    names = [row[0] for row in layout.rows]
    return len(set(names)) == len(names) and (first_line.startswith('"') or layout.delimiter == "\t")


def _with_numeric_header(layout: _Layout, header: bool | None, source: str) -> _Layout:
    """Where there is no header of words, but at most a title, the first row of numbers may be one."""
    if not layout.rows or header is False:
        return layout
    first, *below = layout.rows
    if layout.header and (len(first) == 1 or any(map(str.strip, layout.header[1:])) or is_number(layout.header[0])):
        return layout
    if below and (header or doubts.is_pandas_header(first)):
        return replace(layout, header=first, start=layout.first, first=layout.first + 1, rows=below)
    if doubts.may_be_header(first, below):
        raise DeriveError(
            f"{source}, row {layout.first}: {layout.delimiter.join(first)[:40]!r} may be the header, or a row of data. "
            "Say which, with --header yes or --header no."
        )
    return layout


def _below_names(rows: list[list[str]], names: set[str]) -> int | None:
    """The row after the header. A title may repeat the header's word, so the last of a run is the header.

    A name that is a number may be repeated by the data instead, so then it is the first.
    """
    matches = [names <= set(map(_folded, row)) for row in rows] + [False]
    numeric = all(map(is_number, names))
    return next((i + 1 for i in range(len(rows)) if matches[i] and (numeric or not matches[i + 1])), None)


def _first_numbers(rows: list[list[str]]) -> int | None:
    first = next((i for i, row in enumerate(rows) if any(map(is_number, row))), None)
    while first and all(_DATA_LIKE.fullmatch(cell.strip()) for cell in rows[first - 1] if cell.strip()):
        first -= 1
    return first


def _commas_in_bare_numbers(
    split: _Layout, unsplit: _Layout, column: str | None, decimal: str | None, source: str
) -> _Layout:
    """With no header, 3,5 is one number or two. It is one if some row has no comma, or a cell such as 05."""
    if column == "2" or unsplit.header or not all(is_number(row[0]) for row in unsplit.rows):
        return split
    if decimal == "comma" or any(len(row) == 1 or re.fullmatch(r"0\d+", row[1]) for row in split.rows):
        return unsplit
    if decimal is None:
        raise DeriveError(
            f"{source} has no header, and {unsplit.rows[0][0]!r} may be one number or two. Give --decimal comma "
            "for one, or --decimal point and --column 1 for two."
        )
    return split


def _positions(layout: _Layout, wanted: dict[str, str], source: str) -> dict[str, int]:
    if not layout.header and len(layout.numeric) == 1 and not _POSITION.fullmatch(wanted.get("x", "")):
        wanted = {role: name for role, name in wanted.items() if role != "x"}  # a bare column has every name
    positions = {role: _position(layout, role, name, source) for role, name in wanted.items()}
    if "x" not in positions:
        others = [i for i in layout.numeric if i not in positions.values()]
        if len(others) != 1:
            raise DeriveError(f"Choose the column of observations with --column. {_columns_of(layout, source)}")
        positions["x"] = others[0]
    measured = [position for role, position in positions.items() if role not in ("by", "sample")]
    if len(set(measured)) < len(measured):
        raise DeriveError("The observations, their events, counts, ends and covariates must be in different columns.")
    return positions


def _position(layout: _Layout, role: str, name: str, source: str) -> int:
    if _POSITION.fullmatch(name) and int(name) <= layout.width:
        return int(name) - 1
    header = [cell.strip() for cell in layout.header]
    found = [i for i, cell in enumerate(header) if cell == name]
    found = found or [i for i, cell in enumerate(header) if _folded(cell) == _folded(name)]
    if not found:
        raise DeriveError(f"{doubts.no_column(role, name, header)} {_columns_of(layout, source)}")
    if len(found) > 1:
        numbers = " or ".join(str(i + 1) for i in found)
        raise DeriveError(f"{source}, row {layout.start}: several columns are called {name!r}. Choose {numbers}.")
    return found[0]


def _columns_of(layout: _Layout, source: str) -> str:
    if layout.header:
        return f"The header of {source}, in row {layout.start}, has {', '.join(map(repr, layout.header[:20]))}."
    return f"{source} has no header, so its columns are numbered 1 to {layout.width}."


def _folded(name: str) -> str:
    return re.sub(r"[\s_\ufeff\u200b-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def _take(
    lines: Iterator[str], layout: _Layout, positions: list[int], source: str
) -> tuple[array, int, list[list[str]], list[str]]:
    """Each row's line, the number of empty rows above the last, the cells at `positions`, and the last row."""
    reader = _reader(lines, layout.delimiter, strict=True)
    places, empty, columns = array("q"), array("q"), [(position, list[str]()) for position in positions]
    start, width, first, last = layout.start, layout.width, positions[0], []
    try:
        for row in (row[1:] for row in reader) if layout.row_names else reader:
            if len(row) != width or not row[first].strip():
                if not "".join(row).strip() and (row, width) != ([""], 1):  # that is "", a missing value
                    empty.append(len(places))
                    continue
                if "".join(row[width:]).strip():
                    raise DeriveError(
                        f"{source}, row {start + reader.line_num}: there are {len(row)} cells, but the table has "
                        f"{width} columns. Put quotes around a cell that contains {layout.delimiter!r}."
                    )
                row += [""] * (width - len(row))
            places.append(start + reader.line_num)
            for position, cells in columns:
                cells.append(row[position])
            last = row
    except csv.Error as error:
        line = (places[-1] if places else start) + 1
        raise DeriveError(f"{source}, from row {line}: {error}. Look for a quote that is not closed.") from None
    return places, sum(before < len(places) for before in empty), [cells for _, cells in columns], last
