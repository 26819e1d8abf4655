"""The law of one variable, as its raw definition: a density or a mass function, and where it lives."""

from dataclasses import dataclass

import sympy as sp


@dataclass(frozen=True)
class Law:
    """A density on an interval, or a mass function on the points low, low + step, ..., high."""

    variable: sp.Symbol
    density: sp.Expr
    low: sp.Expr
    high: sp.Expr
    step: sp.Expr | None = None  # None for a density

    @property
    def discrete(self) -> bool:
        return self.step is not None

    def depends_on(self, *symbols: sp.Symbol) -> bool:
        return sp.Tuple(self.density, self.low, self.high).has(*symbols)


def in_interval(x: sp.Expr, low: sp.Expr, high: sp.Expr, closed: bool = False) -> list[sp.Basic]:
    """The relations that put x between the ends, with x on the left as a reader expects."""
    orders = (sp.Ge, sp.Le) if closed else (sp.Gt, sp.Lt)
    return [order(x, end) for order, end in zip(orders, (low, high), strict=True) if not end.is_infinite]
