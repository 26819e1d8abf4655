"""An interval stretched over the whole line, so that every scale near an end gets equal room."""

from collections.abc import Iterable
from functools import cmp_to_key, lru_cache

from mpmath import mp, mpf

from derive.numeric.ball import EXACT, ONE, Ball, Point, Unreliable, add, goal, magnitude, multiply, sharpen, shift

# How near, in bits, a point may be to an end other than 0. An end that is rounded must be worked out to as many.
CLOSEST, CLOSEST_IF_ROUNDED = 2**20, 12_000


class Axis:
    """x(u) is sinh(u) on the line, an end plus exp(u) on a half line, and logistic between two ends."""

    def __init__(self, low: Point, high: Point) -> None:
        self.low, self.high = low, high
        self._precision = 0
        self._refresh()

    def _refresh(self) -> None:
        if mp.prec > self._precision:
            self._precision, self.ends = mp.prec, (self.low(), self.high())
            self.bounded = tuple(mp.isfinite(end.value) for end in self.ends)
            self._width = sharpen(lambda: self.high() - self.low(), goal() - 4) if all(self.bounded) else ONE

    def place(self, u: mpf) -> tuple[Ball, mpf]:
        """x(u) and its derivative."""
        self._refresh()
        if not any(self.bounded):
            slope, x = _hyperbolic(u._mpf_, mp.prec)
            return Ball(x, magnitude(x) - mp.prec), slope
        if all(self.bounded):
            from_high = u > 0
            share, slope = _logistic(u._mpf_, mp.prec)
            distance = multiply(self._width, Ball(share, magnitude(share) - mp.prec))
            slope *= self._width.value
        else:
            from_high = self.bounded[1]
            slope = _exponential(u._mpf_, mp.prec, from_high)
            distance = Ball(slope, magnitude(slope) - mp.prec)
        end, step = self.ends[from_high], -distance if from_high else distance
        if not end.value and end.error == EXACT:
            return step, slope
        if not end.value or step.size > end.size:
            return add(end, step), slope
        if end.size - step.size > (CLOSEST if end.error == EXACT else CLOSEST_IF_ROUNDED):
            raise Unreliable("The calculation needs points too close to the end of an interval.")
        return Ball(shift(end.value, step.value), max(end.error, step.error)), slope

    def closeness(self, u: mpf) -> int:
        """The bits that a function may lose at x(u), by having a double root at the end."""
        return 3 * int(min(abs(u), CLOSEST_IF_ROUNDED))

    def at(self, u: mpf | float) -> mpf:
        return self.place(mp.convert(u))[0].value

    def holds(self, x: mpf) -> bool:
        return self.ends[0].value < x < self.ends[1].value

    def position(self, x: mpf) -> mpf:
        """The u of a point inside."""
        if not any(self.bounded):
            return mp.asinh(x)
        above, below = x - self.ends[0].value, self.ends[1].value - x
        return mp.ln((above if self.bounded[0] else 1) / (below if self.bounded[1] else 1))

    def is_free(self, side: int) -> bool:
        """Whether the end on this side (-1 or 1) is 0 or infinite, so that points very near it cost no more."""
        end = self.ends[side > 0].value
        return not end or mp.isinf(end)


@lru_cache(maxsize=4096)
def _hyperbolic(u: tuple, precision: int) -> tuple[mpf, mpf]:
    return mp.cosh(mp.make_mpf(u)), mp.sinh(mp.make_mpf(u))


@lru_cache(maxsize=4096)
def _exponential(u: tuple, precision: int, falling: bool) -> mpf:
    value = mp.exp(mp.make_mpf(u))
    return 1 / value if falling else value


@lru_cache(maxsize=4096)
def _logistic(u: tuple, precision: int) -> tuple[mpf, mpf]:
    """The share of the interval between x(u) and the nearer end, and its derivative."""
    share = 1 / (1 + mp.exp(mp.make_mpf((0, *u[1:]))))
    return share, share * (1 - share)


def order(first: Point, second: Point) -> int:
    """The sign of first - second."""
    x, y = first().value, second().value
    if mp.isinf(x) or mp.isinf(y):
        return (x > y) - (x < y)
    return int(mp.sign(sharpen(lambda: first() - second(), 4, reach=128).value))


def divide(low: Point, high: Point, cuts: Iterable[Point]) -> list[Point]:
    """The two ends with the distinct cuts between them, in order."""
    edges = [low]
    for cut in sorted((c for c in cuts if order(low, c) < 0 and order(c, high) < 0), key=cmp_to_key(order)):
        if edges[-1] is low or order(edges[-1], cut) < 0:
            edges.append(cut)
    return [*edges, high]
