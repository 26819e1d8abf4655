"""A law of counts as a component: its expectations are series where they can be, and otherwise sums."""

from dataclasses import dataclass

import sympy as sp

from derive.calculus.abbreviations import resolved
from derive.calculus.asymptotic import Undecided
from derive.calculus.convergence import converges_at
from derive.calculus.factoring import factored
from derive.calculus.facts import Facts
from derive.calculus.products import linear_in
from derive.calculus.series import Counts
from derive.calculus.tidy import tidy
from derive.core.law import Law
from derive.core.nodes import IMPLICIT, Sum, has_cases
from derive.core.symbols import bound, substitute
from derive.model.components import Component
from derive.model.probability_law import ProbabilityLaw

MOST_WRITTEN_OUT = 2  # a sum of at most this many terms is written out


@dataclass(frozen=True)
class CountLaw(Component):
    """The mass function `kernel` on the points low, low + step, ..., high.

    `counts` is the law of the number of steps. With `mixing`, it is so only given variables that follow that law, and
    the kernel is the mixture.
    """

    step: sp.Expr = sp.S.One
    counts: Counts | None = None
    mixing: ProbabilityLaw | None = None

    continuous = False

    @property
    def _last(self) -> sp.Expr:
        return (self.high - self.low) / self.step

    @property
    def _steps(self) -> sp.Symbol:
        return bound(self.variable.name)

    def _in_steps(self, expr: sp.Expr) -> sp.Expr:
        return substitute(expr, {self.variable: self.low + self.step * self._steps})

    def finite(self, expr: sp.Expr, facts: Facts) -> sp.Basic | None:
        ends = (end for end in (self.low, self.high) if not end.is_infinite)
        if not has_cases(expr) and any(substitute(expr, {self.variable: e}).has(sp.zoo, sp.nan) for e in ends):
            return sp.false
        if found := self._by_series(expr, facts):
            return found[1]
        if not self._last.is_infinite:
            return sp.Eq(sp.frac(self._last), 0)
        term = self._in_steps(expr * self.kernel)
        try:
            return None if term.has(*IMPLICIT) else converges_at(term, self._steps, sp.oo, -1, facts)
        except Undecided:
            return None

    def closed(self, expr: sp.Expr, facts: Facts) -> sp.Expr | None:
        if self._last.is_Integer and self._last < MOST_WRITTEN_OUT:
            points = (self.low + self.step * k for k in range(self._last + 1))
            return tidy(sp.Add(*(substitute(expr * self.kernel, {self.variable: point}) for point in points)), facts)
        found = self._by_series(expr, facts)
        return None if found is None else tidy(found[0], facts)

    def stated(self, expr: sp.Expr) -> sp.Expr:
        return Sum(self._in_steps(expr) * self._in_steps(self.kernel), (self._steps, 0, self._last))

    def _by_series(self, expr: sp.Expr, facts: Facts) -> tuple[sp.Expr, sp.Basic] | None:
        """E[expr] from the generating function, and the relation under which it is finite."""
        term, k, mixing = self._in_steps(expr), self._steps, self.mixing
        found = self.counts.expectation(term, k, facts.within(k, sp.S.Zero, self._last)) if self.counts else None
        if found is None or mixing is None:
            return found
        inside = mixing.inside(mixing.facts)
        if not inside.implies(found[1]) or term.has(*mixing.variables):
            return None
        value, finite = mean_in_full(mixing, tidy(found[0], inside), facts)
        return None if value.has(*IMPLICIT) and not self.kernel.has(*IMPLICIT) else (value, finite)


def mean_in_full(law: ProbabilityLaw, expr: sp.Expr, facts: Facts) -> tuple[sp.Expr, sp.Basic]:
    """An expectation and its condition in the problem's own symbols, for use beside another law's abbreviations."""
    usable = (relation for relation in facts.relations if relation.free_symbols.isdisjoint(law.definitions))
    value, finite = law.expectation(expr, law.facts.given(*usable))
    names = resolved(law.definitions)
    return substitute(value, names), substitute(finite, names)


def mass_ratio(law: Law | Component, mass: sp.Expr, facts: Facts) -> sp.Expr:
    """(x + 1)*p(x + 1)/p(x), which is a rational function of x for the usual laws of counts."""
    x = law.variable
    mass = mass.replace(sp.binomial, lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1)))
    mass = mass.replace(sp.factorial, lambda k: sp.gamma(k + 1))
    return factored(tidy((x + 1) * mass.xreplace({x: x + 1}) / mass, facts.within(x, law.low, law.high)))


def panjer_counts(law: Law, facts: Facts) -> Counts | None:
    """A Poisson, binomial or negative binomial law as such. Only these have a linear mass ratio (Panjer, 1981)."""
    if law.low != 0:
        return None
    if law.high == 1:
        return Counts(tidy(law.density.xreplace({law.variable: sp.S.One}), facts), sp.S.NegativeOne, bounded=True)
    ratio = mass_ratio(law, law.density, facts)
    if not ratio.has(law.variable):
        return Counts(ratio, None) if law.high is sp.oo else None
    if (line := linear_in(ratio, law.variable)) is None:
        return None
    mean, size = (tidy(factored(part), facts) for part in (line[0] / (1 - line[1]), line[0] / line[1]))
    if law.high is sp.oo:
        return Counts(mean, size)
    return Counts(mean, size, bounded=True) if size == -law.high else None


def count_law(law: Law, counts: Counts | None, mixing: ProbabilityLaw | None = None) -> CountLaw:
    return CountLaw(law.variable, law.density, law.low, law.high, step=law.step, counts=counts, mixing=mixing)
