"""What a distribution of the parameter says of the estimand, as points to draw."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import sympy as sp

from derive.charts import Point, grid, sample
from derive.curves import DIGITS, effort
from derive.distribution import Distribution
from derive.errors import DeriveError
from derive.framing import density_of, support_of
from derive.numeric.evaluate import evaluate
from derive.problem import Problem
from derive.symbols import symbol


@dataclass(frozen=True)
class Estimand:
    problem: Problem
    values: Mapping[str, Any]

    def image(self, between: Point) -> Point:
        """Of an interval of the parameter, short of its ends, where the estimand may have poles."""
        found = [self._at(self.problem.statement.estimand, theta) for theta in grid(*between, 51)[1:-1]]
        return min(found), max(found)

    def density(self, law: Distribution, between: Point, finely: Point) -> list[Point]:
        """For the parameter in `between`, with as many points again in `finely`. g(theta) has the density p/|g'|."""
        estimand, theta = self.problem.statement.estimand, self.problem.statement.parameter
        pdf, slope, (low, high) = density_of(law, self.values), estimand.diff(theta), support_of(law, self.values)
        count, passes = effort(law.density)
        xs = sorted({*grid(*between, count), *(x for x in grid(*finely, count) if between[0] < x < between[1])})
        if estimand == theta:
            return sample(lambda x: pdf(x) if low <= x <= high else 0, xs, passes)
        first, last = max(between[0], low), min(between[1], high)
        inside = [x for x in xs if first + (last - first) / 100 < x < last - (last - first) / 100]
        slopes = [self._at(slope, x) for x in inside]
        if not all(before * after > 0 for before, after in pairwise(slopes or [0, 0])):
            raise DeriveError("The estimand does not rise or fall throughout, so its density is not drawn.")
        points = sample(lambda x: pdf(x) / abs(self._at(slope, x)), inside, passes)
        return sorted((self._at(estimand, x), y) for x, y in points)

    def _at(self, expr: sp.Expr, theta: float) -> float:
        numbers = {symbol(name): value for name, value in self.values.items()}
        return float(evaluate(expr, numbers | {self.problem.statement.parameter: theta}, DIGITS))
