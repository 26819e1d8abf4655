"""The range of a bound variable with its landmarks, and the integrals, sums and searches over it."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise

from mpmath import mp, mpf

from derive.errors import DomainError
from derive.numeric.axis import Axis, divide, order
from derive.numeric.ball import ROUGH, Ball, Function, Point, Unreliable, sharpen, shift
from derive.numeric.quadrature import integrate
from derive.numeric.roots import all_roots
from derive.numeric.search import History, infimum, minimise
from derive.numeric.summation import FEW, summate
from derive.numeric.survey import Survey

SPREAD = (-4, -2, -1, -0.4, 0.1, 0.5, 1, 2, 4)  # where a guide looks, in standard deviations from a peak


def settled(point: Point) -> Point:
    """The point, with any doubt on the way to it resolved."""
    return partial(sharpen, point, 0, math.inf)


def defined(points: Iterable[Point]) -> list[Point]:
    """A formula for a landmark has no value where there is no such point."""
    found = []
    for point in map(settled, points):
        with suppress(DomainError):
            point()
            found.append(point)
    return found


def roots_in(f: Function, low: Point, high: Point, costly: bool) -> list[Point]:
    low, high = settled(low), settled(high)
    direction = order(low, high)
    return all_roots(f, Axis(low, high) if direction < 0 else Axis(high, low), costly) if direction else []


class Interval:
    """See landmarks.py for `breaks`, `centres` and `humps`."""

    def __init__(
        self, low: Point, high: Point, breaks: Iterable[Point], centres: Iterable[Point], humps: Sequence[Function]
    ) -> None:
        self.low, self.high = settled(low), settled(high)
        self.breaks, self.centres, self.humps = defined(breaks), defined(centres), humps

    def marks(self) -> list[mpf]:
        """Where the expression is smooth but may change quickly."""
        marks = [centre().value for centre in self.centres]
        for hump in self.humps if order(self.low, self.high) < 0 else ():
            axis = Axis(self.low, self.high)
            with suppress(DomainError, Unreliable):  # a term may be in a branch that is not taken everywhere
                marks += [axis.at(peak.u) for peak in Survey(hump, axis).peaks]
        return marks

    def places(self) -> list[mpf]:
        return [*(point().value for point in self.breaks), *self.marks()]

    def edges(self) -> list[Point]:
        return divide(self.low, self.high, self.breaks) if order(self.low, self.high) < 0 else []


def integral(f: Function, interval: Interval, costly: bool) -> Ball:
    return integrate(f, interval.low, interval.high, interval.breaks, interval.marks(), costly)


def total(f: Function, interval: Interval, smooth: bool, costly: bool) -> Ball:
    low, high = _whole(interval.low()), _whole(interval.high())
    return summate(f, low, high, interval.places() if high - low >= FEW else [], smooth, costly)


def _whole(end: Ball) -> int | float:
    if mp.isinf(end.value):
        return float(end.value)
    nearest = mp.nint(end.value, prec=0)
    if (end - Ball(nearest)).value:
        raise DomainError(f"A sum must run between whole numbers, and one end is {mp.nstr(end.value, 10)}.")
    return int(nearest)


def clusters(estimand: Function, kernel: Function, interval: Interval) -> list[list[mpf]]:
    """Likely values of the estimand: one list for each peak of the kernel."""
    found: list[list[mpf]] = []
    marks = interval.marks()
    for axis in (Axis(*ends) for ends in pairwise(interval.edges())):
        for peak in Survey(kernel, axis, marks).peaks:
            found.append([])
            for z in SPREAD:
                with suppress(DomainError, Unreliable), mp.workprec(mp.prec + max(0, -mp.mag(peak.width))):
                    x = Ball(axis.at(shift(peak.u, z * min(peak.width, 1 + abs(z)))))
                    found[-1].append(sharpen(partial(estimand, x), ROUGH).value)
    return found


def minimum(
    f: Function, slope: Function | None, interval: Interval, likely: list[list[mpf]], locate: bool, history: History
) -> Ball:
    """The least value or, if `locate`, its place. `likely` holds the clusters of all guides."""
    history.one_valley &= len(likely) == 1
    hints = [*(x for cluster in likely for x in cluster), *interval.places()]
    return minimise(f, slope, Axis(interval.low, interval.high), hints, locate, history)


def extreme(f: Function, interval: Interval, cells: int, highest: bool) -> Ball:
    """The supremum if `highest`, else the infimum."""
    least = infimum((lambda x: -f(x)) if highest else f, interval.low(), interval.high(), interval.places(), cells)
    return -least if highest else least
