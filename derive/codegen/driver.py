"""How a generated NumPy module evaluates a formula. It holds a copy of these definitions."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from derive.codegen.kernels import Array

BLOCK = 16000  # elements at a time, so that the temporaries stay in the cache
TOLERANCE = 800  # in units of 2^-53: a little under 1e-13
NUDGE = 2.0**-40


class _Ways(NamedTuple):
    exact: Callable[..., float]  # one element, with mpmath
    quick: Callable | None = None  # the value, a bound on its error, and where the conditions surely hold
    outside: Callable | None = None  # where they surely fail
    span: int = 0  # the bound holds for inputs between 2^-span and 2^span in size


def _blocks(arguments: Sequence[ArrayLike], fill: Callable[[list[Array], Array], None], *flags: Any) -> Array:
    """Broadcast the arguments, and have `fill` write the result block by block. A scalar stays one element long."""
    arrays = [np.asarray(x) for x in arguments]
    arrays = [x.astype(float) if x.dtype == object else x for x in arrays]
    result = np.empty(np.broadcast(*arrays).shape)
    with np.nditer(
        [*arrays, result],
        flags=["external_loop", "buffered", "zerosize_ok", *flags],
        op_flags=[["readonly", "aligned"]] * len(arrays) + [["writeonly", "contig"]],
        op_dtypes=[float] * (len(arrays) + 1),
        casting="same_kind",
        buffersize=BLOCK,
    ) as blocks:
        for block in blocks:
            *columns, out = block if arrays else [block]
            fill([column[:1] if x.size == 1 else column for x, column in zip(arrays, columns, strict=True)], out)
    return result[()]


def _evaluate(ways: _Ways, *arguments: ArrayLike) -> Array:
    alarms: list[str] = []

    def fill(columns: list[Array], out: Array) -> None:
        trusted = np.zeros(out.size, bool)
        if ways.quick:
            alarms.clear()
            out[:], error, inside = ways.quick(*columns)
            trusted = (error < TOLERANCE * np.abs(out)) & inside
            if alarms:
                trusted &= _moderate(columns, ways.span)
        if not trusted.all():
            doubtful = np.flatnonzero(~trusted)
            out[doubtful] = _second_look(ways, [x[doubtful % x.size] for x in columns], doubtful.size)

    with np.errstate(all="ignore", over="call", under="call", call=lambda kind, _: alarms.append(kind)):
        return _blocks(arguments, fill)


def _moderate(columns: list[Array], span: int) -> Array:
    fits = np.ones(1, bool)
    for x in columns:
        size = np.abs(x)
        fits = fits & (size < 2.0**span) & ((size > 2.0**-span) | (x == 0))
    return fits


def _second_look(ways: _Ways, columns: list[Array], count: int) -> Array:
    """NaN outside the conditions; the quick value where the condition number excuses its error; mpmath elsewhere."""
    result, waiting = np.full(count, np.nan), np.ones(count, bool)
    for x in columns:
        waiting &= np.isfinite(x)
    if ways.quick and ways.outside:
        waiting &= ~ways.outside(*columns)
        value, error, inside = ways.quick(*columns)
        hopeful = waiting & inside & np.isfinite(value) & _moderate(columns, ways.span)
        size = np.abs(value)  # grows to a lower bound on |f| times the condition number
        slopes = np.zeros(count)
        for i, x in enumerate(columns):
            if not np.any(hopeful & (error > TOLERANCE * size)):
                break
            moved, its_error, still_inside = ways.quick(*columns[:i], x * (1 + NUDGE), *columns[i + 1 :])
            change = np.abs(moved - value) - (error + its_error) * 2.0**-53
            slopes += np.where(still_inside & (change > 0), change / NUDGE, 0)
            size = np.maximum(size, slopes)
        trusted = hopeful & (error <= TOLERANCE * size)
        result = np.where(trusted, value, np.nan)
        waiting &= ~trusted
    for i in np.flatnonzero(waiting):
        result[i] = ways.exact(*(x[i] for x in columns))
    return result
