"""Seeded points in the region that a set of relations allows: spread over all scales, or as simple as can be."""

import math
import operator
import random
from collections.abc import Callable, Collection, Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, reduce
from itertools import islice
from typing import NamedTuple

import sympy as sp

from derive.calculus.facts import Facts
from derive.core.symbols import by_name
from derive.errors import DeriveError
from derive.numeric.evaluate import evaluate, holds
from derive.verify.verdicts import Point

TRIES = 40  # draws for each point that is wanted
SIMPLE_DRAWS = 150
_SIMPLE = [Fraction(text) for text in ("1", "2", "3", "1/2", "0", "4", "5", "10")]

Chooser = Callable[[random.Random, Fraction | None, Fraction | None], Fraction]


class _Line(NamedTuple):
    """slope*x + intercept is positive, or is zero if `exact`."""

    slope: sp.Expr
    intercept: sp.Expr
    exact: bool
    others: frozenset[sp.Symbol]


class Region:
    """The symbols in `whole` take whole numbers only."""

    def __init__(self, relations: Iterable[sp.Basic], symbols: Iterable[sp.Symbol], whole: Collection[sp.Symbol] = ()):
        self.facts = Facts(relations)
        self.relations, self.whole = self.facts.relations, whole
        self.symbols = by_name(sp.Tuple(*symbols, *self.relations))
        self._spreads: dict[tuple[int, float], list[Point]] = {}
        self._lines = {symbol: list(self._lines_in(symbol)) for symbol in self.symbols}

    def given(self, *relations: sp.Basic) -> "Region":
        return Region([*self.relations, *relations], self.symbols, self.whole)

    def contains(self, point: Point) -> bool:
        try:
            return all(holds(relation, point) for relation in self.relations)
        except DeriveError:
            return False

    def spread(self, count: int, decades: float) -> list[Point]:
        """Points whose distances from the region's edges lie between 10^-decades and 10^decades."""

        def choose(rng: random.Random, low: Fraction | None, high: Fraction | None) -> Fraction:
            return _placed(rng, low, high, _short(10 ** rng.uniform(-decades, decades)))

        if (count, decades) not in self._spreads:
            points = self._draws(random.Random(f"{decades}"), choose, count * TRIES)
            self._spreads[count, decades] = list(islice(points, count))
        return self._spreads[count, decades]

    def corners(self, count: int, decades: float) -> list[Point]:
        """Points at which each symbol is near an end of its range, or else moderate."""

        def choose(rng: random.Random, low: Fraction | None, high: Fraction | None) -> Fraction:
            return _placed(rng, low, high, _short(10 ** (rng.choice((-decades, 0, decades)) + rng.uniform(-0.3, 0.3))))

        return list(islice(self._draws(random.Random(1), choose, count * TRIES), count))

    def moved(self, point: Point, symbol: sp.Symbol, factor: float, decades: float) -> Iterator[Point]:
        """The points of the region at which one symbol's distance from its edge is multiplied by the factor.

        Between two edges it is the ratio of the distances. With none it is the distance from 0, on either side.
        """
        others = {name: Fraction(value.p, value.q) for name, value in point.items()}
        value = others.pop(symbol)
        low, high = self._bounds(symbol, others)

        def scaled(distance: Fraction) -> Fraction:
            least = 1 if symbol in self.whole else 10.0**-decades
            return _short(min(max(float(distance or least) * factor, 10.0**-decades), 10.0**decades))

        if low is not None and high is not None:
            odds = scaled((value - low) / (high - value) if value < high else Fraction(10**decades))
            places = [low + (high - low) * odds / (1 + odds)]
        elif low is not None:
            places = [low + scaled(value - low)]
        elif high is not None:
            places = [high - scaled(high - value)]
        else:
            places = [scaled(abs(value)), -scaled(abs(value))]
        if symbol in self.whole:
            places = [Fraction(math.ceil(place) if place > value else math.floor(place)) for place in places]
        points = (point | {symbol: sp.Rational(place)} for place in places if place != value)
        return filter(self.contains, points)

    @cached_property
    def simple(self) -> list[Point]:
        """Points with small whole numbers and halves, the simplest first. They may lie on an edge that is included."""

        def choose(rng: random.Random, low: Fraction | None, high: Fraction | None) -> Fraction:
            inside = [x for x in _SIMPLE if (low is None or x > low) and (high is None or x < high)]
            if inside and rng.random() < 0.8:
                return inside[int(rng.random() ** 8 * len(inside))]
            if low is not None and high is not None:
                return low + (high - low) * Fraction(rng.choice((2, 2, 2, 1, 3, 0, 4)), 4)
            return _placed(rng, low, high, _SIMPLE[int(rng.random() ** 2 * len(_SIMPLE))])

        distinct = {tuple(point.values()): point for point in self._draws(random.Random(0), choose, SIMPLE_DRAWS)}
        return sorted(distinct.values(), key=_complexity)

    def _lines_in(self, symbol: sp.Symbol) -> Iterator[_Line]:
        for relation in self.relations:
            if relation.is_Relational and relation.rel_op != "!=" and relation.has(symbol):
                margin = (relation.lhs - relation.rhs) * (-1 if "<" in relation.rel_op else 1)
                if margin.is_polynomial(symbol) and not (slope := margin.diff(symbol)).has(symbol):
                    others = frozenset(margin.free_symbols - {symbol})
                    yield _Line(slope, margin.xreplace({symbol: sp.S.Zero}), relation.rel_op == "==", others)

    def _draws(self, rng: random.Random, choose: Chooser, tries: int) -> Iterator[Point]:
        """Each symbol in turn is drawn between the bounds that the earlier ones set; what is left over is tested."""
        for _ in range(tries):
            values: dict[sp.Symbol, Fraction] = {}
            for symbol in rng.sample(self.symbols, len(self.symbols)):
                low, high = self._bounds(symbol, values)
                if low is not None and high is not None and low > high:
                    break
                value = choose(rng, low, high)
                values[symbol] = Fraction(round(value)) if symbol in self.whole else value
            else:
                point = {symbol: sp.Rational(values[symbol]) for symbol in self.symbols}
                if self.contains(point):
                    yield point

    def _bounds(self, symbol: sp.Symbol, values: dict[sp.Symbol, Fraction]) -> tuple[Fraction | None, Fraction | None]:
        lows, highs = [], []
        for line in self._lines[symbol]:
            if line.others <= values.keys() and (slope := _number(line.slope, values)):
                intercept = _number(line.intercept, values)
                if intercept is not None:
                    if slope > 0 or line.exact:
                        lows.append(-intercept / slope)
                    if slope < 0 or line.exact:
                        highs.append(-intercept / slope)
        return max(lows, default=None), min(highs, default=None)


def _number(expr: sp.Expr, values: dict[sp.Symbol, Fraction]) -> Fraction | None:
    """Exact where it is rational, so that a point can lie on an edge."""
    if expr.is_Rational:
        return Fraction(expr.p, expr.q)
    if expr.is_Symbol:
        return values[expr]
    if expr.is_Add or expr.is_Mul:
        parts = [number for part in expr.args if (number := _number(part, values)) is not None]
        return reduce(operator.add if expr.is_Add else operator.mul, parts) if len(parts) == len(expr.args) else None
    if expr.is_Pow and expr.exp in (-1, 2, -2) and (base := _number(expr.base, values)):
        return base**expr.exp.p
    try:
        value = evaluate(expr, values, 6)
    except DeriveError:
        return None
    return _short(float(value)) if abs(value) < 1e100 else None


def _short(number: float) -> Fraction:
    return Fraction(Decimal(f"{number:.5e}"))


def _placed(rng: random.Random, low: Fraction | None, high: Fraction | None, step: Fraction) -> Fraction:
    """Between two edges, the step is the ratio of the distances from them.

    Otherwise it is taken in from the one edge; or to either side of 0, if the region reaches over it.
    """
    if low is not None and high is not None:
        return low + (high - low) * step / (1 + step)
    if (low is None or low < 0) and (high is None or high > 0) and (low is high is None or rng.random() < 0.5):
        return step * rng.choice((1, -1))
    return low + step if low is not None else (high or 0) - step


def _complexity(point: Point) -> int:
    return sum(abs(value.p) + 2 * value.q + 2 * (value.p <= 0) for value in point.values())
