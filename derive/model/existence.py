"""When an expectation under a chain of laws is finite. It is judged on the absolute value, link by link.

An inner integral must be finite over the whole range of the outer variables, and its size must then have a finite mean
under them. The conditional mean gives a condition that is necessary, and a bound on the conditional mean of the
absolute value one that is sufficient. For a function of one sign the two are the same (Tonelli's theorem).
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sympy as sp

from derive.calculus.convergence import convergence
from derive.calculus.facts import NONZERO, Facts
from derive.calculus.kernels import Gauss
from derive.calculus.products import separate
from derive.core.nodes import IMPLICIT
from derive.model.bounded import is_bounded
from derive.model.cases import cases_of
from derive.model.components import Component
from derive.model.probability_law import Branch, innermost, needed_for, placed, throughout


class Finiteness(NamedTuple):
    necessary: sp.Basic
    sufficient: sp.Basic | None  # None if no such relation was found


def existence(expr: sp.Expr, branch: Branch, facts: Facts) -> Finiteness:
    found = _judged(expr, branch.links, facts)
    if found.necessary is sp.false or (found.sufficient is not None and facts.decide(found.sufficient) is not False):
        return found
    return (
        Finiteness(sp.false, sp.false)
        if _diverges_along_a_line(expr, branch, facts)
        else found._replace(sufficient=None)
    )


def _judged(expr: sp.Expr, links: Sequence[Component], facts: Facts) -> Finiteness:
    links = needed_for(expr, links)
    variables, inside = [link.variable for link in links], placed(links, facts)
    if not links or is_bounded(expr, _ends(links), inside):
        return Finiteness(sp.true, sp.true)
    expr = expr.as_independent(*variables, as_Add=False)[1]
    if isinstance(expr, sp.Abs):
        return _judged(expr.args[0], links, facts)
    if len(links) > 1 and (cases := cases_of(expr, variables, inside)) and len(cases) > 1:
        found = _all(_judged(value, links, facts).sufficient for value, _ in cases)
        settled = found is not None and facts.decide(found) is not False
        return Finiteness(sp.true, found) if settled else _by_innermost(expr, links, facts)
    if expr.is_Add and len(parts := _independent_parts(expr, links)) > 1:  # these cannot cancel
        verdicts = [_judged(part, links, facts) for part in parts]
        return Finiteness(sp.And(*(v.necessary for v in verdicts)), _all(v.sufficient for v in verdicts))
    found = _by_innermost(expr, links, facts)
    if found.sufficient is None and found.necessary is not sp.false:
        return found._replace(
            sufficient=_by_terms_or_factors(expr, links, facts.given(found.necessary), found.necessary)
        )
    return found


def _independent_parts(total: sp.Expr, links: Sequence[Component]) -> list[sp.Expr]:
    groups: list[tuple[set[sp.Symbol], sp.Expr]] = []
    for term in total.args:
        variables = {link.variable for link in needed_for(term, links)}
        joined = [group for group in groups if group[0] & variables]
        groups = [group for group in groups if group not in joined]
        groups.append((variables.union(*(group[0] for group in joined)), sp.Add(term, *(group[1] for group in joined))))
    return [part for variables, part in groups if variables]


def _by_innermost(expr: sp.Expr, links: Sequence[Component], facts: Facts) -> Finiteness:
    link = innermost(links)[0]
    x, outer = link.variable, [other for other in links if other is not link]
    inside = placed(outer, facts)
    factor, varying = expr.as_independent(x, as_Add=False)
    finite = link.finite(varying, inside) if varying != 1 else sp.true
    own = throughout(finite, outer, facts)
    if own is None or facts.decide(own) is False:
        return Finiteness(sp.true, None) if own is None else Finiteness(sp.false, sp.false)
    if not needed_for(sp.Tuple(expr, link.kernel, link.low, link.high), outer):
        return Finiteness(own, own)
    facts, inside = facts.given(own), inside.given(own, finite)
    if (mean := link.closed(varying, inside) if varying != 1 else varying) is None:
        return Finiteness(own, None)
    necessary, sufficient = _judged(factor * mean, outer, facts)
    if placed([link], inside).signs(varying) >= NONZERO:
        size = _absolute_mean_bound(varying, link, inside)
        sufficient = None if size is None else _judged(factor * size, outer, facts).sufficient
    return Finiteness(sp.And(own, necessary), _all([own, sufficient]))


def _absolute_mean_bound(expr: sp.Expr, link: Component, inside: Facts) -> sp.Expr | None:
    """A bound on the conditional mean of |expr|, for one product whose sign changes.

    By Cauchy's inequality, E[w*|u|]^2 is at most E[w]*E[w*u^2]. That loses only a constant factor where u is a
    logarithm or the law is normal, since all their moments are then finite together.
    """
    if expr.is_Add:
        return None
    weight = sp.Mul(*(f for f in sp.Mul.make_args(expr) if placed([link], inside).nonnegative(f)))
    signed = expr / weight
    if isinstance(signed.as_base_exp()[0], sp.log) or (link.match and isinstance(link.match.kernel, Gauss)):
        if link.finite(weight * signed**2, inside) is not sp.true:
            return None
        means = [link.closed(part, inside) if part != 1 else part for part in (weight, weight * signed**2)]
        return None if None in means else sp.sqrt(means[0]) * sp.sqrt(means[1])
    return link.closed(weight * sp.Abs(signed), inside)


def _by_terms_or_factors(expr: sp.Expr, links: Sequence[Component], facts: Facts, known: sp.Basic) -> sp.Basic | None:
    """A sum is finite if its terms are, and a product if it is without its bounded factors."""
    inside = placed(links, facts)
    terms = [c * f for f, c in separate(expr, innermost(links)[0].variable, inside).items()]
    if len(terms) < 2:
        terms = list(sp.Add.make_args(expr))
    if len(terms) < 2:
        terms = [sp.Mul(*(f for f in sp.Mul.make_args(expr) if not is_bounded(f, _ends(links), inside)))]
        if terms == [expr] or _judged(terms[0], links, facts).sufficient is not sp.true:
            return None
    return _all([known, *(_judged(term, links, facts).sufficient for term in terms)])


def _all(relations: Iterable[sp.Basic | None]) -> sp.Basic | None:
    found = list(relations)
    return None if any(relation is None for relation in found) else sp.And(*found)


def _diverges_along_a_line(expr: sp.Expr, branch: Branch, facts: Facts) -> bool:
    """Whether the integral over one variable is infinite for a range of values of the others."""
    links, variables = branch.links, [link.variable for link in branch.links]
    if branch.kernel is None or expr.has(*IMPLICIT) or not all(link.continuous for link in links):
        return False
    if any(sp.Tuple(link.low, link.high).has(*variables) for link in links):
        return False
    for link in links:
        others = [other for other in links if other is not link]
        finite = convergence(expr * branch.kernel, link.variable, link.low, link.high, placed(others, facts))
        everywhere = throughout(finite, others, facts)
        if everywhere is not None and facts.decide(everywhere) is False:
            return True
    return False


def _ends(links: Sequence[Component]) -> dict[sp.Symbol, tuple[sp.Expr, sp.Expr]]:
    return {link.variable: (link.low, link.high) for link in links}
