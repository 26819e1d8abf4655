"""The range of a bound variable with its landmarks, and the integrals, sums and searches over it."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise

from mpmath import mp, mpf

from derive.errors import DomainError
from derive.numeric.axis import Axis, divide, order
from derive.numeric.ball import COSTLY_REACH, ROUGH, Ball, Function, Point, Unreliable, compare, sharpen, shift
from derive.numeric.bounds import infimum
from derive.numeric.quadrature import integrate
from derive.numeric.roots import all_roots
from derive.numeric.search import History, lowest, minimise
from derive.numeric.summation import FEW, summate
from derive.numeric.survey import Survey

MOST_EXCHANGES = 20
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
        for peak in Survey(kernel, axis, marks, costly=True).peaks:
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


Member = tuple[Ball, ...]


def minimax(
    worst: Callable[[Ball], tuple[Member, Ball]],
    regret: Callable[[Ball, Member], Ball],
    interval: Interval,
    likely: list[list[mpf]],
) -> Ball:
    """The place at which a supremum is least, by exchange: minimise over a few members, then add the worst there.

    That minimum is a lower bound, so it is the answer once no other member is worse.
    """
    hints, history = sorted(x for cluster in likely for x in cluster), History()
    axis = Axis(interval.low, interval.high)
    hints = [x for x in hints if axis.holds(x)] or [axis.at(-1), axis.at(1)]
    starts = (worst(Ball(hints[i]))[0] for i in (len(hints) // 8, -1 - len(hints) // 8))
    members = list({tuple(x.value for x in member): member for member in starts}.values())

    def worst_known(x: Ball) -> Ball:
        return -lowest(*(-regret(x, member) for member in members))

    for _ in range(MOST_EXCHANGES):
        place = minimise(worst_known, None, axis, hints, True, history)
        member, value = worst(Ball(place.value))
        if compare(value, worst_known(Ball(place.value))) <= 0:
            return place
        members.append(member)
        history.searches += 1
    raise Unreliable("The search for the least worst regret did not settle.")


def extreme(f: Function, interval: Interval, cells: int, highest: bool) -> Ball:
    """The supremum if `highest`, else the infimum."""
    with mp.workprec(mp.prec + 4 * COSTLY_REACH):  # f cannot come back for more digits of an end
        low, high = interval.low(), interval.high()
    least = infimum((lambda x: -f(x)) if highest else f, low, high, interval.places(), cells)
    return -least if highest else least
