"""The law of one variable, perhaps given others: a density, a point mass, or a law of counts.

A mixture is a weighted sum of these, and a joint law is a chain of them.
"""

from dataclasses import dataclass

import sympy as sp

from derive.calculus.conditions import for_all
from derive.calculus.convergence import convergence
from derive.calculus.domain import defined_where
from derive.calculus.facts import NONNEGATIVE, Facts, between, relation_of
from derive.calculus.integrals import integrate_against
from derive.calculus.recognition import Match
from derive.calculus.tidy import tidy
from derive.core.finite import Finite
from derive.core.nodes import IMPLICIT, Integral, SampleSummary, has_cases
from derive.core.symbols import bound, substitute
from derive.model.bounded import is_bounded


def integral_of(expr: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """The integral, stated and not worked out."""
    inner = bound(variable.name)
    return Integral(substitute(with_powers_joined(expr), {variable: inner}), (inner, low, high))


def with_powers_joined(product: sp.Expr) -> sp.Expr:
    """k*k^n as k^(n + 1)."""
    powers: dict[sp.Expr, sp.Expr] = {}
    for base, exponent in (factor.as_base_exp() for factor in sp.Mul.make_args(product)):
        powers[base] = powers.get(base, 0) + exponent
    if len(powers) == len(sp.Mul.make_args(product)):
        return product
    return sp.Mul(*(base**exponent for base, exponent in powers.items()))


def is_implicit_in(expr: sp.Basic, variable: sp.Symbol) -> bool:
    return any(part.has(variable) for part in expr.atoms(*IMPLICIT))


def is_opaque_in(expr: sp.Basic, variable: sp.Symbol) -> bool:
    """Whether the variable stands inside an integral or a sum over the data, so that no closed form can follow."""
    return any(part.has(variable) for part in expr.atoms(*IMPLICIT, SampleSummary))


def closed_range(low: sp.Expr, value: sp.Expr, high: sp.Expr) -> tuple[sp.Basic, ...]:
    return tuple(relation_of(gap, NONNEGATIVE) for gap in (value - low, high - value) if not gap.is_infinite)


@dataclass(frozen=True)
class Component:
    """The density kernel/mass on an interval, where mass is the kernel's integral."""

    variable: sp.Symbol
    kernel: sp.Expr
    low: sp.Expr
    high: sp.Expr
    mass: sp.Expr = sp.S.One
    match: Match | None = None

    continuous = True

    @property
    def bounds(self) -> tuple[sp.Basic, ...]:
        return (between if self.continuous else closed_range)(self.low, self.variable, self.high)

    def depends_on(self, *symbols: sp.Symbol) -> bool:
        return sp.Tuple(self.kernel, self.low, self.high, self.mass).has(*symbols)

    def throughout(self, relation: sp.Basic, facts: Facts) -> sp.Basic | None:
        """The relation, free of the variable, that makes this one hold with probability 1; None if it is unknown."""
        if relation.has(Finite):
            return None
        if self.continuous and isinstance(relation, sp.Ne) and relation.has(self.variable):
            return sp.true  # one point has no weight
        return for_all(relation, self.variable, self.low, self.high, facts, closed=not self.continuous)

    def finite(self, expr: sp.Expr, facts: Facts) -> sp.Basic | None:
        """The relation under which E[expr] exists; None where only numbers can tell."""
        costly = self.match is None or has_cases(expr)
        if costly and is_bounded(expr, {self.variable: (self.low, self.high)}, facts.given(*self.bounds)):
            return sp.true
        if is_implicit_in(expr * self.kernel, self.variable):
            return None
        return convergence(expr * self.kernel, self.variable, self.low, self.high, facts)

    def closed(self, expr: sp.Expr, facts: Facts) -> sp.Expr | None:
        """E[expr] from kernel integrals, given that it exists."""
        if is_opaque_in(sp.Tuple(expr, self.kernel), self.variable):
            return None
        value = integrate_against(expr, self.kernel, self.variable, self.low, self.high, facts)
        return None if value is None else tidy(sp.Add(*(term / self.mass for term in sp.Add.make_args(value))), facts)

    def stated(self, expr: sp.Expr) -> sp.Expr:
        """E[expr] as an integral or a sum."""
        return integral_of(expr * self.kernel, self.variable, self.low, self.high) / self.mass


@dataclass(frozen=True)
class PointMass(Component):
    """All the weight lies at `low`, which is also `high`."""

    continuous = False

    def throughout(self, relation: sp.Basic, facts: Facts) -> sp.Basic:
        try:
            return substitute(relation, {self.variable: self.low})
        except TypeError:  # SymPy's refusal to compare what is not a real number
            return sp.false

    def finite(self, expr: sp.Expr, facts: Facts) -> sp.Basic:
        if self.stated(expr).has(sp.zoo, sp.nan, sp.I):
            return sp.false
        return sp.And(*(self.throughout(need, facts) for need, _ in defined_where(expr) if need.has(self.variable)))

    def closed(self, expr: sp.Expr, facts: Facts) -> sp.Expr:
        return tidy(self.stated(expr), facts)

    def stated(self, expr: sp.Expr) -> sp.Expr:
        return substitute(expr, {self.variable: self.low})
