"""How a generated NumPy module evaluates a formula. It holds a copy of these definitions."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from derive.codegen.kernels import Array

BLOCK = 32000  # elements at a time, so that the temporaries stay in the cache
TOLERANCE = 800  # in units of 2^-53: a little under 1e-13
NUDGE = 2.0**-40


class _Ways(NamedTuple):
    exact: Callable[..., float]  # one element, with mpmath
    # Each yields the value, the tests of the conditions, and that of its accuracy; most blocks need no more. Then it
    # yields the bound on the error, and where a condition surely fails. All but the last serve only some elements.
    quick: Sequence[Callable[..., Iterator[tuple]]]
    span: int  # the bound holds for inputs between 2^-span and 2^span in size


def _blocks(arguments: Sequence[ArrayLike], fill: Callable[[list[Array], Array], None], *flags: Any) -> Array:
    """Broadcast the arguments, and have `fill` write the result block by block. A scalar stays one element long."""
    arrays = [np.asarray(x) for x in arguments]
    arrays = [x.astype(float) if x.dtype == object else x for x in arrays]
    result = np.empty(np.broadcast(*arrays).shape)
    with np.nditer(  # type: ignore[call-overload]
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

    def fill(columns: list[Array], out: Array, way: int = 0) -> None:
        if way == len(ways.quick):
            out[:] = _second_look(ways, [np.broadcast_to(x, out.shape) for x in columns], out.size)
            return
        alarms.clear()
        out[:], tests, accurate = next(ways.quick[way](*columns))
        tests += [accurate, np.isfinite(out), out != 0, *(_moderate(columns, ways.span) if alarms else [])]
        if failed := [test for test in tests if np.count_nonzero(test) < np.size(test)]:
            doubtful = np.flatnonzero(~_all(failed, out.size))
            again = np.empty(doubtful.size)
            fill([x[doubtful] if x.size > 1 else x for x in columns], again, way + 1)
            out[doubtful] = again

    with np.errstate(all="ignore", over="call", under="call", call=lambda kind, _: alarms.append(kind)):
        return _blocks(arguments, fill)


def _all(tests: Sequence, count: int) -> NDArray[np.bool_]:
    return reduce(np.logical_and, tests, np.ones(count, bool))


def _moderate(columns: list[Array], span: int) -> list[NDArray[np.bool_]]:
    return [(size < 2.0**span) & ((size > 2.0**-span) | (size == 0)) for size in map(np.abs, columns)]


def _second_look(ways: _Ways, columns: list[Array], count: int) -> Array:
    """NaN outside the conditions; the quick value where the condition number excuses its error; mpmath elsewhere."""
    result, waiting = np.full(count, np.nan), _all([np.isfinite(x) for x in columns], count)
    if ways.quick:
        (value, tests, _), (error, outside) = ways.quick[-1](*columns)
        waiting &= ~outside
        hopeful = _all([waiting, *tests, np.isfinite(value), *_moderate(columns, ways.span)], count)
        size = np.abs(value)  # grows to a lower bound on |f| times the condition number
        slopes = np.zeros(count)
        for i, x in enumerate(columns):
            if not np.any(hopeful & (error > TOLERANCE * size)):
                break
            (moved, tests, _), (its_error, _) = ways.quick[-1](*columns[:i], x * (1 + NUDGE), *columns[i + 1 :])
            change = np.abs(moved - value) - (error + its_error) * 2.0**-53
            slopes += np.where(_all([*tests, change > 0], count), change / NUDGE, 0)
            size = np.maximum(size, slopes)
        trusted = hopeful & (error <= TOLERANCE * size)
        result = np.where(trusted, value, np.nan)
        waiting &= ~trusted
    for place in np.flatnonzero(waiting):
        result[place] = ways.exact(*(x[place] for x in columns))
    return result
