"""A factor of the likelihood that no statistic stands for, multiplied over the observations.

The algebra sees only a function g(theta), and so states the integrals. Their nodes recur from one quantity and one loss
to the next, so each value of g is remembered.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property, partialmethod, reduce
from typing import Any

import sympy as sp
from mpmath import mp

from derive.calculus.convergence import convergence
from derive.data.observations import Observations
from derive.errors import DeriveError
from derive.numeric.ball import Ball, Function, multiply
from derive.numeric.binders import BINDERS
from derive.numeric.compiler import Compiler
from derive.numeric.evaluate import exact, frame_of, holds
from derive.numeric.landmarks import landmarks
from derive.numeric.nodes import Computed
from derive.symbols import substitute
from derive.syntax import to_text

MAX_DISTINCT = 500
MAX_KINKED = 60  # each kink starts another piece of every integral
MAX_INTEGRALS = 4  # each is worked out at every node of the outer integrals
Numbers = Mapping[sp.Symbol, sp.Expr]


@dataclass(frozen=True)
class Factor:
    """An expression in the parameter and one observation, and the rows over which it is multiplied."""

    expr: sp.Expr
    among: str
    rows: Observations
    ceiling: sp.Expr | None = None  # a simpler expression that is never smaller

    @cached_property
    def tally(self) -> Counter[Decimal]:
        tally: Counter[Decimal] = Counter()
        for text, count in zip(self.rows.exact, self.rows.counts.tolist(), strict=True):
            tally[Decimal(text)] += count
        return tally


def product(name: str, factors: Sequence[Factor], x: sp.Symbol, parameter: sp.Symbol, numbers: Numbers) -> sp.Expr:
    """`numbers` holds the value of every other symbol that has one."""
    for factor in factors:
        _check_size(factor, parameter, sum(len(other.tally) for other in factors))
    points = [(factor, {x: exact(value)}, count) for factor in factors for value, count in sorted(factor.tally.items())]
    kinks = (substitute(kink, {**numbers, **at}) for factor, at, _ in points for kink in _kinks(factor.expr, parameter))
    with sp.evaluate(False):
        powers = [factor.expr.xreplace(at) ** count for factor, at, count in points]
    members = {
        "compute": staticmethod(_multiplier(powers, parameter, numbers)),
        "kinks": tuple(kink for kink in dict.fromkeys(kinks) if kink.is_real),
        "finite": partialmethod(_finite, factors, x, parameter, numbers),
    }
    return sp.FunctionClass(name, (Computed,), members)(parameter)


def _check_size(factor: Factor, parameter: sp.Symbol, distinct: int) -> None:
    why, limit = "has no sufficient statistic", MAX_DISTINCT
    if factor.expr.has(sp.Integral):
        why, limit, distinct = "has no closed form", MAX_INTEGRALS, len(factor.tally)
    elif _kinks(factor.expr, parameter) and distinct <= limit:
        why, limit, distinct = "has a kink and no sufficient statistic", MAX_KINKED, len(factor.tally)
    if distinct > limit:
        raise DeriveError(
            f"The likelihood's factor {to_text(factor.expr)} {why}, so each of the {factor.among} enters by itself. "
            f"There are {distinct:,} distinct values, and the limit is {limit}. Round them, or choose another model."
        )


@cache
def _kinks(expr: sp.Expr, parameter: sp.Symbol) -> tuple[sp.Expr, ...]:
    corners = sorted(expr.atoms(sp.Abs, sp.Max, sp.Min, sp.Piecewise), key=sp.default_sort_key)
    return landmarks(sp.Tuple(*corners), parameter).breaks.points


def _multiplier(powers: list[sp.Expr], parameter: sp.Symbol, numbers: Numbers) -> Function:
    compiler = Compiler(sp.Tuple(*powers), BINDERS)
    frame = frame_of(frozenset(numbers), numbers)
    functions = [compiler.function(power, parameter, frozenset())(frame) for power in powers]
    remembered: dict[tuple, tuple[int, Ball]] = {}

    def compute(theta: Ball) -> Ball:
        key = (theta.value, theta.error)
        if key not in remembered or remembered[key][0] < mp.prec:
            remembered[key] = mp.prec, reduce(multiply, (function(theta) for function in functions))
        return remembered[key][1]

    return compute


def _finite(
    node: sp.Expr, factors: Sequence[Factor], x: sp.Symbol, parameter: sp.Symbol, numbers: Numbers, *integral: Any
) -> sp.Basic | None:
    """A relation that holds at these numbers and is enough for the integral to be finite; None if none is found.

    By Hoelder's inequality, h times a product of n factors is integrable if h times the n-th power of each is.
    """
    expr, variable, low, high, facts = integral
    if (rest := expr / node).has(node):
        return None
    size = sum(factor.rows.size for factor in factors)

    def judged(factor: Factor) -> sp.Basic | None:
        inside = facts.given(x >= exact(min(factor.tally)), x <= exact(max(factor.tally)))
        for bound in filter(None, (factor.ceiling, factor.expr)):
            one = substitute(bound, {**numbers, parameter: node.args[0]})
            relation = convergence(rest * one**size, variable, low, high, inside)
            if relation is not None and relation.free_symbols <= numbers.keys() and holds(relation, numbers):
                return relation
        return None

    relations = list(map(judged, factors))
    return None if None in relations else sp.And(*relations)
