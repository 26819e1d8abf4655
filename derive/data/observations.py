"""Observations, checked cell by cell, from a file's columns or from Python's sequences."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from derive.data.cells import Column, read_numbers
from derive.errors import DeriveError

MAX_COUNT = 10**15
_EVENTS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Observations:
    """Parallel arrays, with one entry for each row."""

    column: Column  # where the values came from
    rows: np.ndarray  # positions in that column
    exact: np.ndarray  # decimal text, which keeps every digit
    values: np.ndarray  # the nearest floats
    failed: np.ndarray  # False where right-censored
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def size(self) -> int:
        return sum(self.counts.tolist())

    @cached_property
    def censored(self) -> "Observations":
        return self.select(~self.failed)

    def select(self, chosen: np.ndarray) -> "Observations":
        if chosen.all():
            return self
        arrays = ("rows", "exact", "values", "failed", "counts")
        return replace(self, **{name: getattr(self, name)[chosen] for name in arrays})

    def fault(self, index: int, cause: str) -> DeriveError:
        return self.column.fault(self.rows[index], cause)


def from_columns(values: Column, event: Column | None = None, count: Column | None = None) -> Observations:
    length = len(values.cells)
    for other in (event, count):
        if other and len(other.cells) != length:
            raise DeriveError(f"There are {length} observations, but {other.name} has {len(other.cells)} entries.")
    exact, floats = read_numbers(values)
    observations = Observations(
        column=values,
        rows=np.arange(length),
        exact=np.array(exact, dtype=object),
        values=floats,
        failed=_events(event) if event else np.ones(length, dtype=bool),
        counts=_counts(count) if count else np.ones(length, dtype=np.int64),
    )
    observations = observations.select(observations.counts > 0)
    if not len(observations):
        raise DeriveError(f"There are no observations in {values.source or values.name}.")
    return observations


def from_sequences(data: Any, event: Any = None, count: Any = None) -> Observations:
    """A float stands for its shortest decimal, so 0.1 is a tenth, as it is in a file."""
    indexes = [sequence.index for sequence in (data, event, count) if hasattr(sequence, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise DeriveError("The pandas columns have different indexes, so their rows may not match. Align them first.")
    return from_columns(
        _column("data", data),
        None if event is None else _column("event", event),
        None if count is None else _column("count", count),
    )


def _column(name: str, sequence: Any) -> Column:
    if isinstance(sequence, str | Mapping | set) or not isinstance(sequence, Iterable):
        raise DeriveError(f"{name} must be a list, an array or a pandas column, not a {type(sequence).__name__}.")
    if getattr(sequence, "ndim", 1) != 1:
        raise DeriveError(f"{name} must have one dimension, not {getattr(sequence, 'ndim', 1)}. Choose one column.")
    items = sequence.tolist() if hasattr(sequence, "tolist") else sequence
    cells = [str(int(item) if isinstance(item, bool) else item) for item in items]
    return Column(name, cells, range(len(cells)), decimal="point")


def _events(column: Column) -> np.ndarray:
    meanings = {}
    for cell in dict.fromkeys(column.cells):
        whole, _, fraction = cell.strip().lower().replace(",", ".").partition(".")
        if whole not in _EVENTS or fraction.strip("0"):
            cause = "is not an event. Use 1 for a failure and 0 for a right-censored time"
            raise column.fault(column.cells.index(cell), cause)
        meanings[cell] = _EVENTS[whole]
    return _mapped(column.cells, meanings, bool)


def _counts(column: Column) -> np.ndarray:
    exact, _ = read_numbers(column)
    meanings = {}
    for cell in dict.fromkeys(exact):
        number = Decimal(cell)
        if not 0 <= number <= MAX_COUNT or number != int(number):
            raise column.fault(exact.index(cell), "is not a frequency: a whole number from 0 to 1e15")
        meanings[cell] = int(number)
    return _mapped(exact, meanings, np.int64)


def _mapped(cells: Sequence[str], meanings: Mapping[str, int], dtype: type) -> np.ndarray:
    return np.fromiter(map(meanings.__getitem__, cells), dtype, len(cells))
