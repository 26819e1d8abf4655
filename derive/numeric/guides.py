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

    def values(self, cases: Cases, spread: Sequence[float] = SPREAD, highest_only: bool = False) -> Array:
        if self.fixed:
            return np.array([cases[slot].doubles() for slot in self.fixed])
        if not len(axis := self.range.interval(cases).pieces()):
            return np.full((1, cases.count), np.nan)
        survey = PeakSurvey(self.kernel.of(cases), axis, costly=True)
        highest = np.full(cases.count, -np.inf)
        np.fmax.at(highest, axis.cases[survey.owners], survey.peak_masses)
        peaks = np.flatnonzero(
            survey.peak_masses >= highest[axis.cases[survey.owners]] - (0 if highest_only else FAINT)
        )
        if not len(peaks):
            return np.full((1, cases.count), np.nan)
        axis, z = axis[survey.owners[peaks]], np.array(spread)[:, None]
        u = survey.places[peaks] + z * np.minimum(survey.widths[peaks], 1 + abs(z))
        point = axis.place(cases.arithmetic.number(u))[0]
        found = np.vstack(
            [estimand.of(cases)(point, axis.cases).spread(u.shape).doubles() for estimand in self.estimands]
        )
        rank = ranks(axis.cases)
        table = np.full((rank.max() + 1, len(found), cases.count), np.nan)
        table[rank, :, axis.cases] = found.T
        return table.reshape(-1, cases.count)


_spread = lru_cache(maxsize=64)(_Spread)


class LikelyValue(_Spread):
    def __init__(self, expr: Likely, bind: Bind) -> None:
        super().__init__(bind, [expr.objective], expr.intervals, expr.kernel)
        self.z = float(expr.args[3])

    def over(self, cases: Cases) -> Enclosures:
        values = self.values(cases, [self.z], highest_only=True)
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

    def likely(self, cases: Cases, few: bool = False) -> Array:
        with cases.arithmetic.roughly():
            places = np.vstack([np.empty((0, cases.count)), *(s.result(cases, _Spread.values) for s in self.spreads)])
        if not few or len(places) <= FEW:
            return places
        places = np.sort(places, axis=0)
        rows = np.linspace(0, 1, FEW)[:, None] * np.maximum((~np.isnan(places)).sum(0) - 1, 0)
        return np.take_along_axis(places, np.rint(rows).astype(int), 0)
