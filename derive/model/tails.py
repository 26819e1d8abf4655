"""The survival function and the distribution function of one observation, derived from its density."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from derive.calculus.derivatives import derivative
from derive.calculus.facts import Facts
from derive.calculus.growth import limit_at
from derive.calculus.integrals import integrate
from derive.calculus.products import linear_in
from derive.calculus.tidy import tidy
from derive.core.law import Law, in_interval
from derive.core.nodes import Integral, Sum
from derive.core.symbols import bound, names_in, substitute, unused_name


@dataclass(frozen=True)
class Tails:
    """Both are for x inside the sample space. Where there is no closed form, each is the integral or sum itself."""

    law: Law
    facts: Facts  # places the parameters

    @cached_property
    def survival(self) -> sp.Expr:
        """P(X > x)."""
        law, x = self.law, self.law.variable
        if not law.discrete:
            return self._between(x, law.high)
        following = substitute(law.density, {x: x + 1})
        ratio = sp.gammasimp(sp.powsimp(following / law.density))
        if law.high is sp.oo and not ratio.has(x):  # a geometric series
            return tidy(following / (1 - ratio), self._inside)
        return 1 - mass(law, law.low, x)

    @cached_property
    def distribution_function(self) -> sp.Expr:
        """P(X <= x)."""
        law, x = self.law, self.law.variable
        return 1 - self.survival if law.discrete else self._between(law.low, x)

    @cached_property
    def total(self) -> sp.Expr | None:
        """Of a continuous law, by its primitive."""
        return self._by_primitive(self.law.low, self.law.high)

    @cached_property
    def _inside(self) -> Facts:
        return self.facts.within(self.law.variable, self.law.low, self.law.high)

    def _between(self, start: sp.Expr, end: sp.Expr) -> sp.Expr:
        if (found := self._by_primitive(start, end)) is not None:
            return found
        u = _running(self.law, start, end)
        found = integrate(substitute(self.law.density, {self.law.variable: u}), u, start, end, self._inside)
        return mass(self.law, start, end) if found is None else _without_erf(tidy(found, self._inside))

    def _by_primitive(self, start: sp.Expr, end: sp.Expr) -> sp.Expr | None:
        if self._primitive is None:
            return None
        x, (constant, primitive) = self.law.variable, self._primitive
        first, last = (
            primitive if point == x else limit_at(primitive, x, point, side, self.facts)
            for point, side in ((start, 1), (end, -1))
        )
        if first is None or last is None or sp.Tuple(first, last).has(sp.oo, -sp.oo, sp.zoo, sp.nan):
            return None
        return constant * last - constant * first

    @cached_property
    def _primitive(self) -> tuple[sp.Expr, sp.Expr] | None:
        """(c, P) such that the density is c*P'. Most lifetime densities were made by differentiating a power."""
        x, density = self.law.variable, self.law.density
        if density.has(sp.Piecewise, sp.Abs, sp.Max, sp.Min):
            return None
        for primitive in _candidates(density, x):
            constant = tidy(density / sp.factor_terms(derivative(primitive, x)), self._inside)
            if not constant.has(x):
                return constant, primitive
        return _arctangent(density, x, self.facts)


def _without_erf(tail: sp.Expr) -> sp.Expr:
    """1 - erf(z) loses every digit far out in the tail, and erfc(z) none."""
    for function in tail.atoms(sp.erf, sp.erfc):
        (z,), erfc = function.args, bound("erfc")
        # The function in terms of erfc(z), and of erfc(-z).
        forms = {z: 1 - erfc, -z: erfc - 1} if isinstance(function, sp.erf) else {z: erfc, -z: 2 - erfc}
        for argument, form in forms.items():
            if not (product := sp.expand_mul(tail.xreplace({function: form}), deep=False)).is_Add:
                return sp.Mul(product / erfc, sp.erfc(argument, evaluate=False))
    return tail


def _candidates(density: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
    """What the chain rule could have left in the product: exp(u) as it was, or u^p with its power less by one."""
    for base, power in (factor.as_base_exp() for factor in sp.Mul.make_args(density) if factor.has(x)):
        if not power.has(x):
            yield sp.log(base) if power == -1 else base ** (power + 1)
        elif not base.has(x):
            terms = [term for term in sp.Add.make_args(power) if term.has(x)]
            yield base**power
            if len(terms) > 1:  # one of them may be the logarithm of the inner derivative
                yield from (base ** (power - term) for term in terms)


def _arctangent(density: sp.Expr, x: sp.Symbol, facts: Facts) -> tuple[sp.Expr, sp.Expr] | None:
    """For the reciprocal of a quadratic with no real root, as in Cauchy's law."""
    constant, varying = density.as_independent(x, as_Add=False)
    if not (1 / varying).is_polynomial(x) or not (line := linear_in(derivative(1 / varying, x), x)):
        return None
    centre, curvature = tidy(-line[0] / line[1], facts), line[1] / 2
    width = tidy(sp.sqrt((1 / varying).xreplace({x: centre}) / curvature), facts)
    return (constant / (curvature * width), sp.atan((x - centre) / width)) if facts.positive(width**2) else None


def _running(law: Law, start: sp.Expr, end: sp.Expr) -> sp.Symbol:
    """A variable to integrate over, which does not print as one of the law's own symbols."""
    return bound(unused_name("u", names_in(law.density, start, end)))


def mass(law: Law, start: sp.Expr, end: sp.Expr) -> sp.Expr:
    """The integral or the sum of the density between two points, stated and not worked out."""
    u = _running(law, start, end)
    return (Sum if law.discrete else Integral)(substitute(law.density, {law.variable: u}), (u, start, end))


def range_of(law: Law, x: sp.Expr) -> list[sp.Basic]:
    """The relations that put x in the sample space."""
    return in_interval(x, law.low, law.high, closed=law.discrete)
