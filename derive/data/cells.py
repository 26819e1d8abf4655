"""A column's cells read as numbers. One decimal mark serves the whole column, and a doubtful one is not guessed."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from derive.errors import DeriveError

MAX_CELL_LENGTH = 100
_SPACES = " '\u2019\u00a0\u202f\u2009"  # these only ever separate thousands
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and the other one, which separates thousands
_NUMBERS = {
    style: re.compile(
        rf"\s*[-+\u2212]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_SPACES}][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"(?:[eE][-+\u2212]?[0-9]{1,4})?\s*"
    )
    for style, (mark, other) in _MARKS.items()
}
_PLAIN = re.compile(r"[-+0-9.eE\0]*")


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]
    places: Sequence[int]  # each cell's line in the file, or its index in the sequence
    source: str | None = None  # the file's name
    decimal: str | None = None  # "point" or "comma", if the user has said
    likely: tuple[str, ...] = ("point",)  # the marks that the rest of the file leaves open
    empty_rows: int = 0  # passed over, among the rows of data

    def fault(self, index: int, cause: str) -> DeriveError:
        place, cell = self.places[index], self.cells[index].strip()
        where = f"{self.source}, row {place}, column {self.name!r}" if self.source else f"{self.name}[{place}]"
        if not cell:
            return DeriveError(f"{where}: the cell is empty. Fill it in, or delete the row.")
        return DeriveError(f"{where}: {cell[:40]!r} {cause}.")


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    readings = ([style for style, pattern in _NUMBERS.items() if pattern.fullmatch(cell)] for cell in cells)
    return {styles[0] for styles in readings if len(styles) == 1}


def read_numbers(column: Column) -> tuple[list[str], np.ndarray]:
    """Each cell as plain decimal text, and as a float."""
    cells = column.cells
    if max(map(len, cells), default=0) > MAX_CELL_LENGTH:
        index = next(i for i, cell in enumerate(cells) if len(cell) > MAX_CELL_LENGTH)
        raise column.fault(index, f"is longer than a number may be ({MAX_CELL_LENGTH} characters)")
    style = column.decimal or _decimal_mark(column)
    if not all(map(_NUMBERS[style].fullmatch, cells)):
        index = next(i for i, cell in enumerate(cells) if not _NUMBERS[style].fullmatch(cell))
        raise column.fault(index, _why_not_a_number(cells[index], style))
    text = "\0".join(cells)
    if style == "comma" or not _PLAIN.fullmatch(text):
        mark, other = _MARKS[style]
        cells = text.translate(str.maketrans(f"{mark}\u2212", ".-", other + _SPACES)).split("\0") if cells else []
    floats = np.fromiter(map(float, cells), float, len(cells))
    for index in np.flatnonzero((abs(floats) < 1e-300) | (abs(floats) > 1e300)).tolist():
        if cells[index].lower().partition("e")[0].strip().strip("+-0."):
            raise column.fault(index, "is outside the sizes that can be read, 1e-300 to 1e300")
    return cells, floats


def _decimal_mark(column: Column) -> str:
    """The mark of the first cell that shows one. Cells such as 1,234 show none, and the rest of the file decides."""
    doubtful = None
    for index, cell in enumerate(column.cells):
        if "." in cell or "," in cell:
            if shown := marks_shown([cell]):
                return shown.pop()
            if doubtful is None and is_number(cell):
                doubtful = index
    if doubtful is None:
        return "point"
    cell = column.cells[doubtful]
    style = "comma" if "," in cell else "point"
    if column.likely == (style,):
        return style
    raise column.fault(
        doubtful, "may hold a decimal mark or a thousands separator. Say which, with --decimal point or --decimal comma"
    )


def _why_not_a_number(cell: str, style: str) -> str:
    if is_number(cell):
        return f"is not a number with a decimal {style}, which is the mark of this column"
    if is_number(cell.strip().rstrip("+*").lstrip(">")):
        return "is not a number. Mark censored times with 0 in a column of their own, and name it with --event"
    return "is not a number. Correct it, or delete the row"
