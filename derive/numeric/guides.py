"""The likely values of an estimand, from which a search starts. They decide only where it looks first."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import sympy as sp

from derive.core import nodes
from derive.numeric.arithmetic.base import Array, Enclosures, ranks
from derive.numeric.compiler import symbols_in
from derive.numeric.methods.peaks import PeakSurvey
from derive.numeric.scopes import Bind, Cases, Range, Scope, SharedWork

# Where a guide looks, in standard deviations from a peak.
SPREAD, INNER_SPREAD = (-4, -2, -1, -0.4, 0.1, 0.5, 1, 2, 4), (-2, 2)
FEW = 5  # of the likely places suffice to bracket a root
SKEWED, SHARES = 0.3, np.array([1, 0.8, 0.65, 0.5])  # beside a wider peak, these shares of an outer step are tried
MINOR = 8  # a peak whose logarithm is further below the highest is no part of the bulk
FAINT = 60  # a peak whose logarithm is further below the highest is ignored


class Likely(nodes.Guide):
    """Likely(estimand, intervals, kernel, z): the estimand with each variable z deviations from its peak."""


class _Spread(Scope):
    """Values of some estimands about the peaks of a kernel's outermost variable."""

    def __init__(
        self, bind: Bind, estimands: Sequence[sp.Expr], intervals: Sequence[sp.Tuple], kernel: sp.Expr
    ) -> None:
        super().__init__(bind)
        points = {variable: low for variable, low, high in intervals if low == high}
        for _ in points:  # a point may be given in terms of another
            kernel, intervals = (
                kernel.xreplace(points),
                [sp.Tuple(v, *sp.Tuple(*ends).xreplace(points)) for v, *ends in intervals],
            )
            estimands = [estimand.xreplace(points) for estimand in estimands]
        intervals = [limits for limits in intervals if limits[0] not in points]
        self.fixed = [] if intervals else list(map(self.inputs.slot, estimands))
        if not intervals:
            return
        limits, *inner = intervals
        if inner:
            varying = {variable for variable, *_ in inner}
            estimands = [
                Likely(estimand, sp.Tuple(*inner), kernel, z) if symbols_in(estimand) & varying else estimand
                for estimand in estimands
                for z in map(sp.Integer, INNER_SPREAD)
            ]
            kernel = nodes.Integral(kernel, *inner[::-1])
        self.range = Range(self, kernel, limits, integrand=True)
        self.kernel, self.estimands = self.range.body(kernel), list(map(self.range.body, dict.fromkeys(estimands)))

    def values(self, cases: Cases, spread: Sequence[float] = SPREAD) -> tuple[Array, Array]:
        """The values, and by how much the logarithm of the mass of each one's peak is below the greatest."""
        if self.fixed:
            return (values := np.array([cases[slot].doubles() for slot in self.fixed])), np.zeros(values.shape)
        nothing = np.full((1, cases.count), np.nan)
        if not len(axis := self.range.interval(cases).pieces()):
            return nothing, nothing
        survey = PeakSurvey(self.kernel.of(cases), axis, costly=True)
        highest = np.full(cases.count, -np.inf)
        np.fmax.at(highest, axis.cases[survey.owners], survey.peak_masses)
        depths = highest[axis.cases[survey.owners]] - survey.peak_masses
        if not len(peaks := np.flatnonzero(depths <= FAINT)):
            return nothing, nothing
        axis, u = axis[survey.owners[peaks]], _about(survey, peaks, np.array(spread)[:, None])
        point = axis.place(cases.arithmetic.number(u))[0]
        found = np.vstack([each.of(cases)(point, axis.cases).spread(u.shape).doubles() for each in self.estimands])
        rank = ranks(axis.cases)
        table = np.full((2, rank.max() + 1, len(found), cases.count), np.nan)
        table[0][rank, :, axis.cases], table[1][rank, :, axis.cases] = found.T, depths[peaks, None]
        return table[0].reshape(-1, cases.count), table[1].reshape(-1, cases.count)


def _about(survey: PeakSurvey, peaks: Array, z: Array) -> Array:
    """The places z deviations from each peak; or nearer, on a side that falls much faster than a Gaussian."""
    steps, outer = z * np.minimum(survey.widths[peaks], 1 + abs(z)), np.flatnonzero(abs(z[:, 0]) > 2)
    if len(outer) and survey.widths[peaks].max() > SKEWED:
        tries = survey.places[peaks] + SHARES[:, None, None] * steps[outer]
        heights = survey.measure(survey.axis[survey.owners[peaks]], tries.reshape(-1, len(peaks)))[0]
        too_far = survey.peaks[peaks] - heights.reshape(tries.shape) > z[outer] ** 2
        steps[outer] *= SHARES[np.minimum(too_far.sum(0), len(SHARES) - 1)]
    return survey.places[peaks] + steps


_spread = lru_cache(maxsize=64)(_Spread)


class LikelyValue(_Spread):
    def __init__(self, expr: Likely, bind: Bind) -> None:
        super().__init__(bind, [expr.objective], expr.intervals, expr.kernel)
        self.z = float(expr.args[3])

    def over(self, cases: Cases) -> Enclosures:
        values, depths = self.values(cases, [self.z])
        values = np.where(depths == 0, values, np.nan)
        return cases.arithmetic.number((np.fmax if self.z > 0 else np.fmin).reduce(values, axis=0))


class Guides:
    """`aims` are further formulas in a guide's variables, whose values are likely places too."""

    def __init__(self, scope: Scope, search: nodes.GuidedSearch, aims: Sequence[sp.Expr] = ()) -> None:
        self.spreads = []
        for guide in search.guides:
            own = {limits[0] for limits in guide.intervals}
            usable = [aim for aim in aims if symbols_in(aim) & own and symbols_in(aim) <= own | symbols_in(search)]
            estimands = tuple(dict.fromkeys([guide.objective, *usable]))
            self.spreads.append(SharedWork(scope, _spread(scope.bind, estimands, guide.intervals, guide.kernel)))

    def likely(self, cases: Cases) -> tuple[Array, Array]:
        """All the places, and a few of them across the bulk of the mass."""
        with cases.arithmetic.roughly():
            found = [spread.result(cases, _Spread.values) for spread in self.spreads]
        places, depths = (np.vstack([np.empty((0, cases.count)), *(pair[i] for pair in found)]) for i in range(2))
        if len(bulk := np.sort(np.where(depths <= MINOR, places, np.nan), axis=0)) <= FEW:
            return places, bulk
        rows = np.linspace(0, 1, FEW)[:, None] * np.maximum((~np.isnan(bulk)).sum(0) - 1, 0)
        return places, np.take_along_axis(bulk, np.rint(rows).astype(int), 0)
