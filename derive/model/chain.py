"""A joint law as a chain of conditional laws. An expectation integrates out one link at a time, from the innermost."""

from collections.abc import Sequence
from functools import cached_property

import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.pieces import has_kink, nonzero_pieces
from derive.calculus.tidy import tidy
from derive.core.nodes import IMPLICIT
from derive.errors import DeriveError
from derive.model.cases import as_terms, cases_of
from derive.model.components import Component, integral_of, is_opaque_in
from derive.model.existence import Finiteness, existence
from derive.model.order_statistics import mean_of_extreme
from derive.model.probability_law import Branch, ProbabilityLaw, innermost, needed_for, placed, throughout

MOST_DIMENSIONS = 3


class TooManyDimensions(DeriveError):
    @classmethod
    def of(cls, count: int) -> "TooManyDimensions":
        return cls(
            f"This needs numerical integration in {count} dimensions, and the limit is {MOST_DIMENSIONS}. "
            "Give some parameter a conjugate prior, so that it can be integrated out, or fix its value."
        )


class Chain(ProbabilityLaw):
    """A law of several variables."""

    def finite_in(self, branch: Branch, expr: sp.Expr, facts: Facts) -> sp.Basic | None:
        necessary, sufficient = self._existence(branch, expr, facts)
        return sp.false if necessary is sp.false else sufficient

    def necessary(self, expr: sp.Expr, facts: Facts) -> sp.Basic:
        weighted = (branch for branch in self.branches if facts.nonzero(branch.weight))
        return sp.And(*(self._existence(branch, expr, facts).necessary for branch in weighted))

    @cached_property
    def _verdicts(self) -> dict[tuple[Branch, sp.Expr, tuple[sp.Basic, ...]], Finiteness]:
        return {}

    def _existence(self, branch: Branch, expr: sp.Expr, facts: Facts) -> Finiteness:
        if (key := (branch, expr, facts.relations)) not in self._verdicts:
            self._verdicts[key] = existence(expr, branch, facts)
        return self._verdicts[key]

    def closed(self, expr: sp.Expr, facts: Facts) -> sp.Expr | None:
        value = self.stated(expr, facts)
        return None if value.atoms(*IMPLICIT) - expr.atoms(*IMPLICIT) else value

    @cached_property
    def _means(self) -> dict[tuple[sp.Expr, tuple[sp.Basic, ...]], sp.Expr]:
        return {}

    def stated(self, expr: sp.Expr, facts: Facts | None = None) -> sp.Expr:
        """Whatever can be integrated out in closed form is."""
        facts = facts or self.facts
        if (key := (expr, facts.relations)) not in self._means:
            value = sp.Add(*(b.share * mean_over(expr, b.links, facts) for b in self.branches))
            if (count := dimensions(value) - dimensions(expr)) > MOST_DIMENSIONS:
                raise TooManyDimensions.of(count)
            self._means[key] = value
        return self._means[key]


def mean_over(expr: sp.Expr, links: Sequence[Component], facts: Facts) -> sp.Expr:
    if (value := mean_of_extreme(expr, links, facts, lambda part, known: mean_over(part, links, known))) is not None:
        return value
    variables = [link.variable for link in links]
    cases = cases_of(expr, variables, placed(links, facts))
    return sp.Add(*(_folded(term, links, facts) for term in ([expr] if cases is None else as_terms(cases))))


def _folded(expr: sp.Expr, links: Sequence[Component], facts: Facts) -> sp.Expr:
    """Of the links that may go first, one that fewest kinks tie to others is tried first, and a closed one is taken."""
    if not (links := needed_for(expr, links)):
        return expr
    candidates = sorted(innermost(links), key=lambda link: sum(r.has(link.variable) for r in expr.atoms(sp.Rel)))
    for link in candidates:
        outer = [other for other in links if other is not link]
        if (value := _closed(expr, link, outer, facts)) is not None:
            return _folded(value, outer, facts)
    link, outer = candidates[0], [other for other in links if other is not candidates[0]]
    return _folded(_stated(expr, link, placed(outer, facts)), outer, facts)


def _closed(expr: sp.Expr, link: Component, outer: Sequence[Component], facts: Facts) -> sp.Expr | None:
    """The conditional mean. It is infinite wherever its condition fails, unless that is known to be nowhere."""
    inside = placed(outer, facts)
    added, factor, varying = _parts(expr, link.variable)
    if varying != 1 and link.continuous and is_opaque_in(sp.Tuple(varying, link.kernel), link.variable):
        return None
    finite = link.finite(varying, inside) if varying != 1 else sp.true
    if finite is None or finite is sp.false:
        return None
    value = link.closed(varying, inside.given(finite)) if varying != 1 else varying
    if value is None:
        return None
    everywhere = throughout(finite, outer, facts)
    if everywhere is None or not facts.implies(everywhere):
        value = sp.Piecewise((value, finite), (sp.oo, True))
    return added + factor * value


def _stated(expr: sp.Expr, link: Component, inside: Facts) -> sp.Expr:
    """The conditional mean as an integral. A kink that moves with an outer variable becomes one of its limits."""
    x = link.variable
    added, factor, varying = _parts(expr, x)
    kinked = link.continuous and has_kink(varying, x) and not varying.has(*IMPLICIT)
    if kinked and (smooth := nonzero_pieces(varying, x, link.low, link.high, inside)) is not None:
        tidied = ((tidy(part, inside.within(x, low, high)), low, high) for part, low, high in smooth)
        total = sp.Add(*(integral_of(part * link.kernel, x, low, high) for part, low, high in tidied if part != 0))
        return added + factor * total / link.mass
    return added + factor * link.stated(varying)


def _parts(expr: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """expr = added + factor * varying, where only the last contains the variable."""
    added, rest = expr.as_independent(x, as_Add=True)
    return (added, *rest.as_independent(x, as_Add=False)) if rest != 0 else (sp.S.Zero, expr, sp.S.One)


def dimensions(expr: sp.Basic) -> int:
    """How deeply integrals and sums nest, counting only one that depends on the variable of that around it."""
    deepest = max(map(dimensions, expr.args), default=0)
    if not isinstance(expr, sp.Integral | sp.Sum):
        return deepest
    variable = expr.limits[0][0]
    inner = (part for part in expr.function.atoms(sp.Integral, sp.Sum) if variable in part.free_symbols)
    return max(deepest, 1 + max(map(dimensions, inner), default=0))
