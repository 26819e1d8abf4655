"""A factor of the likelihood that no statistic stands for, multiplied over the observations.

The algebra sees only a function g(theta), and so states the integrals. Their nodes recur from one quantity and one loss
to the next, so each value of g is remembered.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, reduce

import sympy as sp
from mpmath import mp

from derive.data.observations import Observations
from derive.errors import DeriveError
from derive.numeric.ball import Ball, multiply
from derive.numeric.binders import BINDERS
from derive.numeric.compiler import Compiler, Frame
from derive.numeric.evaluate import exact
from derive.numeric.landmarks import landmarks
from derive.numeric.nodes import Computed
from derive.numeric.rational import fraction
from derive.symbols import substitute
from derive.syntax import to_text

MAX_DISTINCT = 500


@dataclass(frozen=True)
class Factor:
    """An expression in the parameter and one observation, and the rows over which it is multiplied."""

    expr: sp.Expr
    among: str
    rows: Observations

    @cached_property
    def tally(self) -> Counter[Decimal]:
        tally: Counter[Decimal] = Counter()
        for text, count in zip(self.rows.exact, self.rows.counts.tolist(), strict=True):
            tally[Decimal(text)] += count
        return tally


def product(name: str, factors: Sequence[Factor], x: sp.Symbol, parameter: sp.Symbol, numbers: dict) -> sp.Expr:
    """`numbers` holds the value of every other symbol."""
    if (distinct := sum(len(factor.tally) for factor in factors)) > MAX_DISTINCT:
        raise DeriveError(
            f"No statistic is sufficient for the factor {to_text(factors[-1].expr)}, so each value enters the "
            f"likelihood by itself. There are {distinct:,} distinct values, and the limit is {MAX_DISTINCT}. "
            "Round the values, or choose a model with a sufficient statistic."
        )
    powers, kinks = [], []
    for factor in factors:
        corners = landmarks(sp.Tuple(*factor.expr.atoms(sp.Abs, sp.Max, sp.Min, sp.Piecewise)), parameter).breaks.points
        for value, count in sorted(factor.tally.items()):
            with sp.evaluate(False):
                powers.append(factor.expr.xreplace({x: exact(value)}) ** count)
            kinks += [substitute(corner, numbers | {x: exact(value)}) for corner in corners]
    compiler = Compiler(sp.Tuple(*powers), BINDERS)
    frame = Frame({symbol: fraction(value) for symbol, value in numbers.items()})
    functions = [compiler.function(power, parameter, frozenset())(frame) for power in powers]
    remembered: dict[tuple, tuple[int, Ball]] = {}

    def compute(theta: Ball) -> Ball:
        key = (theta.value, theta.error)
        if key not in remembered or remembered[key][0] < mp.prec:
            remembered[key] = mp.prec, reduce(multiply, (function(theta) for function in functions))
        return remembered[key][1]

    members = {"compute": staticmethod(compute), "kinks": tuple(k for k in dict.fromkeys(kinks) if k.is_real)}
    return type(Computed)(name, (Computed,), members)(parameter)
