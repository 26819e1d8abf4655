"""Sums over ranges of whole numbers, up to infinity.

Short stretches are added term by term. A long smooth stretch is an integral: fade the terms in and out with erfc ramps,
and by Poisson's summation formula their sum and their integral differ by less than any digit that is kept.
"""

import math

import numpy as np
import sympy as sp

from derive.numeric.arithmetic.base import LOG_2, Arithmetic, Array, Enclosures, gathered
from derive.numeric.methods.axis import CutInterval, Function, Point, Predicate
from derive.numeric.methods.peaks import MARGIN, PeakSurvey
from derive.numeric.methods.quadrature import DIVERGES, added_by_case, integrate

BLOCK = 32  # terms that are computed together at first
SHORT, MOST_TERMS = 256, 131_072  # an integral costs about as much as the first; without one, the limit is the second
NARROW = 8  # a peak whose standard deviation is fewer terms is not smooth enough for an integral
EXACT = 2.0**53  # doubles hold the whole numbers below this


def summate(
    arithmetic: Arithmetic, f: Function, interval: CutInterval, smooth: bool, costly: bool, exact: Predicate
) -> Enclosures:
    """If `smooth`, f has a meaning between whole numbers, and is smooth between the cuts."""
    ends = [(end, np.rint(end.doubles())) for end in (interval.low, interval.high)]
    fractional = np.any([np.isfinite(whole) & ((end - whole).sign() != 0) for end, whole in ends], axis=0)
    (_, low), (_, high) = ends
    huge = np.any([np.isfinite(whole) & (abs(whole) > EXACT) for _, whole in ends], axis=0)
    cases = np.flatnonzero((interval.direction >= 0) & ~interval.doubtful & ~fractional & ~huge)
    marks = np.array([cut.spread(low.shape).doubles() for cut in interval.cuts]).reshape(-1, len(low))
    stretches = _stretches(low[cases], high[cases], marks[:, cases], cases)
    series = _Series(arithmetic, f, smooth, costly, exact)
    total = added_by_case([(stretches[2], series.over(*stretches))], interval.count)
    total = arithmetic.doubted(total, huge, "an end of a sum is too large")
    return interval.checked(arithmetic.refused(total, fractional, "A sum must run between whole numbers."))


def _stretches(low: Array, high: Array, marks: Array, cases: Array) -> tuple[Array, Array, Array]:
    """The first and last index of each stretch between marks, and its case. Each has a finite end."""
    marks = np.vstack([np.rint(marks), np.where(np.isinf(low) & np.isinf(high), 0, np.nan)])
    starts = np.sort(np.vstack([low, np.where((marks > low) & (marks <= high), marks, np.inf)]), axis=0)
    ends = np.minimum(np.vstack([starts[1:] - 1, high]), high)
    step, column = np.nonzero((starts <= ends) & (starts < np.inf))
    return starts[step, column], ends[step, column], cases[column]


class _Series:
    def __init__(self, arithmetic: Arithmetic, f: Function, smooth: bool, costly: bool, exact: Predicate) -> None:
        self.arithmetic, self.f, self.smooth, self.costly, self.exact = arithmetic, f, smooth, costly, exact
        depth = math.sqrt(arithmetic.depth + MARGIN)
        self.ramp_scale = math.ceil(1.25 * depth / math.pi)
        self.ramp_length = 2 * math.ceil(depth * self.ramp_scale)

    def terms(self, k: Array, cases: Array) -> Enclosures:
        return self.f(Point(self.arithmetic.number(k)), cases).spread(k.shape)

    def over(self, first: Array, last: Array, cases: Array, split: bool = False) -> Enclosures:
        """The sum over each stretch. If it has been `split`, no narrow peak lies inside it."""
        if not len(cases):
            return self.arithmetic.number(first)
        start, way = np.where(np.isinf(first), last, first), np.where(np.isinf(first), -1.0, 1.0)
        length = last - first + 1
        most = max(SHORT, 4 * self.ramp_length) if self.smooth else MOST_TERMS
        active, done, parts = np.arange(len(cases)), 0, []
        total, largest = self.arithmetic.number(np.zeros(len(cases))), np.full(len(cases), -np.inf)
        while len(active) and done < most:
            steps = np.arange(done, min(max(2 * done, BLOCK), length[active].max()))[:, None]
            terms = self.terms(start[active] + way[active] * np.minimum(steps, length[active] - 1), cases[active])
            terms = terms.unless(steps >= length[active], 0.0)
            sizes, done, total = terms.log_size(), done + len(steps), total + terms.total()
            largest = np.maximum(largest, sizes.max(0))
            if not self.smooth:  # Terms that grow to e^c and alternate may add up to e^-c.
                reach = 2 * largest.max(where=largest < np.inf, initial=0) / LOG_2
                self.arithmetic.hidden = max(self.arithmetic.hidden, reach)
            floor = largest - self.arithmetic.depth - MARGIN
            finished = (length[active] <= done) | ~(largest < np.inf)
            faded = np.flatnonzero(~finished & (sizes[-4:].max(0) + math.log(done) < floor))
            if len(faded):
                chosen = active[faded]
                finished[faded] = self._stays_below(
                    floor[faded], start[chosen], way[chosen], done, length[chosen], cases[chosen]
                )
            parts.append((active, total.widened(np.where(length[active] <= done, -np.inf, floor))))
            going = np.flatnonzero(~finished)
            active, total, largest = active[going], total[going], largest[going]
        if len(active) and self.smooth:
            parts.append((active, self._long(first[active], last[active], cases[active], split)))
        elif len(active):
            parts.append(
                (active, self.arithmetic.doubted(total, np.ones(len(active), bool), "a sum has too many terms"))
            )
        return gathered(parts, len(cases))

    def _stays_below(self, floor: Array, start: Array, way: Array, done: int, length: Array, cases: Array) -> Array:
        """Whether terms further on are negligible too, allowing for as many like each as lie before it."""
        powers = (1, 2, 4, 8) if self.costly else (0.5, 1, 1.5, *range(2, 12), 14, 17, 20, 25, 32, 40)
        steps = np.minimum(np.rint(done * 2.0 ** np.array(powers))[:, None], length - 1)
        lower, upper = self.terms(start + way * steps, cases).log_bounds()
        # A term that is only a bound, far beyond where the terms faded, says nothing against that.
        sizes = np.where((lower == -np.inf) & (steps > 4 * done), -np.inf, upper) + np.log(steps)
        return (sizes < floor).all(0) & ~((sizes[1:] > sizes[:-1] + 1) & (lower[:-1] > -np.inf)).any(0)

    def _long(self, first: Array, last: Array, cases: Array, split: bool) -> Enclosures:
        number = self.arithmetic.number
        peaks = np.empty((0, len(cases))) if split or self.costly else self._narrow_peaks(first, last, cases)
        if not np.isnan(peaks).all():
            starts, ends, owners = _stretches(first, last, peaks, np.arange(len(cases)))
            return added_by_case([(owners, self.over(starts, ends, cases[owners], split=True))], len(cases))

        def faded(point: Point, which: Array) -> Enclosures:
            weight = self._ramp(point.x - first[which]) * self._ramp(-point.x + last[which])
            return self.f(Point(point.x), cases[which]) * weight

        def exact(point: Point, which: Array) -> Array:
            return self.exact(Point(point.x), cases[which])

        cuts = [number(first + self.ramp_length), number(last - self.ramp_length)]
        interval = CutInterval(self.arithmetic, number(first), number(last), cuts)
        total = integrate(self.arithmetic, faded, interval, self.costly, exact=exact)
        if self.arithmetic.reason == DIVERGES and (total.log_bounds()[0] == np.inf).any():
            self.arithmetic.reason = "The sum diverges at these values."
        steps = np.arange(self.ramp_length + 1.0)[:, None]
        rest = self._ramp(number(self.ramp_length - steps))
        for end, other, way in ((first, last, 1), (last, first, -1)):
            if np.isfinite(end).any():
                terms = self.terms(np.where(np.isfinite(end), end + way * steps, other - way * steps), cases)
                total = total + (terms * rest).total().unless(np.isinf(end), 0.0)
        return total

    def _ramp(self, distance: Enclosures) -> Enclosures:
        """A weight that rises smoothly from 0 to 1 over the ramp's length."""
        beyond = distance.doubles() > 1.5 * self.ramp_length
        if beyond.all():
            return distance.like(1.0)
        z = (-distance.unless(beyond, 0.0) + self.ramp_length / 2) / float(self.ramp_scale)
        return (self.arithmetic.functions[sp.erfc](z) * 0.5).unless(beyond, 1.0)

    def _narrow_peaks(self, first: Array, last: Array, cases: Array) -> Array:
        """For each stretch, the index of one that lies away from its ends, or NaN."""
        number = self.arithmetic.number
        axis = CutInterval(self.arithmetic, number(first), number(last)).pieces()
        survey = PeakSurvey(lambda point, which: self.f(Point(point.x), cases[which]), axis, costly=False)
        k, beside = axis.at(np.array([survey.centre, survey.centre + survey.width])).doubles()
        inner = np.minimum(k - first, last - k) > self.ramp_length / 4
        return np.where(survey.usable & inner & (abs(beside - k) < NARROW), k, np.nan)[None]
